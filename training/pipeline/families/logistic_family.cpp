#include <chrono>

#include "credence/models/logistic/fit.h"
#include "credence/training/pipeline/families/coefficients.h"
#include "credence/training/pipeline/families/model_options.h"
#include "credence/training/pipeline/families/network_families.h"
#include "credence/training/pipeline/families/sampling.h"

namespace credence {
namespace {

enum class Inference : std::uint8_t { vi, vi_diagonal, laplace, nuts };
constexpr auto option_names(Inference /*kind*/) { return std::array{"vi", "vi-diagonal", "laplace", "nuts"}; }

constexpr std::int64_t kDiagonalBatch = 256;
constexpr double kDiagonalRate = 0.03;

struct LogisticChoices {
  Inference inference = Inference::vi;
  double prior_std = 0;
  bool standardize = true;
  McmcOptions nuts{};

  void visit(auto&& option) {
    option(
        "inference", inference,
        "vi, vi-diagonal, laplace or nuts; vi-diagonal for over 1,500 weights, or 300 with over 30 classes");
    option("prior_std", prior_std, "Of each standardized weight; 0 lets the evidence choose");
    option("standardize", standardize, "Put the prior on the weights of the features as they are");
    visit_sampler(nuts, option);
  }
};

/// Without the options that do not apply.
Json json_of(const LogisticChoices& choices) {
  Json json = options_to_json(choices);
  for (const char* name : {"chains", "warmup", "draws", "target_acceptance"}) {
    if (choices.inference != Inference::nuts) json.erase(name);
  }
  return json;
}

/// The exact log posterior of a logistic regression, up to a constant. Its argument is the weights in the
/// units of the model's own normal posterior, where they are all but independent.
class LogisticDensity {
 public:
  /// `data` is {x, y}, and perhaps the rows' weights. The prior is the model's, or else that normal over the
  /// flattened weights.
  LogisticDensity(const LogisticPosterior& model, const Batch& data, const Tensor& prior_mean = {},
                  const Tensor& prior_precision = {})
      : mean_(plain(model.mean().flatten())),
        scale_tril_(plain(model.scale_tril())),
        prior_mean_(prior_mean.defined() ? plain(prior_mean) : at::zeros_like(mean_)),
        prior_precision_(
            plain(prior_precision.defined() ? prior_precision : model.prior_std().flatten().pow(-2))),
        design_(plain(model.design(data[0]))),
        labels_(plain(data[1]).squeeze(1)),
        counts_(data.size() > 2 ? plain(data[2]).squeeze(1) : at::ones({}, at::kDouble)) {}

  [[nodiscard]] std::int64_t size() const { return mean_.numel(); }
  /// Maps its arguments [..., size] to flattened weights.
  [[nodiscard]] Tensor weights_of(const Tensor& points) const { return mean_ + times(scale_tril_, points); }

  /// Returns the log density [...] at points [..., size].
  Tensor operator()(const Tensor& points) const {
    const Tensor weights = weights_of(points), offset = weights - prior_mean_;
    const Tensor by_class = weights.unflatten(-1, {-1, design_.size(1)}).matmul(design_.t());
    const Tensor each = by_class.size(-2) == 1
                            ? Bernoulli{logits(by_class.squeeze(-2))}.log_prob(labels_)
                            : (by_class * at::one_hot(labels_.to(at::kLong), by_class.size(-2)).t()).sum(-2) -
                                  by_class.logsumexp(-2);
    return (counts_ * each).sum(-1) - 0.5 * (offset * times(prior_precision_, offset)).sum(-1);
  }

 private:
  static Tensor plain(const Tensor& tensor) {
    return tensor.detach().to(at::kCPU, at::kDouble, false, /*copy=*/true);
  }
  /// A matrix of one axis is a diagonal.
  static Tensor times(const Tensor& matrix, const Tensor& vectors) {
    return matrix.dim() == 1 ? matrix * vectors : vectors.matmul(matrix.t());
  }

