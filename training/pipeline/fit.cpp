// From a table to a trained pipeline.

#include <bit>

#include <fmt/format.h>
#include <zlib.h>

#include "credence/models/kernels/random.h"
#include "credence/training/pipeline/families.h"
#include "credence/training/pipeline/files/checkpoint.h"
#include "credence/training/pipeline/files/model_file.h"
#include "credence/training/pipeline/forecasting/backtest.h"
#include "credence/training/pipeline/forecasting/examples.h"
#include "credence/training/pipeline/inputs/embeddings.h"
#include "credence/training/pipeline/pipeline.h"
#include "credence/training/pipeline/roles/likelihood.h"
#include "credence/training/pipeline/tasks/task.h"
#include "credence/training/pipeline/tasks/whole_table_task.h"

namespace credence {
namespace {

constexpr std::int64_t kRowsWorthAGpu = 100'000;

/// Tells whether a checkpoint was made from the same cells.
std::string fingerprint(const Table& table, const Roles& roles) {
  std::uint64_t hash =
      table.images ? crc32_z(0, table.images->pixels.data(), table.images->pixels.size()) : 0;
  for (const Column* column : roles.used()) {
    std::uint64_t sum = 0;
    column->scan([&, row = std::uint64_t{0}](std::span<const double> values) mutable {
      for (const double value : values)
        sum += kernels::derive(std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value), row++);
    });
    hash = kernels::derive(hash, sum);
  }
  return fmt::format("{:016x}", hash);
}

void check_roles(const Family& family, const FitOptions& options) {
  if (family.generates_images() && !options.targets.empty())
    throw std::invalid_argument("a model of images takes no target");
  if (options.targets.empty() && !family.generates_images() &&
      (family.takes != Takes::anything || options.forecast))
    throw std::invalid_argument("name the column to predict, with --target");
  if (!options.draws.empty() && !(family.has_draws && family.has_draws(options.model)))
    throw std::invalid_argument("only regression, and logistic with the inference nuts, have draws to write");
  if (family.takes_images() && options.forecast) throw std::invalid_argument("images cannot be forecast");
  if (options.group && (family.takes_images() || family.counts || options.forecast))
    throw std::invalid_argument(
        "--group says which rows to hold out together, so it is not for images, forecasts or naive-bayes");
  if (!family.counts && !options.counts.empty())
    throw std::invalid_argument("only naive-bayes reads columns of counts");
  if ((options.weight || options.exposure || options.event) && (family.takes_images() || options.forecast))
    throw std::invalid_argument("--weight, --exposure and --event are not for images or forecasts");
  if (options.targets.empty() &&
      (options.exposure || options.event || options.likelihood || !options.text.empty()))
    throw std::invalid_argument(
        "--exposure, --event, --likelihood and --text need a target; name it in --target");
}

/// The user's bounds, by the names of the targets.
std::map<std::string, Bounds> bounds_of(const Roles& roles, bool has_classes, const FitOptions& options) {
  const std::vector<std::string> names = names_of(roles.targets);
  std::map<std::string, Bounds> all;
  for (const auto& [name, bounds] : options.bounds) {
    const std::optional<std::size_t> position = find_name(names, name);
    if (!position || has_classes)
      throw std::invalid_argument(fmt::format("--bounds names '{}', which is no target of numbers", name));
    all[names[*position]] = bounds;
  }
  return all;
}

/// Fits the encodings of numeric targets. Where `moves_on`, the rows are in time, so that later targets may
/// lie far from these.
std::vector<Target> fit_targets(const Table& table, const Roles& roles, RowNumbers rows,
                                const std::map<std::string, Bounds>& bounds, bool moves_on,
                                const ForecastExamples* examples) {
  // So few rows need every one to tell the target's scale, on which the width of the answers rests.
  constexpr std::size_t kFewRows = 30;
  const std::vector<std::int64_t> with_held_out =
      rows.size() < kFewRows ? roles.row_roles().usable(table, complete_rows(roles.targets, table.rows()))
                             : std::vector<std::int64_t>{};
  if (!with_held_out.empty()) rows = with_held_out;
  const std::vector<double> censored = roles.event != nullptr
                                           ? number_column("", roles.row_roles().censored(table, rows)).values
                                           : std::vector<double>{};
  std::vector<Target> all;
  for (const Column* column : roles.targets) {
    const auto found = bounds.find(column->name);
    const std::optional<Bounds> chosen = found != bounds.end() ? std::optional(found->second) : std::nullopt;
    all.push_back(examples != nullptr ? examples->target(all.size(), chosen)
                                      : Target::fit(*column, rows, chosen, censored));
    if (moves_on) all.back().moment_limits = {};
  }
  return all;
}

/// Collects the classes of the held-out rows too. A model that counts may meet its second class later.
Labels fit_labels(const Roles& roles, const Family& family) {
  if (roles.targets.size() != 1)
    throw std::invalid_argument("this model predicts one column of classes: name just one target");
  Labels labels = Labels::fit(*roles.targets[0], complete_rows(roles.targets, roles.targets[0]->size()));
  if (labels.levels.size() < 2 && !family.counts)
    throw std::invalid_argument(fmt::format(
        "the target '{}' has just one class, and it takes at least two classes to learn", labels.name));
  return labels;
}

/// The features of a model that counts, which learns their levels as it goes.
std::vector<Feature> features_to_count(const Roles& roles) {
  std::vector<Feature> all(roles.features.size());
  std::ranges::transform(roles.features, all.begin(),
                         [](const Column* column) { return Feature::of(*column); });
  for (const Column* column : roles.counts) all.push_back({.name = column->name, .is_multinomial = true});
  for (const Column* column : roles.text)
    all.push_back({.name = column->name, .kind = ColumnKind::category, .is_multinomial = true});
  return all;
}

/// The columns whose words may be features: those that the user named, and any feature or column of names
/// that looks like text.
std::vector<const Column*> columns_of_text(const Table& table, const Roles& roles,
                                           const FitOptions& options) {
  std::vector<const Column*> all = roles.text;
  if (!options.finds_text) return all;
  const auto consider = [&](const Column& column) {
    const auto is_this = [&](const std::string& name) { return &table.resolve(name) == &column; };
    if (looks_like_text(column) && std::ranges::none_of(options.categorical, is_this)) all.push_back(&column);
  };
  for (const Column* column : roles.features) {
    if (column != roles.group) consider(*column);
  }
  for (const auto& [name, reason] : roles.skipped) {
    if (reason == kMostCellsDiffer) consider(table.resolve(name));
  }
  return all;
}

/// Says so if rows are left out that have a target.
void warn_of_unused_rows(std::int64_t count, Description& description) {
  if (count > 0)
    description.warnings.push_back(fmt::format(
        "{} rows are left out, since their weight or exposure is 0, or that or their event is blank.",
        count));
}

/// A forecast holds out its latest targets. Only a classifier that needs no held-out rows trains on those
/// too.
Split split_table(const Folds& folds, const TrainOptions& options, const ForecastExamples* examples,
                  bool has_classes) {
  if (examples == nullptr || (has_classes && options.validation == 0)) return folds.split(options);
  const std::vector<std::int64_t>& rows = folds.rows();
  const auto latest = examples->latest < 2 ? rows.end() : std::ranges::lower_bound(rows, examples->latest);
  return {{rows.begin(), latest}, {latest, rows.end()}};
}

TrainOptions training_options(const Family& family, const Folds& folds, const FitOptions& options) {
  const DataShape data{std::ssize(folds.rows()), folds.has_groups(), options.forecast.has_value()};
  TrainOptions training = options.training.over(family.training(data, options.model));
  training.weighted = options.weight.has_value();
  if (!training.device)
    training.device = parse_device(family.takes_images() || data.rows >= kRowsWorthAGpu ? "auto" : "cpu");
  return training;
}

/// Records how the run went. One whose best weights were its first did not converge: it learned nothing that
/// held.
void record_ending(const TrainSummary& summary, Description& description) {
  constexpr std::size_t kMostChecks = 200;
  const std::vector<Check>& history = summary.history;
  const bool kept_the_first = history.size() > 1 && !std::isnan(summary.best.validation_loss) &&
                              summary.best.step <= history.front().step;
  description.training.outcome = summary.outcome == Outcome::converged && kept_the_first
                                     ? Ending::unimproved
                                     : static_cast<Ending>(summary.outcome);
  description.training.epochs = summary.epochs;
  description.training.best_epoch = summary.best.epoch;
  if (history.size() <= 2 || !(history[0].learning_rate > 0)) return;
  LearningCurve& curve = description.curve.emplace();
  const auto brief = [](double value) { return std::round(value * 1e4) / 1e4; };
  const std::size_t step = 1 + history.size() / kMostChecks;
  for (std::size_t i = (history.size() - 1) % step; i < history.size(); i += step) {
    if (!std::isfinite(history[i].training_loss)) continue;
    curve.epoch.push_back(brief(history[i].epoch));
    curve.training_loss.push_back(brief(history[i].training_loss));
    if (!std::isnan(summary.best.validation_loss))
      curve.validation_loss.push_back(brief(history[i].validation_loss));
  }
}

/// A task that has been trained, with its description.
struct Trained {
  Description description;
  std::shared_ptr<Task> task;
  TrainSummary summary;

