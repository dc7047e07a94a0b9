#include "credence/training/pipeline/tasks/density_task.h"

#include <numbers>

#include <fmt/format.h>

#include "credence/models/mdn_row.h"

namespace credence {
namespace {

/// In training, a target beyond this many standard deviations counts as "at least that far", which float32
/// can hold.
constexpr double kWildTarget = 1e4;
constexpr double kOutlierLoss = 30;  // for each target

}  // namespace

DensityTask::DensityTask(const Json& description, const Maker& make_model, Rng& rng, bool has_posterior)
    : targets_(register_module(
          "targets", std::make_shared<TargetEncoder>(description.at("targets").get<std::vector<Target>>()))),
      has_posterior_(has_posterior) {
  inputs_ = register_module("features", std::make_shared<Inputs>(description, rng));
  model_ = register_module("model", make_model(inputs_->width(), std::ssize(targets_->targets())));
}

TrainSummary DensityTask::fit(const Table& table, const Split& split, Session session) {
  session.options.max_row_loss = kOutlierLoss * static_cast<double>(targets_->targets().size());
  return session.train(*model_, split, [&](RowNumbers rows) { return encode(table, rows); });
}

void DensityTask::update(const EachBatch& each, std::uint64_t seed) {
  if (!has_posterior_) Task::update(each, seed);
  const auto draw = [&](const Tensor& x, Rng& rng) {
    Batch parts;
    for (const Tensor& some : x.split(rows_at_once()))
      parts.push_back(model_->predictive(some, at::kFloat)->sample(rng, {}));
    const Tensor y = at::cat(parts);
    return Batch{x, y, y};
  };
  learn_more(*model_, collect(each), seed, 5e-3, draw);
}

Batch DensityTask::encode_targets(const Table& table, RowNumbers rows) const {
  const auto [lower, upper] = targets_->interval(targets_->read(table, rows));
  const Tensor low = at::where(lower < -kWildTarget, -HUGE_VAL, lower.clamp_max(kWildTarget));
  const Tensor high = at::where(upper > kWildTarget, HUGE_VAL, upper.clamp_min(-kWildTarget));
  return {low.to(at::kFloat), high.to(at::kFloat)};
}

Tensor DensityTask::log_prob(const Predictive& answer, const Tensor& y) const {
  const TargetEncoder::Interval seen = targets_->interval(y);
  const Tensor score =
      targets_->has_ties() ? answer.log_prob_between(seen.lower, seen.upper) : answer.log_prob(seen.lower);
  return score + targets_->log_jacobian(y, seen);
}

DensityTask::Spread DensityTask::spread(const Predictive& answer) const {
  const auto [least, greatest] = targets_->bounds();
  Observation seen;
  if (targets_->bends()) {
    const auto [lower, upper] = targets_->edges();
    seen = {lower, upper, least, greatest, [this](const Tensor& z) { return targets_->unwarp(z); }};
  } else if (targets_->has_bounds()) {
    seen = {least, greatest};
  }
  const auto [mean, variance, epistemic] = answer.moments(seen);
  const Tensor none = at::zeros_like(mean);
  const Tensor in_cells = seen.map ? answer.cdf(none + seen.upper) - answer.cdf(none + seen.lower) : 1 + none;
  Tensor center = targets_->in_users_units(mean.to(at::kDouble).clamp(least, greatest));
  Tensor std = targets_->observed_std(variance, in_cells);
  targets_->sum_narrow_moments(center, std, [&](const Tensor& z) { return answer.cdf(z.type_as(mean)); });
  return {center, std,
          epistemic.defined() ? at::minimum(targets_->observed_std(epistemic, none), std) : epistemic};
}

Tensor DensityTask::quantile(const Predictive& answer, const Tensor& levels) const {
  return targets_->summarize(answer.quantile(levels).mT()).mT();
}

Modes DensityTask::modes(const Predictive& answer) const {
  // Peaks that are observed as one value, such as all those past a cap, are one mode.
  Peaks peaks = answer.peaks(
      targets_->has_warp() ? std::make_from_tuple<Tilt>(targets_->center_scale_low_high()) : Tilt{});
  peaks.location = targets_->standardize(targets_->summarize(peaks.location)).type_as(peaks.weight);
  const Modes merged = merge(peaks);
  const Tensor weight = merged.weight.to(at::kDouble);
  return {targets_->summarize(merged.location), weight / weight.sum(-1, true)};
}

Table DensityTask::predict(const Table& table, RowNumbers rows, const PredictOptions& options) const {
  const auto answer = model_->predictive(inputs_->encode(table, rows), at::kFloat);
  const auto [mean, std, epistemic] = options.brief ? Spread{} : spread(*answer);
  const Tensor quantiles = quantile(*answer, at::tensor(options.quantiles, at::kDouble));
  const std::vector<Target>& targets = targets_->targets();
  Table result;
  const auto add = [&](std::int64_t j, const std::string& suffix, const Tensor& all) {
    result.columns.push_back(number_column(targets[j].name + "_" + suffix, all.select(1, j)));
  };
  for (std::int64_t j = 0; j < std::ssize(targets); ++j) {
    for (const auto& [suffix, values] :
         {std::pair{"mean", mean}, {"std", std}, {"std_epistemic", epistemic}}) {
      if (values.defined()) add(j, suffix, values);
    }
    for (std::int64_t q = 0; q < std::ssize(options.quantiles); ++q) {
      add(j, fmt::format("q{}", options.quantiles[q]), quantiles.select(2, q));
    }
  }
  if (options.modes == 0 || options.brief) return result;
  const Modes found = modes(*answer);
  const std::int64_t extra = options.modes - found.weight.size(1);
  const Tensor location = at::constant_pad_nd(found.location, {0, 0, 0, extra}, NAN);
  const Tensor weight = at::constant_pad_nd(found.weight, {0, extra});
  for (std::int64_t k = 0; k < options.modes; ++k) {
    for (std::int64_t j = 0; j < std::ssize(targets); ++j)
      add(j, fmt::format("mode{}", k + 1), location.select(1, k));
    result.columns.push_back(number_column(fmt::format("mode{}_weight", k + 1), weight.select(1, k)));
  }
  return result;
}

Table DensityTask::sample(const Table& table, RowNumbers rows, std::int64_t count, Rng& rng) const {
  const auto answer = model_->predictive(inputs_->encode(table, rows), at::kFloat);
  const Tensor draws = targets_->observe(answer->sample(rng, {count})).transpose(0, 1);
  Table result;
  for (const Target& target : targets_->targets()) {
    result.columns.push_back(number_column(target.name, draws.select(2, std::ssize(result.columns))));
  }
  return result;
}

/// Twice the pinball loss, integrated over the quantiles. The levels crowd towards the tails.
Tensor DensityTask::crps(const Predictive& answer, const Tensor& y) const {
  constexpr int kLevels = 48;
  const Tensor angle = (at::arange(kLevels, at::kDouble) + 0.5) * (std::numbers::pi / kLevels);
  const Tensor level = 0.5 * (1 - angle.cos());
  const Tensor miss = y.unsqueeze(-1) - quantile(answer, level);
  return at::maximum(miss * level, miss * (level - 1)).matmul(2 * angle.sin() / angle.sin().sum());
}

NamedTensors DensityTask::score(const Table& table, RowNumbers rows, const EvaluateOptions& /*options*/,
                                Rng& /*rng*/) const {
  const Tensor x = inputs_->encode(table, rows);
  const Tensor y = targets_->read(table, rows);
  const auto precise = model_->predictive(x, at::kDouble);
  const auto quick = model_->predictive(x, at::kFloat);
  const auto [lower, upper] = targets_->interval(y);
  const bool estimated = targets_->has_ties() && !precise->integrates_exactly();
  return {{"nll", -log_prob(*precise, y).sum()},
          {"estimated", at::scalar_tensor(estimated, at::kDouble)},
          {"squared_error", (y - spread(*quick).mean).square().sum(0)},
          {"crps", crps(*quick, y).sum(0)},
          {"coverage", covered(*quick, lower, upper).sum(0)}};
}

Table DensityTask::score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                              Rng& rng) const {
  const Tensor y = targets_->read(table, rows);
  const auto answer = model_->predictive(inputs_->encode(table, rows), at::kDouble);
  Table result{{number_column("nll", -log_prob(*answer, y))}};
  if (!options.pit) return result;
  const auto [lower, upper] = targets_->interval(y);
  const Tensor level = at::lerp(answer->cdf(lower), answer->cdf(upper), rng.uniform_like(y));
  for (std::int64_t j = 0; const Target& target : targets_->targets())
    result.columns.push_back(number_column(target.name + "_pit", level.select(1, j++)));
  return result;
}