  Tensor mean_, scale_tril_, prior_mean_, prior_precision_, design_, labels_, counts_;
};

/// Judges a normal posterior by the Pareto k of its importance ratios. That costs a pass over the data for
/// each draw, so large data go without.
PosteriorChecks check_normal(const LogisticPosterior& model, const RowSource& data) {
  constexpr std::int64_t kMostCells = 1'000'000;
  const std::int64_t weights = model.mean().numel();
  if ((data.size() + 2 * weights) * weights > kMostCells) return {};
  const LogisticDensity density(model, data.all());
  Vector log_ratios;
  const std::int64_t in_cache = 1 + 100'000 / (data.size() * model.mean().size(0));
  for (const Tensor& points : Rng(0).normal_like(at::empty({1000, weights}, at::kDouble)).split(in_cache))
    std::ranges::copy(vector_of(density(points) + 0.5 * points.square().sum(1)),
                      std::back_inserter(log_ratios));
  Diagnostics found;
  found.add_pareto_k(log_ratios);
  return {.pareto_k = std::min(found.pareto_k.value_or(0), 99.0), .warnings = found.warnings};
}

/// Logistic regression by one method of inference, whose posterior is a `Model`.
template <class Model>
class LogisticInference : public TableModel<ClassModel> {
 public:
  /// Coefficients hold only where the encoding is linear, so it bends only for truly wild cells.
  LogisticInference(const Description& description, const LogisticChoices& choices, const Rng& rng)
      : TableModel(description, rng, choices.standardize ? 100 : 1e30, at::kDouble),
        choices_(choices),
        tunes_prior_(description.prior_from_evidence.value_or(choices.prior_std == 0)) {
    // With centred features the intercept is the base rate, which may be far from even.
    const double prior_std = choices.prior_std == 0 ? 1 : choices.prior_std;
    const LogisticOptions options{
        .inputs = inputs().width(),
        .classes = std::ssize(description.classes().levels),
        .rows = description.training.rows,
        .prior_std = prior_std,
        .intercept_std = choices.standardize || tunes_prior_ ? std::max(10.0, prior_std) : prior_std,
        .standardized = description.memory ? std::optional(description.memory->standardized) : std::nullopt};
    set_model(posterior_ = std::make_shared<Model>(options, rng));
  }

 protected:
  /// Fits the posterior to the training rows, and records its diagnostics in the description.
  virtual TrainSummary infer(const TrainingRun& run, const BatchEncoder& encoder,
                             Description& description) = 0;

  [[nodiscard]] CoefficientMap coefficients(const Description& description) const {
    return {inputs_->encoder(), *posterior_, description.classes().levels};
  }

  /// Records the prior and the coefficients.
  void record(Description& description) const {
    LogisticChoices used = choices_;
    used.prior_std = posterior_->options().prior_std;
    description.options = json_of(used);
    description.prior_from_evidence = tunes_prior_;
    description.coefficients =
        sampled_ ? coefficients(description).describe(*sampled_) : coefficients(description).describe();
  }

  LogisticChoices choices_;
  bool tunes_prior_;
  std::shared_ptr<Model> posterior_;
  std::optional<Posterior> sampled_;  // the latest draws, if the method has any

 private:
  bool has_posterior() const final { return true; }

  TrainSummary train_model(const TrainingRun& run, const BatchEncoder& encoder,
                           std::vector<FoldModel<ClassModel>>& folds, Description& description) final {
    // The tuning starts from logits of unit spread. From wider ones, many features would fit any labels,
    // and it would hardly move.
    if (tunes_prior_)
      posterior_->set_prior_std(1 / std::sqrt(std::max<std::size_t>(1, description.features.size())));
    if (choices_.inference == Inference::vi_diagonal) folds = {{model_, run.split}};
    // One set of slopes cannot be right both for a known group and for a new one, so each gets its own
    // temperature.
    if (const Folds& all = run.features.folds();
        run.split.validation.empty() && all.group_feature() != nullptr)
      folds = {{model_, all.split({.validation = 0.5}), /*saw_all_rows=*/true}};
    TrainSummary summary = infer(run, encoder, description);
    record(description);
    return summary;
  }
};

/// A diagonal posterior, by the trainer.
class ByTrainer final : public LogisticInference<DiagonalLogistic> {
 public:
  using LogisticInference::LogisticInference;

 private:
  TrainSummary infer(const TrainingRun& given, const BatchEncoder& encoder,
                     Description& description) override {
    // The rate falls to zero, since a constant one would leave the means jittering.
    TrainingRun run = given;
    run.options.schedule = Schedule::cosine;
    if (tunes_prior_) {
      TrainSummary pilot = tune_prior(run, encoder);
      if (pilot.outcome >= Outcome::interrupted) return pilot;
    }
    const std::int64_t steps_per_epoch = 1 + (std::ssize(run.split.training) - 1) / run.options.batch_size;
    run.options.epochs = run.options.epochs.value_or(10 + 8000 / steps_per_epoch);
    TrainSummary summary = run_trainer(run, encoder);
    const bool checks = summary.outcome == Outcome::completed && run.split.training.size() < 100'000;
    description.diagnostics =
        checks ? check_normal(*posterior_, encoder.encode(run.split.training)) : PosteriorChecks{};
    return summary;
  }