  [[nodiscard]] Fitted fitted() const { return {Pipeline(description, task), summary}; }
};

/// Builds the task of a description and trains it, with checkpoints if they are asked for.
Trained train_task(const Family& family, Description description, TrainingRun run) {
  const FitOptions& options = run.asked;
  const TrainOptions training = run.options;
  require_agreement(
      *training.ranks,
      Json(
          Description{.model = family.name, .options = description.options, .training = description.training})
          .dump(),
      "data or options");
  if (options.resume) run.resumed = read_checkpoint(options.checkpoint, description);
  const std::shared_ptr<Task> task = family.build(description, Rng(training.seed));
  if (!options.checkpoint.empty()) {
    run.callbacks.on_checkpoint = [&](const TrainState& state) {
      NamedTensors tensors = state.model;
      tensors.merge(task->saved());
      write_model_file(checkpoint_of_rank(options.checkpoint, training.ranks->rank()),
                       {Json(description), tensors, state.optimizer});
      if (options.callbacks.on_checkpoint) options.callbacks.on_checkpoint(state);
    };
  }
  const TrainSummary summary = task->fit(std::move(run), description);
  if (summary.outcome == Outcome::diverged) {
    throw Diverged(fmt::format("training diverged by step {}; try a learning rate below {}", summary.steps,
                               training.learning_rate));
  }
  record_ending(summary, description);
  return {std::move(description), task, summary};
}

/// Splits the rows, fits the encodings to the training rows, and trains.
Trained fit_columns(const Family& family, const Table& table, const Roles& roles, const FitOptions& options,
                    const ForecastExamples* examples = nullptr) {
  const std::optional<Forecast> forecast =
      examples != nullptr ? std::optional(examples->forecast) : std::nullopt;
  RowRoles row_roles = roles.row_roles();
  std::vector<std::int64_t> usable = complete_rows(roles.targets, table.rows());
  const std::int64_t with_target = std::ssize(usable), without_target = table.rows() - with_target;
  usable = row_roles.usable(table, std::move(usable));
  const std::int64_t unused = with_target - std::ssize(usable);
  if (usable.size() < 2)
    throw std::invalid_argument(
        fmt::format("{} has fewer than 2 rows with a value for the target", table.source));
  row_roles.fit(table, usable);
  const TargetKind kind = choose_likelihood(family, table, roles, options);
  const bool has_classes = kind == TargetKind::classes;
  const bool holds_out_at_random = !family.takes_images() && !family.counts && !forecast;
  const Responses responses(table, roles.features, roles.targets, has_classes, usable, roles.exposure);
  // Rows are copies only if they agree in all that the model reads.
  const std::vector<const Column*> used = roles.used(),
                                   outcomes(used.begin() + std::ssize(roles.features), used.end());
  const Folds folds = holds_out_at_random ? Folds(std::move(usable), roles.features, outcomes, roles.others,
                                                  roles.group, responses)
                                          : Folds(std::move(usable));
  const TrainOptions training = training_options(family, folds, options);
  const Split split = split_table(folds, training, examples, has_classes);
  const std::int64_t rows = std::ssize(split.training);
  const FittedFeatures features(family.counts ? std::vector<const Column*>{} : roles.features, folds,
                                split.training, responses,
                                fit_text_features(holds_out_at_random ? columns_of_text(table, roles, options)
                                                                      : std::vector<const Column*>{},
                                                  roles.text, roles.features, folds, responses));
  std::vector<const Column*> read = used;
  for (const Feature& feature : features.features()) {
    if (feature.text_score && !std::ranges::contains(read, feature.name, &Column::name))
      read.push_back(&table.resolve(feature.name));
  }
  const std::map<std::string, Bounds> bounds = bounds_of(roles, has_classes, options);

  Description description{
      .credence_version = CREDENCE_VERSION,
      .model = family.name,
      .options = options.model,
      .schema = examples != nullptr ? examples->schema : Schema::of(table, read),
      .features = family.counts ? features_to_count(roles) : features.features(),
      .forecast = forecast,
      .row_roles = row_roles,
      .skipped = roles.skipped,
      .warnings = roles.warnings,
      .label_notes = roles.label_notes,
      .notes = options.notes,
      .training = {fingerprint(table, roles), rows, std::ssize(split.validation), without_target,
                   training.seed, training.batch_size, training.learning_rate, training.schedule,
                   training.weight_decay, options.group.value_or("")}};
  for (const auto& [name, range] : bounds)
    description.training.bounds[name] =
        fmt::format("{}:{}", range.lower.value_or(-HUGE_VAL), range.upper.value_or(HUGE_VAL));
  warn_of_unused_rows(unused, description);
  std::erase_if(description.skipped, [&](const SkippedColumn& column) {
    return column.reason == kMostCellsDiffer &&
           std::ranges::contains(description.features, column.name, &Feature::name);
  });
  if (table.images) description.image = table.images->shape;
  if (has_classes) {
    description.labels = fit_labels(roles, family);
  } else if (kind != TargetKind::normal) {
    description.targets = {Target::fit_rate(*roles.targets.at(0), folds.rows(), kind == TargetKind::count)};
  } else if (!roles.targets.empty()) {
    description.targets = fit_targets(table, roles, split.training, bounds,
                                      std::ranges::any_of(description.features, &Feature::is_time), examples);
  }
  if (family.takes == Takes::labelled_images || !description.features.empty())
    description.novelty = {family.counts ? 0 : rows};
  if (!features.features().empty()) description.unknowns = {rows, /*checks_values=*/!forecast};
  if (holds_out_at_random) description.folds = folds.summary();
  family.complete(description, table);
  return train_task(family, std::move(description),
                    {table, split, features, responses, training, options.callbacks, options});
}

/// Trains a model that describes its own columns, on all the rows that it can use.
Fitted fit_as_described(const Family& family, const Table& given, const FitOptions& options) {
  std::optional<Table> relabelled;
  for (const std::string& name : options.categorical) {
    const Column& column = given.resolve(name);
    if (column.kind == ColumnKind::category) continue;
    (relabelled ? *relabelled : relabelled.emplace(given)).columns[&column - given.columns.data()] =
        as_labels(column);
  }
  const Table& table = relabelled ? *relabelled : given;
  const Roles roles = choose_roles(table, options);
  Description description{.credence_version = CREDENCE_VERSION,
                          .model = family.name,
                          .options = options.model,
                          .row_roles = roles.row_roles(),
                          .notes = options.notes};
  const Folds folds(family.describe(description, table, roles));
  const std::vector<std::int64_t>& rows = folds.rows();
  description.training.data_fingerprint = fingerprint(table, roles);
  description.training.rows = std::ssize(rows);
  description.training.seed = options.training.seed;
  const Responses responses(table, {}, roles.targets, description.labels.has_value(), rows, roles.exposure);
  const FittedFeatures none({}, folds, rows, responses);
  return train_task(
             family, std::move(description),
             {table, {rows, {}}, none, responses, options.training.over({}), options.callbacks, options})
      .fitted();
}

Fitted fit_forecast(const Family& family, const Table& table, const Roles& roles, const FitOptions& options,
                    const ForecastOptions& wanted) {
  if (options.text.size() + options.counts.size() > 0)
    throw std::invalid_argument("a forecast reads no text or counts");
  Trained trained = [&] {
    const ForecastExamples examples(table, roles, options, wanted);
    return fit_columns(family, examples.table, examples.lagged, options, &examples);
  }();
  Description& description = trained.description;
  if (!description.has_frame() || trained.summary.outcome == Outcome::interrupted) return trained.fitted();
  const Pipeline model = trained.fitted().pipeline;
  Forecast forecast = description.forecasting();
  const Lagger lagger(model.description().forecasting(), table);
  forecast.paths = fit_paths(model, lagger);
  description.forecast = forecast;
  if (description.training.validation_rows > 0)
    description.backtest = backtest(model, table, lagger, [&](const Panel::Series& series) {
      return lagger.cutoff(series, options.training.validation);
    });
  return trained.fitted();
}

}  // namespace

