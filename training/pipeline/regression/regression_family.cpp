// From a formula and a table to the description of a regression.

#include <ranges>

#include "credence/training/pipeline/families/network_families.h"
#include "credence/training/pipeline/regression/regression_task.h"
#include "credence/training/pipeline/roles/roles.h"

namespace credence {
namespace {

void refuse_unless(bool holds, const std::string& why) {
  if (!holds) throw std::invalid_argument(why);
}

FitOptions name_formula_columns(FitOptions options) {
  const auto choices = options_from_json<RegressionChoices>(options.model);
  refuse_unless(!choices.formula.empty(),
                "regression needs a formula, as in --formula \"y ~ x + (1 | group)\"");
  const Formula formula(choices.formula);
  const auto is_only = [](const std::vector<std::string>& given, const std::string& name) {
    return given.empty() || (given.size() == 1 && fold(given[0]) == fold(name));
  };
  refuse_unless(is_only(options.targets, formula.target),
                "the formula names another target than --target does");
  refuse_unless(
      (options.features.empty() || formula.has_dot) && !options.group && !options.likelihood &&
          !options.forecast && options.bounds.empty() && options.text.empty(),
      "a regression's formula and family say all of that, so it takes no --features, --group, --likelihood, "
      "--bounds, --text or --horizon");
  const TrainChoices& training = options.training;
  refuse_unless(!training.epochs && !training.batch_size && !training.learning_rate &&
                    !training.weight_decay && !training.schedule && training.validation.value_or(0) == 0,
                "a regression is sampled on all its rows, so it takes --draws and --warmup, and not the "
                "options of a network's training");
  options.targets = {formula.target};
  const std::vector<std::string> features = formula.features();
  refuse_unless(!find_name(features, formula.target),
                fmt::format("'{}' is on both sides of the formula", formula.target));
  if (formula.trials) {
    refuse_unless(!options.exposure || fold(*options.exposure) == fold(*formula.trials),
                  "a binomial's trials are its exposure, so give only one");
    options.exposure = formula.trials;
  }
  if (!formula.has_dot) options.features = features;
  std::ranges::copy(formula.categories(), std::back_inserter(options.categorical));
  // A checkpoint would hold nothing that a chain could go on from.
  options.checkpoint.clear();
  options.resume = false;
  return options;
}

/// Every level is kept, since the formula asked for it. A column that only names groups has no indicators, so
/// a new level of it is no unknown cell: the model has its own answer for a new group.
Feature formula_feature(const Column& column, RowNumbers rows, const Formula& formula) {
  const bool is_category = std::ranges::any_of(
      formula.categories(), [&](const std::string& name) { return fold(name) == fold(column.name); });
  Feature feature = is_category ? Feature{column.name, ColumnKind::category} : Feature::of(column);
  if (!feature.is_category()) {
    feature = Feature::fit(column, rows);
    feature.periods.clear();
    return feature;
  }
  std::vector<bool> seen(column.levels.size());
  for (const double code : column.at(rows)) seen[static_cast<std::size_t>(code)] = true;
  for (std::size_t code = 0; code < seen.size(); ++code) {
    if (seen[code]) feature.levels.push_back(column.levels[code]);
  }
  const auto reads_it = [&](const Formula::Term& term) {
    return std::ranges::any_of(
        term, [&](std::size_t i) { return fold(formula.predictors[i].value.column) == fold(column.name); });
  };
  if (std::ranges::none_of(formula.fixed, reads_it) &&
      std::ranges::none_of(formula.varying, [&](const Formula::Varying& own) {
        return std::ranges::any_of(own.terms, reads_it);
      }))
    feature.embedding = {.width = 1, .values = Vector(1 + feature.levels.size()), .is_group = true};
  return feature;
}

Labels response_labels(const Column& column, RowNumbers rows, const RegressionChoices& choices) {
  Labels labels = Labels::fit(column, rows);
  const std::size_t count = labels.levels.size();
  refuse_unless(
      choices.family == Response::bernoulli ? count == 2 : count >= 2 && count <= 50,
      fmt::format("'{}' has {} different values, and the family {} needs {}", column.name, count,
                  name_of(choices.family), choices.family == Response::bernoulli ? "2" : "2 to 50"));
  if (choices.order.empty()) {
    const auto is_number = [](const std::string& level) {
      return level.find_first_not_of("0123456789.-") == std::string::npos;
    };
    refuse_unless(choices.family == Response::bernoulli || std::ranges::all_of(labels.levels, is_number),
                  fmt::format("the order of the classes of '{}' is not known. List them from the lowest, as "
                              "in --order {}; if they "
                              "have no order, use the model logistic",
                              column.name, fmt::join(labels.levels, ",")));
    return labels;
  }
  const LevelIndex index(labels.levels);
  std::vector<std::string> ordered;
  for (const auto part : choices.order | std::views::split(',')) {
    const std::string name(part.begin(), part.end());
    const std::int64_t found = index.find(name);
    refuse_unless(found >= 0 && !std::ranges::contains(ordered, labels.levels[found]),
                  fmt::format("--order names '{}' twice, or '{}' has no such class", name, column.name));
    ordered.push_back(labels.levels[found]);
  }
  refuse_unless(ordered.size() == count,
                fmt::format("--order must name all the classes: {}", fmt::join(labels.levels, ",")));
  return {labels.name, ordered, labels.read_as};
}

Target response_target(const Table& table, const Column& column, RowNumbers rows, Response family,
                       const RowRoles& roles) {
  refuse_unless(column.kind == ColumnKind::number,
                fmt::format("the target '{}' holds categories, but the family {} is for numbers", column.name,
                            name_of(family)));
  const Tensor y = tensor_of(column.at(rows));
  Tensor wrong = is_of_counts(family) ? is_count(y).logical_not() : has_log_link(family) ? y <= 0 : y.isinf();
  if (family == Response::binomial)
    wrong = wrong.logical_or(y > roles.exposures(table, rows).squeeze(1))
                .logical_or(is_count(roles.exposures(table, rows).squeeze(1)).logical_not());
  if (const Tensor values = y.masked_select(wrong); values.numel() > 0) {
    throw std::invalid_argument(fmt::format("the target '{}' has the value {}, but the family {} needs {}",
                                            column.name, values[0].item<double>(), name_of(family),
                                            family == Response::binomial
                                                ? "whole numbers from 0 to a whole number of trials"
                                            : is_of_counts(family) ? "whole numbers from 0"
                                                                   : "positive numbers"));
  }
  const auto spread = y.std().item<double>();
  refuse_unless(
      spread > 0 || is_of_counts(family),
      fmt::format("the target '{}' has the same value in every row: there is nothing to learn", column.name));
  return {.name = column.name,
          .standardization = {y.mean().item<double>(), spread > 0 ? spread : 1},
          .ties = {.grid = is_of_counts(family) ? std::optional(Grid{}) : std::nullopt},
          .bounds = {family >= Response::lognormal ? std::optional(0.0) : std::nullopt}};
}

void choose_family(RegressionChoices& choices, const Formula& formula, const Column& target, RowNumbers rows,
                   const RowRoles& roles) {
  Response& family = choices.family;
  if (formula.logs_target) {
    refuse_unless(family <= Response::normal || family == Response::lognormal,
                  "log(y) on the left is the family lognormal, and goes with no other");
    family = Response::lognormal;
  }
  if (formula.trials && family == Response::automatic) family = Response::binomial;
  if (family == Response::binomial && !roles.exposure && are_classes({&target})) family = Response::bernoulli;
  if (family == Response::automatic) family = choose_response(target, rows, roles);
  refuse_unless(family == Response::binomial ? roles.exposure.has_value() : !formula.trials,
                "the family binomial goes with a number of trials, as in y | trials(n) ~ x");
  refuse_unless(
      !roles.exposure || has_log_link(family) || family == Response::binomial,
      fmt::format("the family {} takes no exposure; poisson, negative-binomial, gamma and lognormal do",
                  name_of(family)));
  refuse_unless(!roles.event || !is_of_classes(family),
                "--event is for a target of numbers, such as a time to failure");
  refuse_unless(choices.order.empty() || is_of_classes(family), "--order is for the family ordinal");
}

std::vector<std::int64_t> describe_regression(Description& description, const Table& table, Roles roles) {
  auto choices = options_from_json<RegressionChoices>(description.options);
  choices.nuts.validate(1);
  const Formula formula(choices.formula, names_of(roles.features));
  refuse_unless(!formula.has_dot || !roles.features.empty(),
                "the table has no column for the formula's dot to stand for");
  roles.features.clear();
  for (const std::string& name : formula.features()) {
    if (!std::ranges::contains(roles.features, &table.resolve(name)))
      roles.features.push_back(&table.resolve(name));
  }
  description.warnings = roles.warnings;
  description.label_notes = roles.label_notes;
  if (formula.has_dot) description.skipped = roles.skipped;
  description.schema = Schema::of(table, roles.used());

  for (const Column* column : roles.used())
    refuse_unless(!complete_rows({column}, table.rows()).empty(),
                  fmt::format("the column '{}' is empty", column->name));
  const std::int64_t with_target = std::ssize(complete_rows(roles.targets, table.rows()));
  RowRoles& row_roles = description.row_roles;
  std::vector<std::int64_t> rows = row_roles.usable(table, complete_rows(roles.used(), table.rows()));
  description.training.rows_without_target = table.rows() - with_target;
  refuse_unless(
      rows.size() >= 2,
      fmt::format("{} has fewer than 2 rows with a value in every column of the formula", table.source));
  if (const std::int64_t unused = with_target - std::ssize(rows); unused > 0) {
    description.warnings.push_back(
        fmt::format("{} rows are left out, since a cell that the formula reads is blank, or their weight or "
                    "exposure is 0.",
                    unused));
  }
  row_roles.fit(table, rows);

  const Column& target = *roles.targets[0];
  choose_family(choices, formula, target, rows, row_roles);
  if (is_of_classes(choices.family)) {
    description.labels = response_labels(target, rows, choices);
  } else {
    description.targets = {response_target(table, target, rows, choices.family, row_roles)};
  }
  description.options = options_to_json(choices);
  if (choices.order.empty()) description.options.erase("order");
  for (const Column* column : roles.features)
    description.features.push_back(formula_feature(*column, rows, formula));
  description.design = Design::learn(formula_of(description), description.features,
                                     FeatureEncoder(description.features).read(table, rows));
  if (description.features.empty()) return rows;
  description.novelty = {std::ssize(rows)};
  // A formula says how to go on past the data, so a far value is taken as it is.
  description.unknowns = {std::ssize(rows), /*checks_values=*/false};
  return rows;
}

}  // namespace

Family regression_family() {
  return {.name = "regression",
          .summary = "Bayesian regression by a formula, with varying and smooth terms",
          .takes = Takes::either,
          .options = describe_options<RegressionChoices>(),
          .training = {},
          .complete = {},
          .build = make_regression_task,
          .has_draws = [](const Json&) { return true; },
          .name_columns = name_formula_columns,
          .describe = describe_regression};
}

}  // namespace credence