  /// There is no Newton's method to tune the prior, so short fits take turns with the tuning. They keep no
  /// checkpoint, and a resumed run repeats them.
  TrainSummary tune_prior(TrainingRun pilot, const BatchEncoder& encoder) {
    constexpr int kMostRounds = 5;
    // A fit that the user's options had cut short would look like one that found nothing.
    pilot.callbacks = {.interrupt = pilot.callbacks.interrupt};
    pilot.resumed.reset();
    pilot.split.validation.clear();
    pilot.options.batch_size = kDiagonalBatch;
    pilot.options.learning_rate = kDiagonalRate;
    pilot.options.epochs = 1 + 800 / (1 + (std::ssize(pilot.split.training) - 1) / kDiagonalBatch);
    TrainSummary summary;
    for (int round = 0; round < kMostRounds; ++round) {
      summary = run_trainer(pilot, encoder);
      if (summary.outcome >= Outcome::interrupted) break;
      const double before = posterior_->options().prior_std;
      double std = likelier_prior_std(*posterior_, posterior_->mean().detach(),
                                      posterior_->scale_tril().detach().square());
      // Where the rows say little of each weight, the fit's own noise could send a longer step astray.
      std = std::clamp(std, before / 2, 2 * before);
      pilot.options.ranks->share(0, std);
      posterior_->set_prior_std(std);
      if (std::abs(std / before - 1) < 0.1) break;
    }
    return summary;
  }

  void learn_more(Batch data, std::uint64_t seed, Description& description) override {
    update_rate_ = 0.01;
    TableModel::learn_more(std::move(data), seed, description);
    record(description);
  }
};

/// Fits a full normal posterior by Newton's method, and reports each pass over the data as an epoch.
TrainSummary fit_normal(LogisticImpl& model, const RowSource& data, LogisticFitOptions options,
                        const TrainingRun& run) {
  const auto start = std::chrono::steady_clock::now();
  model.to(run.options.device.value_or(at::kCPU));
  const Callbacks& callbacks = run.callbacks;
  TrainSummary summary;
  summary.path = "Newton's method in float64";
  options.on_pass = [&](double loss) {
    ++summary.steps;
    summary.epochs += 1;
    summary.best = summary.history.emplace_back(summary.steps, summary.epochs, loss);
    if (callbacks.on_progress) callbacks.on_progress(summary.best, summary.epochs / (summary.epochs + 5));
    if ((callbacks.interrupt != nullptr && *callbacks.interrupt) ||
        (callbacks.on_check && !callbacks.on_check(summary.best))) {
      summary.outcome = Outcome::interrupted;
    }
    return summary.outcome != Outcome::interrupted && summary.steps != run.options.epochs;
  };
  if (fit_logistic(model, data, options)) summary.outcome = Outcome::converged;
  summary.seconds = seconds_since(start);
  return summary;
}

void update_normal(LogisticImpl& model, const Batch& data, bool variational, bool tunes_prior) {
  if (!fit_logistic(model, data, {variational, tunes_prior, /*update=*/true}))
    throw Diverged("the update did not converge; train again on all the rows");
}

/// A full normal posterior: the variational optimum, or Laplace's approximation.
class ByNewton final : public LogisticInference<LogisticImpl> {
 public:
  using LogisticInference::LogisticInference;

 private:
  TrainSummary infer(const TrainingRun& run, const BatchEncoder& encoder, Description& description) override {
    constexpr std::int64_t kRowsForEachWeight = 200;
    const RowSource data = encoder.encode(run.split.training);
    TrainSummary summary =
        fit_normal(*posterior_, data, {choices_.inference == Inference::vi, tunes_prior_}, run);
    // Where every class has many rows, the posterior is all but normal.
    const auto rarest = data.held[1].flatten().to(at::kLong).bincount().min().item<std::int64_t>();
    const bool checks =
        summary.outcome != Outcome::interrupted && rarest <= kRowsForEachWeight * posterior_->mean().numel();
    PosteriorChecks& found =
        description.diagnostics.emplace(checks ? check_normal(*posterior_, data) : PosteriorChecks{});
    if (summary.outcome == Outcome::completed && summary.steps != run.options.epochs) {
      found.warnings.emplace_back(
          "The search for the posterior stalled before it converged, so the coefficients may be wrong. Set a "
          "smaller --prior-std, or use --inference nuts.");
    }
    return summary;
  }

