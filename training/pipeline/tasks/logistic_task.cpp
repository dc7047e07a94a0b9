#include <chrono>

#include <fmt/format.h>

#include "credence/models/logistic_fit.h"
#include "credence/training/pipeline/model_options.h"
#include "credence/training/pipeline/tasks/classifier_task.h"
#include "credence/training/pipeline/tasks/families.h"

namespace credence {
namespace {

enum class Inference : std::uint8_t { vi, vi_diagonal, laplace };
constexpr auto option_names(Inference /*kind*/) { return std::array{"vi", "vi-diagonal", "laplace"}; }

struct LogisticChoices {
  Inference inference = Inference::vi;
  double prior_std = 0;
  bool standardize = true;

  void visit(auto&& option) {
    option("inference", inference, "vi, vi-diagonal or laplace; vi-diagonal if there are over 1,500 weights");
    option("prior_std", prior_std,
           "Of each standardized weight; 0 lets the evidence choose, or is 1 for vi-diagonal");
    option("standardize", standardize, "Put the prior on the weights of the features as they are");
  }
};

/// Coefficients hold only where the encoding is linear, so it bends only for truly wild cells.
double linear_range_of(const Json& description) {
  return description.at("options").value("standardize", true) ? 100 : 1e30;
}

class LogisticTask final : public ClassifierTask {
 public:
  LogisticTask(const Json& description, Rng rng)
      : ClassifierTask(description, rng, linear_range_of(description), at::kDouble),
        choices_(options_from_json<LogisticChoices>(description.at("options"))),
        tunes_prior_(description.value("prior_from_evidence", choices_.prior_std == 0)) {
    // With centred features the intercept is the base rate, which may be far from even.
    const double prior_std = choices_.prior_std == 0 ? 1 : choices_.prior_std;
    const double intercept_std = choices_.standardize || tunes_prior_ ? std::max(10.0, prior_std) : prior_std;
    const LogisticOptions options{
        .inputs = inputs_->width(),
        .classes = std::ssize(labels_.levels),
        .rows = description.at("training").at("rows"),
        .prior_std = prior_std,
        .intercept_std = intercept_std,
        .diagonal = choices_.inference == Inference::vi_diagonal,
        .standardized = description.contains("memory")
                            ? std::optional(description["memory"].at("standardized").get<std::int64_t>())
                            : std::nullopt};
    model_ = std::make_shared<LogisticImpl>(options, rng);
    set_model(model_);
  }

  void update(const EachBatch& each, std::uint64_t seed) override {
    const Batch data = collect(each, std::bind_front(&LogisticTask::encode, this));
    if (choices_.inference == Inference::vi_diagonal) return learn_more(*model_, data, seed, 0.01);
    inputs_->add(data[0]);
    if (!fit_logistic(*model_, data, {choices_.inference == Inference::vi, tunes_prior_, /*update=*/true}))
      throw Diverged("the update did not converge; train again on all the rows");
  }

  TrainSummary fit(const Table& table, const Split& split, Session session) override {
    if (choices_.inference != Inference::vi_diagonal)
      return fit_exactly(encode(table, split.training), session);
    // The rate falls to zero, since a constant one would leave the means jittering.
    const std::int64_t steps_per_epoch = 1 + (std::ssize(split.training) - 1) / session.options.batch_size;
    session.options.epochs = session.options.epochs.value_or(10 + 8000 / steps_per_epoch);
    session.options.schedule = Schedule::cosine;
    return ClassifierTask::fit(table, split, session);
  }

