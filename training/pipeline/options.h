#pragma once
// What a user may ask of a pipeline.

#include <filesystem>

#include "credence/training/pipeline/description.h"
#include "credence/training/trainer.h"

namespace credence {

/// Training options, as in `TrainOptions`. One without a value gets what suits the model and the table.
struct TrainChoices {
  std::optional<std::int64_t> epochs{};
  std::optional<std::int64_t> batch_size{};
  std::optional<double> learning_rate{};
  std::optional<double> weight_decay{};
  std::optional<double> validation{};
  /// The default is a GPU, if there is one and the data are large enough to repay the second that it takes to
  /// start.
  std::optional<at::Device> device{};
  std::uint64_t seed = 0;
  bool fused = true;
  Precision precision = Precision::float32;
  std::optional<Schedule> schedule{};
  /// The processes that share the run. Each passes `fit` the whole table, and all get the model.
  const Ranks* ranks = &Ranks::alone();

  /// Returns `defaults`, changed by what was chosen here.
  [[nodiscard]] TrainOptions over(TrainOptions defaults) const;
};

/// The likelihood of a target.
enum class TargetKind : std::uint8_t {
  normal,   ///< The model's own, after the target's warp, grid and bounds.
  count,    ///< Poisson or negative binomial, perhaps with extra zeros.
  amount,   ///< A mass at zero, and a positive tail.
  classes,  ///< Each different value is a class.
};
constexpr auto option_names(TargetKind /*kind*/) {
  return std::array{"normal", "count", "amount", "classes"};
}

/// What `fit` is to learn, and how. Columns go by name, or by position from 1.
struct FitOptions {
  std::vector<std::string> targets{};
  /// The default is all the other columns, except identifiers, row numbers and `ignore`.
  std::vector<std::string> features{};
  std::vector<std::string> ignore{};
  /// Columns of text, whose words count, and for naive Bayes columns that count things of one kind.
  std::vector<std::string> text{};
  std::vector<std::string> counts{};

  /// The model's own options, such as {{"components", 3}, {"hidden", {32, 32}}}.
  Json model = Json::object();
  TrainChoices training{};
  Callbacks callbacks{};

  /// If set, a checkpoint is written there every `callbacks.checkpoint_seconds` and when training stops.
  std::filesystem::path checkpoint{};
  bool resume = false;  ///< Whether to continue from `checkpoint`.

  /// Anything that the model file should keep for the caller.
  Json notes = Json::object();
  std::optional<ForecastOptions> forecast{};
  /// For a model that is fitted by NUTS: if set, `write_draws` puts the coefficients' draws there.
  std::filesystem::path draws{};

  /// Rows that share this column's cell belong together, and are held out together. It may be among `ignore`.
  /// By default `fit` looks for such a column itself.
  std::optional<std::string> group{};
  /// The ranges of the targets of those names. They replace the bounds and caps that `fit` would infer.
  std::map<std::string, Bounds> bounds{};

  /// The columns of `RowRoles`. A weight may be in any unit. An event is 1 or true where the target was seen,
  /// and 0 or false where it is only known to be larger.
  std::optional<std::string> weight{}, exposure{}, event{};
  /// By default an exposure implies a count or an amount, and `auto` also tries those without one.
  std::optional<TargetKind> likelihood{};
  /// Whether to look for columns of text besides those in `text`.
  bool finds_text = true;
  /// Columns that stay categories, however much they look like text.
  std::vector<std::string> categorical{};
};

/// `fit` and `update` throw this if the loss becomes infinite or NaN, or ends far above where it began.
struct Diverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// How `Pipeline::evaluate` and `score_rows` score.
struct EvaluateOptions {
  /// The importance samples for each image. The default is the model's own number, up to `most_samples`.
  std::optional<std::int64_t> samples{};
  std::uint64_t seed = 0;
  bool pit = false;  ///< Whether `score_rows` adds each number's probability integral transform.
  std::int64_t most_samples = INT64_MAX;
  /// For classes: the one whose precision and recall are scored. Of two, `Labels` has a default.
  std::optional<std::string> positive{};
};

/// Which columns `Pipeline::predict` gives.
struct PredictOptions {
  std::vector<double> quantiles{0.05, 0.5, 0.95};  ///< For numbers: levels strictly between 0 and 1.
  std::int64_t modes = 1;                          ///< For numbers: how many of the most probable modes.
  bool brief = false;  ///< Whether to give only the quantiles, or for classes only their probabilities.
  std::vector<double> cdf{};  ///< For numbers: values whose chance of not being exceeded is wanted.
  /// For classes: if set, the `positive` class is predicted just where its probability is at least this.
  std::optional<double> threshold{};
  std::optional<std::string> positive{};  ///< Of two classes, `Labels` has a default.
};

/// A function from one row's features, as an export takes them, to its quantiles [targets, levels] in the
/// user's units. The result lasts until the next call.
using RowQuantiles = std::function<std::span<const double>(std::span<const double> features)>;

}  // namespace credence
