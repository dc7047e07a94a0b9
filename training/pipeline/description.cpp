// The description's form in a model file. docs/file-formats.md lists the keys.

#include "credence/training/pipeline/description.h"

#include "credence/training/pipeline/files/archive.h"

namespace credence {
namespace {

void require_sound(bool holds, std::string_view what, std::string_view name = "") {
  if (!holds) throw std::invalid_argument(fmt::format("the description of {}{} is damaged", what, name));
}

/// A target, as the file lists it: of numbers or of classes.
struct AnyTarget {
  std::string kind;
  Target numbers{};
  Labels classes{};
};

}  // namespace

// `Archive` finds these by the types of their arguments, so they must be in this namespace.

void fields(Archive& archive, Grid& x) { CREDENCE_FIELDS(x.origin, x.step); }
void fields(Archive& archive, Warp& x) { CREDENCE_FIELDS(x.origin, x.unit, x.low, x.high); }
void fields(Archive& archive, Embedding& x) {
  CREDENCE_FIELDS(x.width, x.indicators, x.is_group, x.keys, x.values);
}
void fields(Archive& archive, TextScore& x) { CREDENCE_FIELDS(x.terms, x.effects, x.center, x.is_averaged); }
void fields(Archive& archive, RateTarget& x) {
  CREDENCE_FIELDS(x.is_count, x.unit);
  require_sound(x.unit > 0, "a rate");
}
void fields(Archive& archive, RowRoles& x) {
  CREDENCE_FIELDS(x.weight, x.exposure, x.event);
  if (x.weight) CREDENCE_FIELDS(x.weight_unit);
  if (x.exposure) CREDENCE_FIELDS(x.usual_exposure);
  require_sound(x.weight_unit > 0 && x.usual_exposure > 0, "the rows' roles");
}
void fields(Archive& archive, Timeline& x) {
  CREDENCE_FIELDS(x.columns, x.format, x.unit, x.step, x.open_days, x.day_of_month);
}
void fields(Archive& archive, Covariate& x) {
  CREDENCE_FIELDS(x.name, x.is_known, x.is_static, x.trends, x.is_positive);
}
void fields(Archive& archive, PathCopula& x) { CREDENCE_FIELDS(x.on_previous, x.on_mean); }
void fields(Archive& archive, ForecastErrors& x) { CREDENCE_FIELDS(x.mase, x.wql); }
void fields(Archive& archive, ForecastScores& x) {
  CREDENCE_FIELDS(x.origins, x.model, x.last_value, x.last_season, x.coverage_80);
}
void fields(Archive& archive, TypicalValues& x) {
  CREDENCE_FIELDS(x.level, x.spread, x.change, x.relative_change, x.grid, x.is_amount, x.least_scale,
                  x.greatest_scale);
}
void fields(Archive& archive, SkippedColumn& x) { CREDENCE_FIELDS(x.name, x.reason); }
void fields(Archive& archive, NoveltyShape& x) { CREDENCE_SPARSE_FIELDS(x.rows); }
void fields(Archive& archive, DesignStatistics& x) { CREDENCE_FIELDS(x.of_predictors, x.groups); }
void fields(Archive& archive, MemoryShape& x) { CREDENCE_FIELDS(x.standardized); }
void fields(Archive& archive, Width& x) { CREDENCE_FIELDS(x.evidence, x.log_scale); }
void fields(Archive& archive, Drift& x) {
  CREDENCE_FIELDS(x.offset, x.slope, x.constant, x.linear, x.quadratic);
}
void fields(Archive& archive, CalibrationSettings& x) {
  CREDENCE_FIELDS(x.usual, x.new_group, x.drift);
  if (archive.reads || !x.by_step.empty()) CREDENCE_FIELDS(x.by_step, x.anchor_weight);
  require_sound(x.anchor_weight >= 0 && x.anchor_weight < 1, "the calibration");
}
void fields(Archive& archive, Gain& x) { CREDENCE_FIELDS(x.nats, x.se); }
void fields(Archive& archive, TriedRecipe& x) { CREDENCE_FIELDS(x.name, x.behind); }

void fields(Archive& archive, Trace& x) {
  CREDENCE_FIELDS(x.name, x.draws, x.chains);
  for (const auto& chain : x.chains) require_sound(chain.size() == x.draws.size(), "a trace");
}

/// Its keys stand beside the others of its column, and neither has a default.
void fields(Archive& archive, Standardization& x) {
  if (archive.reads) x = {NAN, NAN};
  CREDENCE_FIELDS(x.center, x.scale);
  require_sound(std::isfinite(x.center) && std::isfinite(x.scale), "a column's scale");
}

void fields(Archive& archive, ImageShape& x) {
  CREDENCE_FIELDS(x.channels, x.height, x.width);
  require_sound(std::min({x.channels, x.height, x.width}) >= 1 &&
                    std::max({x.channels, x.height, x.width}) <= 1'000'000,
                "the images");
}

void fields(Archive& archive, Feature& x) {
  std::string kind = x.dates            ? "date"
                     : x.is_category()  ? "category"
                     : x.is_text()      ? "text"
                     : x.is_multinomial ? "count"
                                        : "number";
  CREDENCE_FIELDS(x.name, kind, x.likelihood);
  x.kind = kind == "category" || kind == "text" ? ColumnKind::category : ColumnKind::number;
  x.is_multinomial = kind == "count" || kind == "text";
  if (x.kind == ColumnKind::category) CREDENCE_FIELDS(x.levels);
  if (kind == "date") CREDENCE_FIELDS((x.dates ? *x.dates : x.dates.emplace()).order);
  if (x.likelihood || x.is_multinomial) return;
  if (x.kind == ColumnKind::number) fields(archive, x.standardization);
  if (x.dates || archive.reads || !x.periods.empty()) CREDENCE_FIELDS(x.periods);
  CREDENCE_FIELDS(x.flags_missing);
  CREDENCE_SPARSE_FIELDS(x.counts_time, x.missing_cells, x.rare_cells, x.embedding, x.text_score);
  if (const auto& own = x.embedding) {
    const std::int64_t rows = 1 + std::ssize(x.levels) + std::ssize(own->keys),
                       size = std::ssize(own->values);
    require_sound(own->width >= 1 && own->width <= size && size == rows * own->width &&
                      own->indicators <= x.levels.size() &&
                      (x.kind == ColumnKind::number) != own->keys.empty(),
                  "the feature ", x.name);
  }
}

void fields(Archive& archive, Target& x) {
  constexpr std::size_t kMostPoints = 100;
  CREDENCE_FIELDS(x.name, x.ties.grid, x.ties.lower_cap, x.ties.upper_cap, x.warp, x.rate);
  fields(archive, x.standardization);
  archive.field("lower_bound", x.bounds.lower);
  archive.field("upper_bound", x.bounds.upper);
  archive.field("lower_moment_limit", x.moment_limits.lower);
  archive.field("upper_moment_limit", x.moment_limits.upper);
  // Format 1 has this flag in place of a lower bound.
  bool never_negative = x.bounds.lower.value_or(-1) >= 0;
  CREDENCE_SPARSE_FIELDS(never_negative, x.confined_below, x.confined_above);
  if (never_negative) x.bounds.lower = x.bounds.lower.value_or(0);
  MomentCorrection& own = x.correction;
  archive.object("reshaping", !own.from.empty(), [&](Archive inner) {
    inner.field("from", own.from);
    inner.field("to", own.to);
  });
  archive.object("moments", own.mean_shift != 0 || own.mean_factor != 1 || own.std_factor != 1,
                 [&](Archive inner) {
                   inner.members("mean_shift,mean_factor,std_factor", false, own.mean_shift, own.mean_factor,
                                 own.std_factor);
                 });
  require_sound(x.standardization.scale > 0 && own.from.size() == own.to.size() &&
                    own.from.size() <= kMostPoints && x.least() <= x.greatest(),
                "the target ", x.name);
}

namespace {

void fields(Archive& archive, AnyTarget& x) {
  CREDENCE_FIELDS(x.kind);
  if (x.kind == "number") return fields(archive, x.numbers);
  bool numeric = x.classes.read_as == ColumnKind::number;
  CREDENCE_FIELDS(x.classes.name, x.classes.levels);
  CREDENCE_SPARSE_FIELDS(numeric, x.classes.first_is_positive);
  require_sound(!x.classes.levels.empty(), "the target ", x.classes.name);
  x.classes.read_as = numeric ? ColumnKind::number : ColumnKind::category;
}

}  // namespace

void fields(Archive& archive, ColumnRequest& x) { CREDENCE_FIELDS(x.name, x.kind); }

void fields(Archive& archive, ColumnSchema& x) {
  ColumnFormat& own = x.format;
  CREDENCE_FIELDS(x.name, x.kind);
  if (archive.reads || own.notation != Notation::plain) CREDENCE_FIELDS(own.notation);
  CREDENCE_SPARSE_FIELDS(own.mark, own.groups_thousands, own.unit, own.date_order, own.no_dates,
                         own.exact_labels, own.not_missing);
  archive.object("zone", !own.zone.name.empty(), [&](Archive inner) {
    inner.members("name,offsets,changes", /*sparse=*/true, own.zone.name, own.zone.offsets, own.zone.changes);
  });
  const auto& [name, offsets, changes] = own.zone;
  require_sound(
      changes.size() + (offsets.empty() ? 0 : 1) == offsets.size() &&
          std::ranges::all_of(offsets, [](double offset) { return std::abs(offset) < kSecondsPerDay; }) &&
          std::ranges::all_of(own.no_dates, [](double day) { return std::isfinite(day); }),
      "the column ", x.name);
}

void fields(Archive& archive, Schema& x) { CREDENCE_FIELDS(x.header, x.width, x.missing, x.columns); }

namespace {

/// Formats 1 and 2 have no schema. Their columns show most of it, and the tool kept the rest in their notes.
Schema implied_schema(const Description& model) {
  const Json notes =
      model.notes.is_object() && model.notes.contains("columns") && model.notes.contains("header")
          ? model.notes
          : Json::object();
  Schema schema{notes.value("header", true), notes.value("columns", std::int64_t{0}),
                notes.value("missing", std::vector<std::string>{})};
  for (const ColumnRequest& own : model.forecast ? model.forecast->columns : requests_for(model.features)) {
    schema.columns.push_back(
        {own.name,
         own.kind,
         {.notation = own.dates ? Notation::date : Notation::plain, .date_order = own.date_order}});
  }
  if (model.forecast) return schema;
  for (const Target& target : model.targets) schema.columns.push_back({target.name});
  if (model.labels) schema.columns.push_back({model.labels->name, model.labels->read_as});
  return schema;
}

}  // namespace

void fields(Archive& archive, Forecast& x) {
  CREDENCE_FIELDS(x.lags, x.horizon, x.targets, x.cycles, x.columns, x.window, x.values, x.season,
                  x.long_season, x.series, x.covariates, x.typical, x.paths);
  archive.field("time", x.timeline);
  x.validate();
}

void fields(Archive& archive, UnknownCells& x) {
  CREDENCE_FIELDS(x.rows);
  archive.field("doubts_values", x.checks_values);
}

void fields(Archive& archive, FoldSummary& x) {
  CREDENCE_FIELDS(x.copies, x.copies_left_out);
  CREDENCE_SPARSE_FIELDS(x.groups, x.key, x.recognized_by);
}

void fields(Archive& archive, TrainingRecord& x) {
  CREDENCE_FIELDS(x.data_fingerprint, x.rows, x.validation_rows, x.seed, x.batch_size, x.learning_rate,
                  x.schedule, x.weight_decay, x.group, x.bounds, x.rows_without_target);
  CREDENCE_SPARSE_FIELDS(x.outcome, x.epochs, x.best_epoch);
}

void fields(Archive& archive, LearningCurve& x) {
  CREDENCE_SPARSE_FIELDS(x.epoch, x.training_loss, x.validation_loss);
  require_sound(x.training_loss.size() == x.epoch.size() &&
                    (x.validation_loss.empty() || x.validation_loss.size() == x.epoch.size()),
                "the curve");
}

void fields(Archive& archive, HeldOutScores& x) {
  CREDENCE_SPARSE_FIELDS(x.coverage_90, x.coverage_90_of_new_groups, x.rows, x.over_baseline);
}

void fields(Archive& archive, ChosenRecipe& x) {
  CREDENCE_FIELDS(x.recipe, x.members, x.weight, x.log_scale);
  archive.object("recipe", true, [&](Archive inner) { inner.field("name", x.name); });
}

void fields(Archive& archive, SearchRecord& x) {
  CREDENCE_SPARSE_FIELDS(x.folds, x.rows, x.recipes, x.runs, x.steps, x.over_baseline, x.over_best_recipe,
                         x.coverage_90);
}

void fields(Archive& archive, Coefficient& x) {
  CREDENCE_FIELDS(x.name, x.reference, x.mean, x.std, x.lower_95, x.upper_95);
  CREDENCE_SPARSE_FIELDS(x.r_hat, x.ess_bulk, x.ess_tail);
  archive.field("class", x.of_class);
}

void fields(Archive& archive, PosteriorChecks& x) {
  CREDENCE_SPARSE_FIELDS(x.r_hat, x.ess, x.pareto_k, x.traces);
  if (!std::isnan(x.r_hat)) CREDENCE_FIELDS(x.divergences);
  CREDENCE_FIELDS(x.warnings);
}

void fields(Archive& archive, Description& x) {
  std::vector<AnyTarget> targets;
  if (x.labels) targets.push_back({"category", {}, *x.labels});
  for (Target& target : std::exchange(x.targets, {})) targets.push_back({"number", std::move(target)});
  CREDENCE_FIELDS(x.format_version, x.credence_version, x.model, x.options, x.image, x.schema, x.features,
                  targets, x.forecast, x.skipped, x.warnings, x.notes, x.training);
  CREDENCE_SPARSE_FIELDS(x.parts, x.row_roles, x.label_notes, x.novelty, x.unknowns, x.folds, x.curve,
                         x.calibration, x.held_out, x.backtest, x.ensemble, x.tail, x.search, x.memory,
                         x.prior_from_evidence, x.coefficients, x.diagnostics, x.characters, x.styles,
                         x.knows_radicals, x.design);
  for (AnyTarget& target : targets) {
    if (target.kind == "number") x.targets.push_back(std::move(target.numbers));
    if (target.kind != "number") x.labels = std::move(target.classes);
  }
  require_sound(!x.labels || targets.size() == 1, "the targets");
  require_sound(!x.forecast || (x.forecast->targets.size() == targets.size() && !x.features.empty()),
                "the forecast");
  for (std::size_t terms = 0; const Feature& feature : x.features) {
    if (!feature.text_score || !feature.text_score->terms.empty())
      terms = feature.text_score ? feature.text_score->terms.size() : 0;
    require_sound(!feature.text_score || (terms > 0 && feature.text_score->effects.size() == terms),
                  "the text ", feature.name);
  }
  const bool has_rate =
      std::ranges::any_of(x.targets, [](const Target& target) { return target.rate.has_value(); });
  require_sound((x.targets.size() == 1 && !x.forecast) || !(has_rate || x.row_roles.event), "the targets");
  require_sound(has_rate || x.design || !x.row_roles.exposure, "the exposure");
  if (!archive.json.contains("schema")) x.schema = implied_schema(x);
}

const Labels& Description::classes() const {
  if (!labels) throw std::invalid_argument("its description has no classes");
  return *labels;
}

const ImageShape& Description::image_shape() const {
  if (!image) throw std::invalid_argument("its description has no images");
  return *image;
}

const Forecast& Description::forecasting() const {
  if (!forecast) throw std::invalid_argument("this model does not forecast; train one with --horizon");
  return *forecast;
}

void to_json(Json& json, const Description& description) {
  Description copy = description;
  Archive archive{json, /*reads=*/false};
  fields(archive, copy);
}

void from_json(const Json& json, Description& description) {
  Json copy = json;
  Archive archive{copy, /*reads=*/true};
  fields(archive, description = {});
}

}  // namespace credence