TrainOptions TrainChoices::over(TrainOptions defaults) const {
  if (epochs) defaults.epochs = epochs;
  if (validation) defaults.validation = validation;
  defaults.batch_size = batch_size.value_or(defaults.batch_size);
  defaults.learning_rate = learning_rate.value_or(defaults.learning_rate);
  defaults.weight_decay = weight_decay.value_or(defaults.weight_decay);
  defaults.device = device;
  defaults.seed = seed;
  defaults.fused = fused;
  defaults.precision = precision;
  defaults.schedule = schedule.value_or(defaults.schedule);
  defaults.ranks = ranks;
  return defaults;
}

Fitted fit(std::string_view model, const Table& table, const FitOptions& chosen) {
  const Family& family = find_family(model, table.images.has_value());
  FitOptions options = family.name_columns ? family.name_columns(chosen) : chosen;
  if (family.takes == Takes::labelled_images && options.targets.empty()) {
    if (table.find("label") == nullptr)
      throw std::invalid_argument(table.source + " has images but no labels");
    options.targets = {"label"};
  }
  check_roles(family, options);
  if (family.describe) return fit_as_described(family, table, options);
  const Roles roles = choose_roles(table, options);
  if (roles.targets.empty() && !table.images) return fit_whole_table(model, table, roles, options);
  return options.forecast ? fit_forecast(family, table, roles, options, *options.forecast)
                          : fit_columns(family, table, roles, options).fitted();
}

Fitted fit(std::string_view model, const Pipeline::Batches& next, const FitOptions& options) {
  if (!find_family(model, /*for_images=*/false).counts || options.forecast)
    throw std::invalid_argument(
        "only naive-bayes learns from batches, and not as a forecast: give fit the whole table");
  const std::optional<Table> first = next();
  if (!first) throw std::invalid_argument("there are no rows to learn from");
  const Fitted started = fit(model, *first, options);
  return {started.pipeline.update(next), started.summary};
}

}  // namespace credence
