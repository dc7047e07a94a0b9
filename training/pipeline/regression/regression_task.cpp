#include "credence/training/pipeline/regression/regression_task.h"

#include "credence/training/loop/parallel.h"
#include "credence/training/pipeline/families/model_options.h"
#include "credence/training/pipeline/regression/answers.h"
#include "credence/training/pipeline/regression/multilevel.h"
#include "credence/training/pipeline/tasks/class_task.h"
#include "credence/training/pipeline/tasks/number_task.h"
#include "credence/training/pipeline/tasks/table_model.h"

namespace credence {
namespace {

constexpr std::int64_t kKeptDraws = 512, kRegressionRowsAtOnce = 256;

/// A regression's inputs, its design, and the draws that it predicts by.
class Regression : public torch::nn::Module {
 public:
  Regression(const Description& description, Rng rng)
      : choices_(options_from_json<RegressionChoices>(description.options)),
        inputs_(register_module("features", std::make_shared<Inputs>(description, rng))),
        design_(formula_of(description), description.features,
                description.design.value_or(DesignStatistics{})),
        layout_(design_, choices_.family, description.labels),
        draws_(register_buffer("draws", rng.parameter({layout_.width, kKeptDraws}, 0).to(at::kDouble))) {
    if (choices_.family == Response::automatic ||
        is_of_classes(choices_.family) != description.labels.has_value() ||
        description.outcomes() != (choices_.family == Response::bernoulli ? 2
                                   : description.labels                   ? description.outcomes()
                                                                          : 1) ||
        (choices_.family == Response::binomial && !description.row_roles.exposure))
      throw std::invalid_argument("its family does not fit its target");
    if (layout_.width == 0) throw std::invalid_argument("the formula has no term");
    if (description.labels) classes_ = description.outcomes();
  }

  [[nodiscard]] const Inputs& inputs() const { return *inputs_; }
  [[nodiscard]] Response family() const { return choices_.family; }
  [[nodiscard]] NamedTensors saved() const {
    NamedTensors all = inputs_->saved();
    all["draws"] = draws_;
    return all;
  }

  TrainSummary fit(const TrainingRun& run, Description& description) {
    constexpr std::size_t kMostCells = 250'000'000;
    if (run.split.training.size() * design_.fixed().size() > kMostCells)
      throw std::invalid_argument(
          "rows times fixed coefficients is limited to 250 million; let a category's coefficients vary, as "
          "in (1 | group)");
    alone([&] { inputs_->fit(run.table, run.split.training, run.responses); });
    const Problem problem =
        multilevel_problem(design_, family(), layout_, data_of(run, description), run.options.seed);
    std::optional<Posterior> sampled;
    TrainSummary summary = sample_in(run, choices_.nuts, [&](McmcOptions options) -> const Posterior& {
      sampled = sample_posterior(problem, options);
      // Smaller steps are the cure that a warning would ask for.
      for (const double higher : {0.97, 0.995}) {
        if (sampled->diagnostics.divergences == 0 || sampled->was_stopped ||
            options.target_acceptance >= higher)
          continue;
        options.target_acceptance = higher;
        sampled.reset();
        sampled = sample_posterior(problem, options);
      }
      keep(*sampled, description);
      return *sampled;
    });
    summary.path += " on " + problem.path();
    return summary;
  }

  [[nodiscard]] PredictorDraws draws_for(const ImputedInputs& imputed) const {
    const Tensor raw = imputed.raw.defined() && !inputs_->encoder().features().empty()
                           ? imputed.raw
                           : imputed.x.to(at::kDouble);
    Tensor predictor = predictor_of(design_(raw));
    // A row with a gap is answered again by imputation, and until then must only do no harm.
    predictor = at::where(raw.isnan().any(1, true), predictor.nan_to_num(0), predictor);
    // Each imputation takes its own share of the draws.
    if (imputed.draws > 1)
      predictor = predictor.unflatten(0, {-1, imputed.draws})
                      .unflatten(2, {imputed.draws, -1})
                      .diagonal(0, 1, 2)
                      .flatten(1);
    const auto row = [&](std::int64_t position) { return position < 0 ? Tensor{} : draws_[position]; };
    const bool is_offset = imputed.frame.defined() && family() != Response::binomial;
    return {is_offset ? predictor + imputed.frame.clamp_min(1e-100).log() : predictor, row(layout_.spread),
            row(layout_.degrees), is_offset ? Tensor{} : imputed.frame};
  }