RowQuantiles DensityTask::row_quantiles(const std::vector<double>& levels) const {
  const auto* mdn = dynamic_cast<const MdnImpl*>(model_.get());
  const auto quick = mdn != nullptr && MdnRow::suits(*mdn) ? std::make_shared<MdnRow>(*mdn, levels) : nullptr;
  return [=, this, inputs = std::vector<float>(inputs_->width()),
          answer = std::vector<double>()](std::span<const double> features) mutable {
    inputs_->encoder().encode(features, inputs);
    if (!quick) {
      const c10::InferenceMode no_grad;
      answer = number_column("", quantile(*model_->predictive(at::tensor(inputs).unsqueeze(0), at::kFloat),
                                          at::tensor(levels, at::kDouble)))
                   .values;
      return std::span<const double>(answer);
    }
    answer.clear();
    for (const float z : quick->quantiles(inputs.data()))
      answer.push_back(targets_->targets()[answer.size() / levels.size()].summarize(z));
    return std::span<const double>(answer);
  };
}

Json DensityTask::scores(const NamedTensors& sums, std::int64_t rows) const {
  const auto of_targets = [&](std::int64_t first, std::int64_t last) {
    const auto mean = [&](const char* name) {
      return (sums.at(name).slice(0, first, last) / rows).mean().item<double>();
    };
    return Json{{"rmse", std::sqrt(mean("squared_error"))},
                {"crps", mean("crps")},
                {"coverage_90", mean("coverage")}};
  };
  const std::int64_t d = std::ssize(targets_->targets());
  Json result{{"nll", (sums.at("nll") / rows).item<double>()}};
  if (sums.at("estimated").item<double>() > 0) result["nll_kind"] = "estimate";
  result.update(of_targets(0, d));
  for (std::int64_t j = 0; d > 1 && j < d; ++j)
    result["targets"][targets_->targets()[j].name] = of_targets(j, j + 1);
  return result;
}

