#include "credence/apps/tool/describe.h"

#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence::apps {
namespace {

constexpr std::size_t kMostColumnsShown = 40;

/// A user's text, without the control characters that a terminal would obey.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string plain(const Json& value) {
  if (value.is_string()) return printable(value);
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  if (!value.is_array()) return value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(plain(item));
  return items.empty() ? "none" : fmt::format("{}", fmt::join(items, ","));
}

/// One line of a summary, after its heading.
template <class... Arguments>
std::string line_of(const char* heading, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  return fmt::format("{:<9}{}\n", heading,
                     printable(fmt::format(format, std::forward<Arguments>(arguments)...)));
}

std::string reading_of(const Feature& feature) {
  if (feature.text_score)
    return fmt::format("text, with an effect learned for each of {} words and pairs",
                       feature.text_score->terms.size());
  if (feature.is_multinomial)
    return feature.is_text() ? fmt::format("text of {} words", feature.levels.size()) : "count";
  std::string text = feature.dates           ? "date"
                     : feature.is_category() ? fmt::format("{} categories", feature.levels.size())
                                             : "number";
  if (feature.dates && feature.dates->order)
    text += fmt::format(", in the order {}", name_of(*feature.dates->order));
  if (feature.likelihood) return text + ", " + name_of(*feature.likelihood);
  for (const double period : feature.dates ? feature.periods : std::vector<double>{})
    text += period == 1 ? ", time of day" : period == 7 ? ", weekday" : period > 365 ? ", season" : "";
  if (feature.is_category() && feature.levels.empty())
    text = "labels, of which none is common enough to learn";
  if (!feature.is_category() && feature.standardization.scale == 0)
    text = feature.embedding ? "code" : "constant";
  if (feature.counts_time) text += ", a time";
  if (feature.embedding && feature.embedding->width > 1) text += ", with an effect learned for each";
  if (feature.flags_missing) text += feature.is_category() ? ", some rare or missing" : ", some missing";
  return text;
}

std::string reading_of(const Target& target) {
  if (target.rate)
    return target.rate->is_count ? "counts, Poisson or negative binomial" : "amounts, zero or positive";
  const bool is_whole = target.step() == 1 && target.is_on_grid(0);
  std::string text = is_whole ? "whole numbers" : "number";
  const auto [lower, upper] = target.bounds;
  if (lower && upper) text += fmt::format(", between {} and {}", *lower, *upper);
  if (lower && !upper) text += lower == 0 ? ", never negative" : fmt::format(", at least {}", *lower);
  if (upper && !lower) text += fmt::format(", at most {}", *upper);
  if (target.ties.grid && !is_whole) text += fmt::format(", on a grid of step {:.6g}", target.step());
  if (target.warp) text += ", long-tailed";
  if (target.ties.lower_cap) text += fmt::format(", capped below at {}", *target.ties.lower_cap);
  if (target.ties.upper_cap) text += fmt::format(", capped above at {}", *target.ties.upper_cap);
  return text;
}

/// Says what a column's numbers or times are measured in.
std::string measure_of(const ColumnFormat& format) {
  if (format.notation == Notation::time_of_day) return ", a time of day in hours";
  if (format.notation == Notation::duration) return ", a duration in seconds";
  if (format.notation == Notation::base_60) return ", with 40:30 as 40.5";
  if (!format.unit.empty()) return ", in " + format.unit;
  std::string text = format.zone.name.empty() ? "" : ", on the clock of " + format.zone.name;
  // Every column of dates has the first and the last possible day.
  for (const double day : format.no_dates | std::views::drop(2))
    text += fmt::format(", with {:.10} for none", date_text({day * kSecondsPerDay}));
  return text;
}

std::string nats_of(const Gain& gain) { return fmt::format("{:.3f} +- {:.3f}", gain.nats, gain.se); }

std::string describe_search(const Description& model, const SearchRecord& search) {
  std::vector<std::string> shares, close;
  std::int64_t networks = 0;
  for (const ChosenRecipe& chosen : model.ensemble) {
    shares.push_back(fmt::format("{:.0f}% {}", 100 * chosen.weight, chosen.name));
    networks += chosen.members;
  }
  for (const auto& [name, behind] : search.recipes) {
    if (&name != &search.recipes[0].name && behind.nats < 2 * behind.se) close.push_back(name);
  }
  return line_of("chose", "The ensemble is {}. It keeps {} of the {} models trained.",
                 fmt::join(shares, ", "), networks, search.runs) +
         line_of("best", "The best single model of {} is {} ({}).", search.recipes.size(),
                 search.recipes.at(0).name,
                 close.empty() ? "clearly ahead of the others"
                               : fmt::format("within noise of {}", fmt::join(close, ", "))) +
         line_of("gain",
                 "On {} held-out rows, the ensemble's log likelihood is {} nats a row above that of {},",
                 search.rows, nats_of(search.over_baseline),
                 model.features.empty() && !model.labels ? "one normal" : "a model without features") +
         line_of("", "and {} above that of the best single model.", nats_of(search.over_best_recipe));
}