  /// Returns the classes' probabilities under each draw, [rows, draws, classes].
  [[nodiscard]] Tensor class_probabilities(const ImputedInputs& imputed) const {
    Tensor above = draws_for(imputed).predictor.unsqueeze(2);
    if (layout_.cutpoints >= 0) {
      // With imputations the draws come in another order.
      const Tensor cutpoints = draws_.narrow(0, layout_.cutpoints, classes_ - 1).t();
      above = above - cutpoints.unflatten(0, {imputed.draws, -1}).transpose(0, 1).flatten(0, 1);
    }
    const Tensor lower = at::constant_pad_nd(above, {1, 0}, 1e30),
                 upper = at::constant_pad_nd(above, {0, 1}, -1e30);
    return (lower.sigmoid() * (-upper).sigmoid() * -(upper - lower).expm1()).clamp_min(1e-300);
  }

  /// Gives a task what follows from the inputs alone. `mean` gives the target's mean or the classes'
  /// probabilities.
  void attach(Capabilities& can, const Inputs::Method& mean) const {
    credence::attach(can, *inputs_, kRegressionRowsAtOnce, mean);
  }

 private:
  [[nodiscard]] RegressionData data_of(const TrainingRun& run, const Description& description) const {
    const RowNumbers rows = run.split.training;
    const RowRoles& roles = description.row_roles;
    const Tensor y = description.labels
                         ? description.labels->encode(run.table, rows).to(at::kDouble)
                         : number_matrix({&run.table.resolve(description.targets[0].name)}, rows).squeeze(1);
    const Tensor raw =
        description.features.empty() ? y.unsqueeze(1) : inputs_->encoder().read(run.table, rows);
    return {design_(raw), y, roles.exposure ? roles.exposures(run.table, rows).squeeze(1) : Tensor{},
            roles.weight ? roles.weights(run.table, rows) : Tensor{},
            roles.event ? roles.censored(run.table, rows).squeeze(1) : Tensor{}};
  }

  /// Records the coefficients and their checks, and keeps some of the draws.
  void keep(const Posterior& posterior, Description& description) const {
    const Draws& all = posterior.draws;
    const std::int64_t length = all.length(), count = length * std::ssize(all.chains);
    const auto number = [&](std::int64_t draw, std::int64_t j) {
      return all.chains[draw / length].values[draw % length * layout_.width + j];
    };
    auto kept = draws_.accessor<double, 2>();
    for (std::int64_t j = 0; j < layout_.width; ++j) {
      for (std::int64_t s = 0; s < kKeptDraws; ++s) kept[j][s] = number(s * count / kKeptDraws, j);
      // The linear parts move to the mean of all the draws, so that predictions agree with the table.
      const bool is_linear = j < std::ssize(design_.fixed()) || j == layout_.intercept ||
                             j >= std::ssize(layout_.reported) ||
                             (layout_.cutpoints >= 0 && j < layout_.cutpoints + classes_ - 1);
      const double mean = posterior.diagnostics.marginals[j].mean;
      if (is_linear) draws_[j].add_(mean - draws_[j].mean().item<double>());
    }
    description.coefficients.clear();
    for (std::int64_t j = 0; const auto& [name, reference] : layout_.reported) {
      Vector values(count);
      for (std::int64_t i = 0; i < count; ++i) values[i] = number(i, j);
      const Vector ends = vector_of(tensor_of(values).quantile(tensor_of(Vector{0.025, 0.975})));
      const Marginal& own = posterior.diagnostics.marginals[j++];
      description.coefficients.push_back(
          {name, reference, {}, own.mean, own.std, ends[0], ends[1], own.r_hat, own.ess_bulk, own.ess_tail});
    }
    description.diagnostics = checks_of(all, posterior.diagnostics);
  }

