#include "credence/training/pipeline/tasks/number_task.h"

#include <fmt/format.h>

#include "credence/training/pipeline/answers/ranking.h"

namespace credence {

NumberTask::NumberTask(const Description& description)
    : targets_(register_module("targets", std::make_shared<TargetEncoder>(description.targets))),
      row_roles_(description.row_roles) {
  can_.serve_rows = [this](const std::vector<double>& levels) { return serve_rows(levels); };
  can_.script = std::bind_front(&NumberTask::script_methods, this);
}

Batch NumberTask::mean_of(const ImputedInputs& imputed, const Batch& /*arguments*/) const {
  return {answer(imputed, at::kFloat)->moments().mean};
}

RowQuantiles NumberTask::serve_rows(const std::vector<double>& levels) const {
  const auto quantiles = [=, this](const ImputedInputs& imputed, const Batch&) {
    return Batch{answer(imputed, at::kFloat)->quantile(at::tensor(levels, at::kDouble))};
  };
  return [=, this, width = inputs().argument().example.size(1),
          found = std::vector<double>()](std::span<const double> features) mutable {
    const c10::InferenceMode no_grad;
    if (std::ssize(features) != width)
      throw std::invalid_argument(fmt::format("a row must have {} values", width));
    const Tensor raw = at::tensor(at::ArrayRef(features.data(), features.size()), at::kDouble).unsqueeze(0);
    found = number_column("", inputs().answer(raw, {}, rows_at_once(), quantiles)[0]).values;
    return std::span<const double>(found);
  };
}

Table NumberTask::predict(const Table& table, RowNumbers rows, const PredictOptions& options) const {
  const bool has_modes = options.modes > 0 && !options.brief;
  const Batch found =
      inputs().answer(table, rows, {}, rows_at_once(), [&](const ImputedInputs& imputed, const Batch&) {
        const auto own = answer(imputed, at::kFloat);
        const auto [mean, std, epistemic] =
            options.brief ? Observed::Summary{} : moments(*own, imputed, at::kFloat);
        const auto [location, weight] = has_modes ? own->modes(options.modes) : Modes{};
        Batch all{mean,     std,   epistemic, own->quantile(at::tensor(options.quantiles, at::kDouble)),
                  location, weight};
        const auto precise = options.cdf.empty() ? nullptr : answer(imputed, at::kDouble);
        for (const double y : options.cdf)
          all.push_back(precise->cdf(at::full(all[3].sizes().slice(0, 2), y, at::kDouble)));
        return all;
      });
  const Tensor &quantiles = found[3], &location = found[4], &weight = found[5];
  const std::vector<Target>& targets = targets_->targets();
  Table result;
  const auto add = [&](std::int64_t j, const std::string& suffix, const Tensor& all) {
    result.columns.push_back(number_column(targets[j].name + "_" + suffix, all.select(1, j)));
  };
  for (std::int64_t j = 0; j < std::ssize(targets); ++j) {
    for (std::size_t i = 0; const char* suffix : {"mean", "std", "std_epistemic"}) {
      if (const Tensor& values = found[i++]; values.defined()) add(j, suffix, values);
    }
    for (std::int64_t q = 0; q < std::ssize(options.quantiles); ++q) {
      add(j, fmt::format("q{}", options.quantiles[q]), quantiles.select(2, q));
    }
    for (std::size_t i = found.size() - options.cdf.size(); const double y : options.cdf)
      add(j, fmt::format("cdf{}", y), found[i++]);
  }
  for (std::int64_t k = 0; has_modes && k < options.modes; ++k) {
    for (std::int64_t j = 0; j < std::ssize(targets); ++j)
      add(j, fmt::format("mode{}", k + 1), location.select(1, k));
    result.columns.push_back(number_column(fmt::format("mode{}_weight", k + 1), weight.select(1, k)));
  }
  return result;
}

Table NumberTask::sample(const Table& table, RowNumbers rows, std::int64_t count, Rng& rng) const {
  const Tensor draws =
      inputs().answer(table, rows, {}, rows_at_once(), [&](const ImputedInputs& imputed, const Batch&) {
        return Batch{answer(imputed, at::kFloat)->sample(rng, {count}).transpose(0, 1)};
      })[0];
  Table result;
  for (const Target& target : targets_->targets()) {
    result.columns.push_back(number_column(target.name, draws.select(2, std::ssize(result.columns))));
  }
  return result;
}

Table NumberTask::score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                             Rng& rng) const {
  const Tensor y = targets_->read(table, rows);
  const Batch found =
      inputs().answer(table, rows, {y, rng.uniform_like(y), row_roles_.censored(table, rows)}, rows_at_once(),
                      [&](const ImputedInputs& imputed, const Batch& own) {
                        const auto precise = answer(imputed, at::kDouble);
                        return Batch{-precise->log_prob(own[0], own[2]),
                                     options.pit ? precise->pit(own[0], own[1], own[2]) : Tensor{}};
                      });
  Table result{{number_column("nll", found[0])}};
  for (std::int64_t j = 0; options.pit && j < y.size(1); ++j)
    result.columns.push_back(number_column(targets_->targets()[j].name + "_pit", found[1].select(1, j)));
  return result;
}

