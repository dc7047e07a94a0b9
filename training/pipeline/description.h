#pragma once
// All that a model knows apart from its tensors. This header is the schema of a model file's description: a
// member's name is its key in the JSON, unless docs/file-formats.md says otherwise. NaN marks a figure that
// does not apply.

#include <map>

#include <nlohmann/json.hpp>

#include "credence/datasets/encoding/feature.h"
#include "credence/datasets/encoding/labels.h"
#include "credence/datasets/encoding/row_roles.h"
#include "credence/datasets/encoding/target.h"
#include "credence/datasets/schema.h"
#include "credence/datasets/time/forecast.h"
#include "credence/training/train_options.h"

namespace credence {

/// JSON that keeps its keys in the order of writing.
using Json = nlohmann::ordered_json;

/// The name of an enum's value, as files and the command line spell it.
template <class Enum>
const char* name_of(Enum value) {
  return option_names(value).at(static_cast<std::size_t>(value));
}

/// The version of the model files that this release writes. It reads all earlier ones.
inline constexpr int kFormatVersion = 3;

/// A column that `fit` left out unasked.
struct SkippedColumn {
  std::string name, reason;
};

/// The size of the novelty score, which is fitted to so many rows. Naive Bayes needs none.
struct NoveltyShape {
  std::int64_t rows = 0;
};

/// How a model finds and draws the cells that it has not learned to answer for.
struct UnknownCells {
  std::int64_t rows = 0;      ///< The rows that it was trained on.
  bool checks_values = true;  ///< False takes every number and date as it is, as a forecast must.
};

/// The copies and groups that `fit` found among the rows.
struct FoldSummary {
  std::int64_t copies = 0;           ///< The repeated rows that it kept.
  std::int64_t copies_left_out = 0;  ///< The repeated rows that it dropped.
  std::int64_t groups = 0;           ///< It is 0 if the rows do not come in groups.
  std::optional<std::string> key{};  ///< The column that names the groups, unless their features do.
  /// The feature by which the model tells a known group from a new one.
  std::optional<std::string> recognized_by{};
};

/// How a run ended: its `Outcome`, in the same order, or one more. It is `unimproved` if its first weights
/// were its best.
enum class Ending : std::uint8_t { converged, completed, interrupted, diverged, unimproved };
constexpr auto option_names(Ending /*kind*/) {
  return std::array{"converged", "completed", "interrupted", "diverged", "unimproved"};
}

/// The data and the options of a run, which its checkpoints and all its ranks must share, and how it ended.
struct TrainingRecord {
  std::string data_fingerprint{};  ///< A hash of the features' and targets' cells.
  std::int64_t rows = 0, validation_rows = 0, rows_without_target = 0;
  std::uint64_t seed = 0;
  std::int64_t batch_size = 0;
  double learning_rate = 0;
  Schedule schedule = Schedule::plateau;
  double weight_decay = 0;
  std::string group{};                          ///< The column that the user named as the group, if any.
  std::map<std::string, std::string> bounds{};  ///< The user's bounds of each target, as "low:high".
  std::optional<Ending> outcome{};              ///< A checkpoint has none, nor the next two.
  double epochs = NAN, best_epoch = NAN;
};

/// Up to 200 checks of the loss, in nats a row on the model's unit scale.
struct LearningCurve {
  std::vector<double> epoch, training_loss, validation_loss;
};

/// How much wider than a model's own the answers are, for one kind of row.
struct Width {
  /// The independent rows or groups that the answer was learned from. The fewer they are, the wider it is
  /// made. It is 0 if the model allows for that itself.
  double evidence = 0;
  double log_scale = 0;  ///< The log of a further factor on the spread, which the held-out rows asked for.
};

/// How a model's error grows, h days outside its training period, with one entry for each target or logit.
/// In the model's units, the error's mean is `slope` h, plus `offset` after the period. Its variance is
/// `constant` + `linear` |h| + `quadratic` h^2.
struct Drift {
  std::vector<double> offset, slope, constant, linear, quadratic;
};

/// The uncertainty that is added to a trained model's answers.
struct CalibrationSettings {
  Width usual{}, new_group{};
  std::vector<Drift> drift{};  ///< One for each feature that is a time, or none.
  /// For a forecast: the logs of further factors on the spread at step 1, steps 2 and 3, steps 4 to 7, and so
  /// on. The last one serves all later steps.
  std::vector<double> by_step{};
  /// For a forecast: the share of the answer that rests on the simple forecasts alone.
  double anchor_weight = 0;
};

/// How far one model's log likelihood is ahead of another's, in nats a row, and the standard error of that.
struct Gain {
  double nats = 0, se = 0;
};

/// How the calibrated model fared on the rows that it did not train on.
struct HeldOutScores {
  /// The shares of those rows that lie in their 90% intervals: of known groups or none, and of new groups.
  double coverage_90 = NAN, coverage_90_of_new_groups = NAN;
  std::int64_t rows = 0;
  Gain over_baseline{};  ///< The baseline ignores the features.
};

/// The errors of some forecasts, as docs/forecasting.md defines them. Lower is better.
struct ForecastErrors {
  double mase = 0;  ///< The mean absolute scaled error of the median.
  double wql = 0;   ///< The weighted quantile loss over the levels 0.1 to 0.9.
};

/// How forecasts of every step fared from rolling origins, beside repeating the last value or the last
/// season.
struct ForecastScores {
  std::int64_t origins = 0;
  ForecastErrors model{}, last_value{}, last_season{};
  double coverage_80 = 0;  ///< The share of the values that lie in their 80% intervals, ends included.
};

/// The networks of one recipe in the ensemble of `auto`.
struct ChosenRecipe {
  std::string name;
  Json recipe;  ///< The options of each network.
  std::int64_t members = 0;
  double weight = 0;     ///< Their joint share of the ensemble.
  double log_scale = 0;  ///< The log of a factor on their spread, or of their temperature.
};

/// A recipe that `auto` tried, and how far it was behind the best one.
struct TriedRecipe {
  std::string name;
  Gain behind{};
};

/// What the held-out rows said of the choice that `auto` made.
struct SearchRecord {
  std::int64_t folds = 0, rows = 0;
  std::vector<TriedRecipe> recipes{};  ///< The best comes first.
  std::int64_t runs = 0, steps = 0;
  Gain over_baseline{}, over_best_recipe{};
  double coverage_90 = NAN;
};

/// A regression's coefficient: the change of the linear predictor for one unit of the data.
struct Coefficient {
  std::string name;
  std::optional<std::string> reference{};  ///< For a category's level: the level that it is compared with.
  std::optional<std::string> of_class{};   ///< With over two classes: the class whose logit it changes.
  double mean = 0, std = 0, lower_95 = 0, upper_95 = 0;
  double r_hat = NAN, ess_bulk = NAN, ess_tail = NAN;  ///< These apply if the posterior was sampled.
};

/// Some draws of one coefficient.
struct Trace {
  std::string name;
  std::vector<double> draws;                ///< Their numbers within a chain, from 1.
  std::vector<std::vector<double>> chains;  ///< Their values, [chains, draws].
};

/// How far a posterior can be trusted.
struct PosteriorChecks {
  double r_hat = NAN, ess = NAN;  ///< For draws: the worst R-hat, and the least effective sample size.
  std::int64_t divergences = 0;
  std::vector<Trace> traces{};  ///< For draws: those of the coefficients that mix worst.
  double pareto_k = NAN;        ///< For a normal approximation: over 0.7 it is poor.
  std::vector<std::string> warnings{};
};

/// The size of what a logistic regression keeps for updates: so many of its inputs are standardized numbers.
struct MemoryShape {
  std::int64_t standardized = 0;
};

/// What a formula's terms have learned of the training rows.
struct DesignStatistics {
  /// For each predictor: nothing, a centre and a scale, or a spline's knots and the map to its curves.
  std::vector<std::vector<double>> of_predictors{};
  /// For each varying term: the numbers of its groups' combinations of levels, in rising order.
  std::vector<std::vector<double>> groups{};
};

/// A model, its columns and how it was trained. `fit` and `load` both build the model from it.
struct Description {
  int format_version = kFormatVersion;
  std::string credence_version{};
  std::string model{};            ///< The name of its `Family`.
  Json options = Json::object();  ///< The model's own options, as in `FitOptions::model`.

