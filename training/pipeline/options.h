#pragma once
// What a user may ask of a pipeline.

#include <filesystem>

#include "credence/datasets/encoding/target.h"
#include "credence/training/trainer.h"

namespace credence {

/// Training options that default to what suits the model and the size of the table.
struct TrainChoices {
  std::optional<std::int64_t> epochs{};
  std::optional<std::int64_t> batch_size{};
  std::optional<double> learning_rate{};
  std::optional<double> weight_decay{};
  std::optional<double> validation{};
  /// By default a GPU, if there is one and the data are large enough to repay the second that it takes to
  /// start.
  std::optional<at::Device> device{};
  std::uint64_t seed = 0;
  bool fused = true;
  Precision precision = Precision::float32;
  std::optional<Schedule> schedule{};
  /// Each passes `fit` the whole table, and encodes only the rows that it trains on. All get the model.
  const Ranks* ranks = &Ranks::alone();

  /// `defaults`, with what was chosen here.
  [[nodiscard]] TrainOptions over(TrainOptions defaults) const;
};

/// For a table in time order. docs/forecasting.md has the rules.
struct ForecastOptions {
  std::int64_t lags = 24;           ///< How many steps a forecast looks back,
  std::int64_t horizon = 1;         ///< and how many ahead.
  std::vector<std::string> time{};  ///< The columns that give a row's time. By default they are detected.
};

struct FitOptions {
  /// Columns go by name, or by position from 1.
  std::vector<std::string> targets{};
  /// By default all the other columns, except identifiers, row numbers and `ignore`.
  std::vector<std::string> features{};
  std::vector<std::string> ignore{};
  /// For naive Bayes: features whose words count, and numeric ones that are counts of the same kind of thing.
  std::vector<std::string> text{};
  std::vector<std::string> counts{};

  /// The model's own options, such as {{"components", 3}, {"hidden", {32, 32}}}.
  Json model = Json::object();
  TrainChoices training{};
  Callbacks callbacks{};

  /// If set, a checkpoint is written there every `callbacks.checkpoint_seconds` and when training stops.
  std::filesystem::path checkpoint{};
  bool resume = false;  ///< Continues from `checkpoint`.

  /// Kept in the model file for the caller, as the tool keeps how it read the table.
  Json notes = Json::object();
  std::optional<ForecastOptions> forecast{};
  /// For logistic regression by NUTS: if set, `write_draws` puts the coefficients' draws there.
  std::filesystem::path draws{};

  /// Rows that share this column's cell belong together, and are held out together. It may be among `ignore`.
  /// By default `fit` looks for such a column itself.
  std::optional<std::string> group{};
  /// The ranges of the targets of those names. They replace the bounds and caps that `fit` would infer.
  std::map<std::string, Bounds> bounds{};
};

struct Diverged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct EvaluateOptions {
  std::optional<std::int64_t> samples{};  ///< Importance samples for each image.
  std::uint64_t seed = 0;
  bool pit = false;  ///< For `score_rows`.
};

/// From one row's features, as an export takes them, to its quantiles: [targets, levels], until the next
/// call.
using RowQuantiles = std::function<std::span<const double>(std::span<const double> features)>;

/// For numeric targets.
struct PredictOptions {
  std::vector<double> quantiles{0.05, 0.5, 0.95};
  std::int64_t modes = 1;
  bool brief = false;  ///< Gives only the quantiles, or for classes only their probabilities.
};

}  // namespace credence