/// Says what was held out, and so which rows the figures are true of.
std::string describe_folds(const Description& model, const FoldSummary& folds) {
  std::string text;
  if (folds.copies_left_out > 0)
    text = line_of("copies", "The table repeats its rows, so {} copies are left out.", folds.copies_left_out);
  if (!model.held_out) return text;
  if (folds.groups == 0) {
    text +=
        line_of("held out", "Rows were held out at random{}. The figures are true of new rows like these.",
                folds.copies > 0 ? ", each with its copies" : "");
  } else {
    text +=
        line_of("held out", "Some of the {} groups of {} were held out whole{}.", folds.groups,
                folds.key ? "'" + *folds.key + "'" : "rows with equal features",
                folds.recognized_by ? ", and some rows of the others" : "") +
        line_of("", "The figures are true of new groups{}.", folds.recognized_by ? " and of known ones" : "");
  }
  if (std::ranges::none_of(model.features, &Feature::is_time)) return text;
  return text +
         line_of("", "They hold within the training dates. Later dates get the drift that those show.");
}

std::string describe_coverage(const Description& model) {
  const HeldOutScores found =
      model.held_out.value_or(HeldOutScores{model.search ? model.search->coverage_90 : NAN});
  const bool has_new_groups = !std::isnan(found.coverage_90_of_new_groups);
  std::vector<std::string> parts;
  if (!std::isnan(found.coverage_90))
    parts.push_back(fmt::format("{:.1f}% of the held-out rows{}", 100 * found.coverage_90,
                                has_new_groups ? " of known groups" : ""));
  if (has_new_groups)
    parts.push_back(fmt::format("{:.1f}% of the rows of new groups", 100 * found.coverage_90_of_new_groups));
  return parts.empty() ? "" : line_of("coverage", "The 90% intervals hold {}.", fmt::join(parts, ", and "));
}

std::string reading_of(const Covariate& covariate, const Forecast& forecast) {
  return fmt::format("{}, {}", forecast.holds_categories(covariate.name) ? "categories" : "number",
                     covariate.is_static  ? "fixed for each series"
                     : covariate.is_known ? "known in advance"
                                          : "known up to the forecast's origin");
}

std::string describe_forecast(const Forecast& forecast) {
  const std::vector<std::string>& time = forecast.timeline.columns;
  const std::string step = fmt::format("a step is {}{}", forecast.timeline.step_name(),
                                       time.empty() ? "" : fmt::format(", by {}", fmt::join(time, ", ")));
  if (!forecast.is_relative())
    return line_of("forecast", "{} steps ahead from the last {}; {}", forecast.horizon, forecast.lags, step);
  return line_of("forecast", "{} ahead; {}",
                 forecast.horizon == 1 ? "1 step" : fmt::format("1 to {} steps", forecast.horizon), step) +
         line_of("season", "{}{}", forecast.season == 1 ? "none" : fmt::format("{} steps", forecast.season),
                 forecast.long_season == 0
                     ? ""
                     : fmt::format(", within a longer one of {}", forecast.long_season));
}

std::string describe_backtest(const Description& model, const ForecastScores& scores) {
  const auto errors = [](const char* name, const ForecastErrors& own) {
    return line_of("", "{:<13}{:>8.3f}{:>16.4f}", name, own.mase, own.wql);
  };
  return line_of("backtest", "From {} origins in the held-out latest steps. Lower is better.",
                 scores.origins) +
         line_of("", "{:<13}{:>8}{:>16}", "", "MASE", "quantile loss") + errors("this model", scores.model) +
         errors("last value", scores.last_value) +
         (model.forecasting().season > 1 ? errors("last season", scores.last_season) : "") +
         line_of("coverage", "The 80% intervals hold {:.1f}% of those values.", 100 * scores.coverage_80);
}

std::string describe_checks(const PosteriorChecks& found) {
  if (!std::isnan(found.r_hat))
    return line_of("checks",
                   "R-hat is at most {:.3f}, each coefficient has at least {:.0f} effective draws, and {} "
                   "steps diverged.",
                   found.r_hat, found.ess, found.divergences);
  if (std::isnan(found.pareto_k)) return "";
  return line_of("checks", "Pareto k is {:.2f}. Over 0.7, the normal approximation of the posterior is poor.",
                 found.pareto_k);
}