std::vector<ScriptMethod> DensityTask::script_methods() const {
  const ScriptArgument x = inputs_->argument();
  const ScriptArgument y = rows_argument("y", std::ssize(targets_->targets()));
  const auto method = [&](std::string name, std::vector<ScriptArgument> arguments, auto body) {
    return ScriptMethod{std::move(name), std::move(arguments), [this, body](const Batch& in) -> Batch {
                          return body(*model_->predictive(inputs_->encode(in[0]), at::kDouble), in.back());
                        }};
  };
  const auto mean = [this](const Predictive& answer, const Tensor&) { return Batch{spread(answer).mean}; };
  std::vector methods{
      method("forward", {x}, mean),
      method("mean", {x}, mean),
      method("std", {x},
             [this](const Predictive& answer, const Tensor&) { return Batch{spread(answer).std}; }),
      method("log_prob", {x, y},
             [this](const Predictive& answer, const Tensor& at) { return Batch{log_prob(answer, at)}; }),
      method(
          "quantile", {x, levels_argument()},
          [this](const Predictive& answer, const Tensor& levels) { return Batch{quantile(answer, levels)}; }),
      method("sample", {x},
             [this](const Predictive& answer, const Tensor&) {
               Rng rng = Rng::global();
               return Batch{targets_->observe(answer.sample(rng, {}))};
             }),
      method("modes", {x},
             [this](const Predictive& answer, const Tensor&) {
               const Modes found = modes(answer);
               return Batch{found.location, found.weight};
             }),
  };
  if (spread(*model_->predictive(inputs_->encode(x.example), at::kDouble)).epistemic.defined()) {
    methods.push_back(method("std_epistemic", {x}, [this](const Predictive& answer, const Tensor&) {
      return Batch{spread(answer).epistemic};
    }));
  }
  return methods;
}

}  // namespace credence