  /// Returns the linear predictor [rows, draws]. A new group's effects are drawn from those of all groups.
  [[nodiscard]] Tensor predictor_of(const DesignMatrices& design) const {
    Tensor sum = design.fixed.mm(draws_.slice(0, 0, std::ssize(design_.fixed())));
    if (layout_.intercept >= 0) sum = sum + draws_[layout_.intercept];
    if (design.offset.defined()) sum = sum + design.offset.unsqueeze(1);
    for (std::size_t i = 0; i < design.smooths.size(); ++i)
      sum = sum + design.smooths[i].mm(draws_.narrow(0, layout_.weights[i], design_.smooths()[i].columns));
    if (design.varying.empty()) return sum;
    Tensor variance = at::zeros_like(sum);
    for (std::size_t i = 0; i < design.varying.size(); ++i) {
      const auto& [columns, group] = design.varying[i];
      const std::int64_t q = std::ssize(design_.varying()[i].columns), first = layout_.deviations[i];
      const Tensor is_new = (group < 0).unsqueeze(1).to(at::kDouble),
                   z = columns.defined() ? columns : at::ones_like(is_new);
      for (std::int64_t a = 0, correlation = first + q; a < q; ++a) {
        const Tensor own = z.narrow(1, a, 1), spread = is_new * own * draws_[first + a];
        sum = sum +
              (1 - is_new) * own * draws_.index_select(0, layout_.effects[i] + group.clamp_min(0) * q + a);
        variance = variance + spread.square();
        for (std::int64_t b = 0; design_.varying()[i].is_correlated && b < a; ++b)
          variance = variance + 2 * spread * z.narrow(1, b, 1) * draws_[first + b] * draws_[correlation++];
      }
    }
    // Evenly spread normal scores have less noise than draws, and give a row the same answer every time.
    const Tensor scores =
        at::special_ndtri((count_like(sum, kKeptDraws) * 197 % kKeptDraws + 0.5) / kKeptDraws);
    return sum + variance.clamp_min(0).sqrt() * scores;
  }

  RegressionChoices choices_;
  std::shared_ptr<Inputs> inputs_;
  Design design_;
  CoefficientLayout layout_;
  Tensor draws_;  // [numbers, draws]
  std::int64_t classes_ = 0;
};

class RegressionOfNumbers final : public NumberTask {
 public:
  RegressionOfNumbers(const Description& description, std::shared_ptr<Regression> model)
      : NumberTask(description), model_(register_module("model", std::move(model))) {
    model_->attach(can_, std::bind_front(&RegressionOfNumbers::mean_of, this));
  }

  NamedTensors saved() const override { return model_->saved(); }
  std::int64_t rows_at_once() const override { return kRegressionRowsAtOnce; }
  TrainSummary fit(TrainingRun run, Description& description) override {
    return model_->fit(run, description);
  }

 private:
  const Inputs& inputs() const override { return model_->inputs(); }
  std::unique_ptr<Observed> answer(const ImputedInputs& imputed, at::ScalarType /*dtype*/) const override {
    return observe(model_->family(), model_->draws_for(imputed));
  }

  std::shared_ptr<Regression> model_;
};

class RegressionOfClasses final : public ClassTask {
 public:
  RegressionOfClasses(const Description& description, std::shared_ptr<Regression> model)
      : ClassTask(description, /*has_mutual_information=*/true),
        model_(register_module("model", std::move(model))) {
    model_->attach(can_, [this](const ImputedInputs& imputed, const Batch&) {
      return Batch{answer(imputed).log_probs.exp()};
    });
  }

  NamedTensors saved() const override { return model_->saved(); }
  std::int64_t rows_at_once() const override { return kRegressionRowsAtOnce; }
  TrainSummary fit(TrainingRun run, Description& description) override {
    return model_->fit(run, description);
  }

 private:
  [[nodiscard]] Answer answer(const ImputedInputs& imputed) const {
    const Tensor each = model_->class_probabilities(imputed), mean = each.mean(1);
    return {mean.log(), ((each * each.log()).mean(1) - mean * mean.log()).sum(1).clamp_min(0)};
  }
  Answer answer(const Table& table, RowNumbers rows, bool /*with_information*/) const override {
    const Batch found = model_->inputs().answer(table, rows, {}, rows_at_once(),
                                                [&](const ImputedInputs& imputed, const Batch&) {
                                                  const auto [log_probs, information] = answer(imputed);
                                                  return Batch{log_probs, information};
                                                });
    return {found[0], found[1]};
  }
  ScriptMethod script(std::string name, std::vector<ScriptArgument> more,
                      const ScriptBody& body) const override {
    return model_->inputs().script(std::move(name), std::move(more),
                                   [=, this](const ImputedInputs& imputed, const Batch& in) {
                                     return Batch{body(answer(imputed), in)};
                                   });
  }

  std::shared_ptr<Regression> model_;
};

}  // namespace

Formula formula_of(const Description& description) {
  std::vector<std::string> names(description.features.size());
  std::ranges::transform(description.features, names.begin(), &Feature::name);
  return Formula(options_from_json<RegressionChoices>(description.options).formula, names);
}

std::shared_ptr<Task> make_regression_task(const Description& description, const Rng& rng) {
  const auto model = std::make_shared<Regression>(description, rng);
  if (description.labels) return std::make_shared<RegressionOfClasses>(description, model);
  return std::make_shared<RegressionOfNumbers>(description, model);
}

}  // namespace credence