  /// Each weight's posterior, for the features in the data's units.
  [[nodiscard]] Json learned() const override {
    const at::NoGradGuard no_grad;
    const std::vector<FeatureEncoder::Input> inputs = inputs_->encoder().inputs();
    const Tensor mean = model_->mean().to(at::kCPU, at::kDouble);
    const Tensor root = model_->root().to(at::kCPU, at::kDouble);
    const std::int64_t width = mean.size(1);
    const Tensor to_intercept = at::zeros({width}, at::kDouble);
    for (std::int64_t j = 0; const auto& input : inputs) to_intercept[j++] = -input.center / input.scale;
    to_intercept[-1] = 1;

    Json all = Json::array();
    for (std::int64_t unit = 0; unit < mean.size(0); ++unit) {
      const Tensor own = root.narrow(0, unit * width, width);
      const Tensor std = root.dim() == 1 ? own : own.norm(2, {1});
      const auto add = [&](const std::string& name, const Tensor& center, const Tensor& spread) {
        const auto m = center.item<double>(), s = spread.item<double>();
        all.push_back({{"name", name},
                       {"mean", m},
                       {"std", s},
                       {"lower_95", m - 1.959964 * s},
                       {"upper_95", m + 1.959964 * s}});
        if (mean.size(0) > 1) all.back()["class"] = labels_.levels[unit];
      };
      for (std::int64_t j = 0; j < std::ssize(inputs); ++j) {
        add(inputs[j].name, mean[unit][j] / inputs[j].scale, std[j] / inputs[j].scale);
      }
      add("intercept", mean[unit].dot(to_intercept),
          (root.dim() == 1 ? own * to_intercept : own.t().mv(to_intercept)).norm());
    }
    LogisticChoices used = choices_;
    used.prior_std = model_->options().prior_std;
    return {{"options", options_to_json(used)},
            {"prior_from_evidence", tunes_prior_ && choices_.inference != Inference::vi_diagonal},
            {"coefficients", all}};
  }

 private:
  TrainSummary fit_exactly(const Batch& data, const Session& session) {
    const auto start = std::chrono::steady_clock::now();
    model_->to(session.options.device.value_or(at::kCPU));
    const Callbacks& callbacks = session.callbacks;
    TrainSummary summary;
    summary.path = "Newton's method in float64";
    const auto on_pass = [&](double loss) {
      ++summary.steps;
      summary.epochs += 1;
      summary.best = summary.history.emplace_back(summary.steps, summary.epochs, loss);
      if (callbacks.on_progress) callbacks.on_progress(summary.best, summary.epochs / (summary.epochs + 5));
      if ((callbacks.interrupt != nullptr && *callbacks.interrupt) ||
          (callbacks.on_check && !callbacks.on_check(summary.best))) {
        summary.outcome = Outcome::interrupted;
      }
      return summary.outcome != Outcome::interrupted && summary.steps != session.options.epochs;
    };
    if (fit_logistic(*model_, data,
                     {choices_.inference == Inference::vi, tunes_prior_, /*update=*/false, on_pass}))
      summary.outcome = Outcome::converged;
    summary.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return summary;
  }

  LogisticChoices choices_;
  bool tunes_prior_;
  std::shared_ptr<LogisticImpl> model_;
};

Json describe_logistic(const Roles& roles, RowNumbers rows, const Json& chosen) {
  constexpr std::int64_t kMostFullWeights = 1500;
  auto choices = options_from_json<LogisticChoices>(chosen);
  auto features = fit_each<Feature>(roles.features, rows);
  for (Feature& feature : features) {
    if (!choices.standardize && feature.standardization.scale > 0) feature.standardization = {0, 1};
  }
  const Json targets = describe_labels(roles.targets);
  const std::int64_t classes = std::ssize(targets[0]["levels"]);
  const std::int64_t weights = (classes == 2 ? 1 : classes) * (FeatureEncoder(features).width() + 1);
  if (!chosen.contains("inference") && weights > kMostFullWeights) choices.inference = Inference::vi_diagonal;
  const auto standardized = std::ranges::count_if(features, [&](const Feature& feature) {
    return choices.standardize && feature.standardization.scale > 0;
  });
  return {{"options", options_to_json(choices)},
          {"features", features},
          {"targets", targets},
          {"memory", {{"standardized", standardized}}}};
}

}  // namespace

Family logistic_family() {
  return {.name = "logistic",
          .summary = "Bayesian logistic regression, for two or more classes",
          .takes = Takes::classes,
          .options = describe_options<LogisticChoices>(),
          .training =
              [](const Roles&, std::int64_t, const Json&) {
                return TrainOptions{
                    .batch_size = 256, .learning_rate = 0.03, .max_gradient_norm = 0, .validation = 0};
              },
          .describe = describe_logistic,
          .build = [](const Json& description,
                      const Rng& rng) { return std::make_shared<LogisticTask>(description, rng); }};
}

}  // namespace credence