std::string describe_training(const Description& model) {
  const TrainingRecord& training = model.training;
  if (!training.outcome) return line_of("training", "This is a checkpoint of a run that had not ended.");
  if (model.search) return describe_search(model, *model.search);
  // Newton's method needs no mention unless it fell short.
  if ((model.diagnostics && training.outcome == Ending::converged) || training.epochs == 1) return "";
  if (training.outcome == Ending::unimproved)
    return line_of("training",
                   "{:.0f} epochs did not improve on the first weights, so the model keeps those.",
                   training.epochs);
  return line_of("training", "The run {} after {:.0f} epochs, and keeps the weights of epoch {:.0f}.",
                 training.outcome == Ending::interrupted ? "was interrupted" : name_of(*training.outcome),
                 training.epochs, training.best_epoch);
}

/// The heading under which a coefficient is listed.
std::string title_of(const Description& model, const Coefficient& own) {
  if (!is_effect(model, own)) return "Spreads";
  return own.of_class ? fmt::format("Logit of {} = {}", model.classes().name, *own.of_class)
                      : predictor_name(model);
}

}  // namespace

std::string predictor_name(const Description& model) {
  const std::string family = model.options.value("family", "");
  if (family == "ordinal") return "Log odds of a higher " + model.classes().name;
  if (model.labels) return fmt::format("Logit of {} = {}", model.labels->name, model.labels->levels.back());
  const std::string& name = model.targets.at(0).name;
  if (family == "normal" || family == "student-t") return "Mean of " + name;
  return (family == "binomial"    ? "Logit of "
          : family == "lognormal" ? "Mean of log "
                                  : "Log of the mean of ") +
         name;
}

bool is_effect(const Description& model, const Coefficient& own) {
  const bool is_column = std::ranges::contains(model.features, own.name, &Feature::name);
  return !model.design || is_column ||
         !(own.name == "sigma" || own.name == "shape" || own.name == "nu" || own.name.starts_with("sd(") ||
           own.name.starts_with("cor("));
}

std::string describe_columns(const Description& model) {
  struct Line {
    const char* role;
    std::string name, reading;
  };
  std::vector<Line> lines;
  if (model.labels)
    lines.push_back(
        {"target", model.labels->name, fmt::format("{} categories", model.labels->levels.size())});
  for (const Target& target : model.targets) lines.push_back({"target", target.name, reading_of(target)});
  if (const auto& image = model.image)
    lines.push_back({"images", fmt::format("{} x {}", image->width, image->height),
                     image->channels == 1 ? "grey" : "colour"});
  if (model.knows_radicals) {
    lines.push_back({"glyphs",
                     fmt::format("{} characters in {} styles", model.characters.size(), model.styles.size()),
                     *model.knows_radicals ? "with radicals and strokes"
                                           : "without radicals and strokes, which --unihan gives"});
  }
  const RowRoles& roles = model.row_roles;
  if (roles.weight) lines.push_back({"weight", *roles.weight, "how much a row counts"});
  if (roles.exposure)
    lines.push_back({"exposure", *roles.exposure, "the target's mean is proportional to it"});
  if (roles.event)
    lines.push_back({"event", *roles.event, "whether the target was seen, or is only known to be larger"});
  const std::size_t before = lines.size();
  if (const auto& forecast = model.forecast; forecast && forecast->is_relative()) {
    for (const std::string& name : forecast->series)
      lines.push_back({"series", name, "tells the series apart"});
    for (const Covariate& own : forecast->covariates)
      lines.push_back({"feature", own.name, reading_of(own, *forecast)});
  } else {
    for (std::size_t j = 0; const Feature& feature : model.features) {
      if (!model.parts.empty()) {
        const Description& part = model.parts[j++];
        lines.push_back({"column", feature.name,
                         feature.dates ? "date"
                         : part.labels ? fmt::format("{} different values", part.outcomes())
                                       : reading_of(part.targets.at(0))});
      } else if (!feature.text_score || !feature.text_score->terms.empty()) {
        lines.push_back({"feature", feature.name, reading_of(feature)});
      }
    }
  }
  if (const std::size_t count = lines.size() - before; count > kMostColumnsShown) {
    lines.resize(before + kMostColumnsShown);
    lines.push_back({"", fmt::format("and {} more", count - kMostColumnsShown), ""});
  }
  for (Line& line : lines) {
    const auto column = std::ranges::find(model.schema.columns, line.name, &ColumnSchema::name);
    if (column != model.schema.columns.end()) line.reading += measure_of(column->format);
  }
  for (const auto& [name, reason] : model.skipped) lines.push_back({"skipped", name, reason});
  std::size_t width = 0;
  for (const Line& line : lines) width = std::clamp<std::size_t>(line.name.size(), width, 40);
  std::string text;
  for (const auto& [role, name, reading] : lines) text += line_of(role, "{:<{}}  {}", name, width, reading);
  for (const std::string& note : model.label_notes) text += line_of("labels", "{}", note);
  return text;
}