  Schema schema{};  ///< How the training table was read.
  std::vector<Feature> features{};
  /// A model predicts these numbers, or else `labels`, or with neither it has `parts` or generates images.
  std::vector<Target> targets{};
  std::optional<Labels> labels{};
  std::optional<ImageShape> image{};
  std::optional<Forecast> forecast{};
  /// For a table with no target, whose d columns are the `features`: the models of each column given those
  /// before it, and then of each but the last given all the others.
  std::vector<Description> parts{};
  RowRoles row_roles{};
  std::vector<SkippedColumn> skipped{};
  std::vector<std::string> warnings{};     ///< What looked wrong in the data.
  std::vector<std::string> label_notes{};  ///< Which spellings were read as one label, or as missing.
  Json notes = Json::object();             ///< The caller's, from `FitOptions::notes`.

  std::optional<NoveltyShape> novelty{};
  std::optional<UnknownCells> unknowns{};
  std::optional<FoldSummary> folds{};
  TrainingRecord training{};
  std::optional<LearningCurve> curve{};
  std::optional<CalibrationSettings> calibration{};
  std::optional<HeldOutScores> held_out{};
  std::optional<ForecastScores>
      backtest{};  ///< For a forecast of numbers: on the latest steps, which it held out.

  /// For `auto`: its networks, the weight of a wide component for surprises, and how it chose.
  std::vector<ChosenRecipe> ensemble{};
  double tail = NAN;
  std::optional<SearchRecord> search{};

  /// For `logistic`, where the intercept is each class's last coefficient, and for `regression`.
  std::vector<Coefficient> coefficients{};
  std::optional<PosteriorChecks> diagnostics{};
  std::optional<bool> prior_from_evidence{};
  std::optional<MemoryShape> memory{};
  std::optional<DesignStatistics> design{};

  /// For `style-vae`: what it learned, and whether it was told the characters' radicals and strokes.
  std::vector<std::string> characters{}, styles{};
  std::optional<bool> knows_radicals{};

  /// The number of classes, or else of numeric targets.
  [[nodiscard]] std::int64_t outcomes() const {
    return labels ? std::ssize(labels->levels) : std::ssize(targets);
  }
  /// Returns `labels`. Throws `std::invalid_argument` if there are none, as in a damaged file.
  [[nodiscard]] const Labels& classes() const;
  /// Returns `image`, and throws likewise.
  [[nodiscard]] const ImageShape& image_shape() const;
  /// Returns `forecast`, and throws likewise.
  [[nodiscard]] const Forecast& forecasting() const;
  /// Whether it forecasts numbers relative to each series' level and scale.
  [[nodiscard]] bool has_frame() const { return forecast && forecast->is_relative() && !labels; }
};

/// These let `Json(description)` and `json.get<Description>()` convert. Reading throws `Json::exception` or
/// `std::invalid_argument` if the description is damaged.
void to_json(Json& json, const Description& description);
void from_json(const Json& json, Description& description);

}  // namespace credence