Scores NumberTask::evaluate(const AddUp& add_up, const EvaluateOptions& /*options*/) const {
  const Totals totals = add_up(std::bind_front(&NumberTask::add_up_rows, this));
  const Tensor means = totals.sums.at("by_target") / totals.weight();
  const auto scores_of = [&](std::int64_t first, std::int64_t end) {
    const std::vector<double> own = number_column("", means.slice(2, first, end).mean(2)).values;
    return Scores::OfTarget{
        targets_->targets()[first].name, std::sqrt(own[1]), own[2], own[0], own[3], own[4]};
  };
  const std::int64_t d = means.size(2);
  const auto [name, rmse, crps, coverage_90, mae, bias] = scores_of(0, d);
  Scores scores{.rows = totals.rows,
                .rows_out_of_bounds = totals.sums.at("out_of_bounds").item<std::int64_t>(),
                .nll = totals.mean("nll"),
                .nll_kind = totals.mean("estimated") > 0 ? NllKind::estimate : NllKind::exact,
                .rmse = rmse,
                .crps = crps,
                .coverage_90 = coverage_90,
                .mae = mae,
                .bias = bias};
  for (std::int64_t j = 0; d > 1 && j < d; ++j) scores.targets.push_back(scores_of(j, j + 1));
  if (!row_roles_.event) return scores;
  const Tensor censored = totals.each("censored");
  scores.rows_censored = censored.sum().item<std::int64_t>();
  scores.concordance = concordance(totals.each("risk"), totals.each("time"), censored, totals.each("weight"));
  return scores;
}

NamedTensors NumberTask::add_up_rows(const Table& table, RowNumbers rows) const {
  const Tensor all_y = targets_->read(table, rows), censored = row_roles_.censored(table, rows),
               weight = row_roles_.weights(table, rows);
  bool estimated = false;
  const Batch found = inputs().answer(
      table, rows, {all_y, censored}, rows_at_once(), [&](const ImputedInputs& imputed, const Batch& own) {
        const Tensor& y = own[0];
        const auto precise = answer(imputed, at::kDouble), quick = answer(imputed, at::kFloat);
        estimated = precise->estimates();
        const Tensor nll = -precise->log_prob(y, own[1]), covered = quick->covered(y, own[1]).to(at::kDouble);
        if (censored.defined())
          return Batch{nll, at::constant_pad_nd(covered.unsqueeze(1), {0, 0, 0, 4}, NAN),
                       risk_of(*precise, y)};
        const Tensor error = quick->moments().mean - y,
                     median = quick->quantile(at::tensor({0.5}, at::kDouble)).squeeze(2);
        return Batch{nll, at::stack({covered, error.square(), quick->crps(y), (median - y).abs(), error}, 1)};
      });
  NamedTensors sums{{"weight", weight.sum()},
                    {"nll", found[0].dot(weight)},
                    {"estimated", at::scalar_tensor(estimated, at::kDouble)},
                    {"by_target", (found[1] * weight.view({-1, 1, 1})).sum(0, true)},
                    {"out_of_bounds", targets_->side_of_bounds(all_y).any(1).sum()}};
  if (censored.defined())
    sums.insert({{"each risk", found[2]},
                 {"each time", all_y.squeeze(1)},
                 {"each censored", censored.squeeze(1)},
                 {"each weight", weight}});
  return sums;
}

/// The mean chance of having ended, at times across those of training. A median could lie far beyond them,
/// where no row has been seen.
Tensor NumberTask::risk_of(const Observed& own, const Tensor& like) const {
  Tensor risk = at::zeros_like(like);
  for (const double z : {-1.3, -0.7, -0.2, 0.2, 0.7, 1.3})
    risk += own.cdf(at::full_like(like, targets_->targets()[0].summarize(z)));
  return risk.squeeze(1);
}

std::vector<ScriptMethod> NumberTask::script_methods() const {
  const auto method = [&](std::string name, std::vector<ScriptArgument> more, auto body) {
    return inputs().script(std::move(name), std::move(more),
                           [this, body](const ImputedInputs& imputed, const Batch& in) -> Batch {
                             return body(*answer(imputed, at::kDouble), in);
                           });
  };
  const auto example = answer(inputs().as_given(inputs().argument().example), at::kDouble);
  const auto mean = [](const Observed& own, const Batch&) { return Batch{own.moments().mean}; };
  std::vector methods{
      method("forward", {}, mean),
      method("mean", {}, mean),
      method("std", {}, [](const Observed& own, const Batch&) { return Batch{own.moments().std}; }),
      method("log_prob", {rows_argument("y", std::ssize(targets_->targets()))},
             [](const Observed& own, const Batch& in) { return Batch{own.log_prob(in[0], {})}; }),
      method("cdf", {rows_argument("y", std::ssize(targets_->targets()))},
             [](const Observed& own, const Batch& in) { return Batch{own.cdf(in[0])}; }),
      method("quantile", {levels_argument()},
             [](const Observed& own, const Batch& in) { return Batch{own.quantile(in[0])}; }),
      method("sample", {},
             [](const Observed& own, const Batch&) {
               Rng rng = Rng::global();
               return Batch{own.sample(rng, {})};
             }),
      method("modes", {},
             [count = example->modes().weight.size(1)](const Observed& own, const Batch&) {
               const Modes found = own.modes(count);
               return Batch{found.location, found.weight};
             }),
  };
  if (example->moments().std_epistemic.defined()) {
    methods.push_back(
        inputs().script("std_epistemic", {}, [this](const ImputedInputs& imputed, const Batch&) {
          return Batch{moments(*answer(imputed, at::kDouble), imputed, at::kDouble).std_epistemic};
        }));
  }
  return methods;
}

}  // namespace credence