std::string describe_model(const Description& model) {
  std::vector<std::string> options;
  for (const auto& [name, value] : model.options.items()) options.push_back(name + " " + plain(value));
  std::string text = line_of("model", "{}: {}", model.model, fmt::join(options, ", "));
  if (model.forecast) text += describe_forecast(*model.forecast);
  const TrainingRecord& training = model.training;
  if (!model.parts.empty()) {
    return text + line_of("rows", "{} to train on", training.rows) +
           line_of("table", "Each column is predicted from those before it, and from all the others.");
  }
  text += line_of(model.forecast ? "examples" : "rows", "{} to train on{}{}", training.rows,
                  training.validation_rows > 0 || !model.search
                      ? fmt::format(", {} held out", training.validation_rows)
                      : "",
                  training.rows_without_target > 0
                      ? fmt::format(", {} left out for lack of a target", training.rows_without_target)
                      : "");
  return text + (model.folds ? describe_folds(model, *model.folds) : "") + describe_training(model) +
         describe_checks(model.diagnostics.value_or(PosteriorChecks{})) +
         (model.backtest ? describe_backtest(model, *model.backtest) : describe_coverage(model));
}

std::vector<std::string> warnings_of(const Description& model) {
  std::vector<std::string> all = model.warnings;
  if (model.diagnostics) std::ranges::copy(model.diagnostics->warnings, std::back_inserter(all));
  if (!model.coefficients.empty() && model.folds && model.folds->groups > 0)
    all.emplace_back(
        "The rows come in groups, so the intervals of coefficients that hardly vary within a group are too "
        "narrow.");
  if (const auto& scores = model.backtest;
      scores && scores->model.wql > std::min(scores->last_value.wql, scores->last_season.wql))
    all.emplace_back(
        "On the held-out latest steps the model is worse than repeating the last value or the last season.");
  if (model.has_frame()) return all;
  const Gain gain = model.search     ? model.search->over_baseline
                    : model.held_out ? model.held_out->over_baseline
                                     : Gain{HUGE_VAL};
  if (!model.features.empty() && !(gain.nats > 2 * gain.se)) {
    all.push_back(fmt::format(
        "On the held-out rows the model is {} than ignoring the features: it gains {} nats a row.",
        gain.nats < -2 * gain.se ? "worse" : "not clearly better", nats_of(gain)));
  }
  return all;
}

std::string describe_warnings(const Description& model) {
  std::string text;
  for (const std::string& warning : warnings_of(model)) text += line_of("WARNING", "{}", warning);
  return text;
}

std::string coefficient_name(const Coefficient& coefficient) {
  return printable(coefficient.name + (coefficient.reference ? " vs " + *coefficient.reference : ""));
}

std::string describe_coefficients(const Description& model) {
  constexpr std::size_t kMostShown = 200;
  const std::span all(model.coefficients);
  std::string text;
  std::string shown;
  for (const Coefficient& own : all.first(std::min(all.size(), kMostShown))) {
    if (const std::string title = title_of(model, own); std::exchange(shown, title) != title)
      text += fmt::format("\n{:<36}{:>11}{:>11}{:>24}\n", printable(title), "mean", "std",
                          "95% credible interval");
    text += fmt::format("  {:<34}{:>11.4g}{:>11.3g}{:>12.4g}{:>12.4g}\n", coefficient_name(own), own.mean,
                        own.std, own.lower_95, own.upper_95);
  }
  if (all.size() > kMostShown)
    text += fmt::format("  and {} more, which 'credence info --json' lists\n", all.size() - kMostShown);
  return text;
}

std::string describe_scores(const Json& scores) {
  std::string text;
  for (const auto& [name, value] : scores.items()) {
    if (!value.is_structured()) text += fmt::format("{:<21}{}\n", name, plain(value));
  }
  if (scores.contains("thresholds"))
    text += fmt::format("\n{:<12}{:<12}{}\n", "threshold", "precision", "recall");
  for (const Json& own : scores.value("thresholds", Json::array())) {
    const auto share = [&](const char* name) {
      return std::isnan(own[name].get<double>()) ? "-" : fmt::format("{:.3f}", own[name].get<double>());
    };
    text += fmt::format("{:<12}{:<12}{}\n", plain(own["threshold"]), share("precision"), share("recall"));
  }
  for (const Json each = scores.value("targets", Json::object()); const auto& [name, own] : each.items()) {
    text += fmt::format("\n{}\n{}", printable(name), describe_scores(own));
  }
  return text;
}

}  // namespace credence::apps