  /// The diagnostics stay, since the update builds on the posterior that they judge.
  void learn_more(Batch data, std::uint64_t /*seed*/, Description& description) override {
    inputs_->add(data[0]);
    update_normal(*posterior_, data, choices_.inference == Inference::vi, tunes_prior_);
    record(description);
  }
};

/// Draws by NUTS. It is exact wherever it starts, and the normal posterior before it only makes its work
/// easy.
class BySampling final : public LogisticInference<SampledLogistic> {
 public:
  using LogisticInference::LogisticInference;

 private:
  TrainSummary infer(const TrainingRun& run, const BatchEncoder& encoder, Description& description) override {
    const auto start = std::chrono::steady_clock::now();
    const RowSource data = encoder.encode(run.split.training);
    TrainSummary summary = fit_normal(*posterior_, data, {/*variational=*/true, tunes_prior_}, run);
    if (summary.outcome == Outcome::interrupted) return summary;
    summary = sample_in(run, choices_.nuts, [&](const McmcOptions& options) -> const Posterior& {
      return draw({*posterior_, data.all()}, options, description);
    });
    summary.seconds = seconds_since(start);
    return summary;
  }

  void learn_more(Batch data, std::uint64_t seed, Description& description) override {
    inputs_->add(data[0]);
    const Tensor mean = posterior_->mean().detach().flatten().clone();
    const Tensor precision = at::cholesky_inverse(posterior_->scale_tril().detach().to(at::kDouble));
    update_normal(*posterior_, data, /*variational=*/true, /*tunes_prior=*/false);
    McmcOptions options = choices_.nuts;
    options.seed = seed;
    draw({*posterior_, data, mean, precision}, options, description);
    record(description);
  }

  /// Samples, gives the model its draws, and records their diagnostics.
  const Posterior& draw(const LogisticDensity& density, const McmcOptions& options,
                        Description& description) {
    const CoefficientMap units = coefficients(description);
    // Contrasts are fewer than the weights, which the model needs.
    std::vector<Tensor> weights;
    const auto in_units = [&](const Tensor& points) {
      return units.of(weights.emplace_back(density.weights_of(points)));
    };
    const Posterior& sampled =
        sampled_.emplace(sample_posterior(Problem(compile(density, density.size()), density.size())
                                              .report("coefficients", units.names(), in_units),
                                          options));
    posterior_->set_draws(at::cat(weights));
    description.diagnostics = checks_of(sampled.draws, sampled.diagnostics);
    return sampled;
  }
};

void complete_logistic(Description& description, const Table& /*table*/) {
  // Each row has a Hessian of classes by classes, so many classes make Newton's method slow much sooner.
  const std::int64_t most_full_weights = description.outcomes() > 30 ? 300 : 1500;
  auto choices = options_from_json<LogisticChoices>(description.options);
  MemoryShape& memory = description.memory.emplace();
  for (Feature& feature : description.features) {
    if (feature.standardization.scale > 0 && choices.standardize) ++memory.standardized;
    if (feature.standardization.scale > 0 && !choices.standardize) feature.standardization = {0, 1};
  }
  const std::int64_t weights =
      description.classes().logits() * (FeatureEncoder(description.features).width() + 1);
  if (!description.options.contains("inference") && weights > most_full_weights)
    choices.inference = Inference::vi_diagonal;
  if (choices.inference == Inference::nuts) choices.nuts.validate(weights);
  description.options = json_of(choices);
}

std::shared_ptr<Task> build_logistic(const Description& description, const Rng& rng) {
  const auto choices = options_from_json<LogisticChoices>(description.options);
  switch (choices.inference) {
    case Inference::vi_diagonal:
      return make_task(description, std::make_shared<ByTrainer>(description, choices, rng));
    case Inference::nuts:
      return make_task(description, std::make_shared<BySampling>(description, choices, rng));
    default:
      return make_task(description, std::make_shared<ByNewton>(description, choices, rng));
  }
}

}  // namespace

Family logistic_family() {
  return {.name = "logistic",
          .summary = "Bayesian logistic regression, for two or more classes",
          .takes = Takes::classes,
          .options = describe_options<LogisticChoices>(),
          .training =
              [](const DataShape&, const Json&) {
                return TrainOptions{.batch_size = kDiagonalBatch,
                                    .learning_rate = kDiagonalRate,
                                    .max_gradient_norm = 0,
                                    .validation = 0};
              },
          .complete = complete_logistic,
          .build = build_logistic,
          .has_draws =
              [](const Json& chosen) {
                return options_from_json<LogisticChoices>(chosen).inference == Inference::nuts;
              }};
}

}  // namespace credence
