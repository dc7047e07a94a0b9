#include "credence/apps/tool/describe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "credence/datasets/encoding/forecast_json.h"
#include "credence/datasets/encoding/target.h"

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

std::string reading_of(const Json& column) {
  std::string text = column.at("kind");
  if (column.contains("levels"))
    text = fmt::format(fmt::runtime(text == "text" ? "text of {} words" : "{} categories"),
                       column["levels"].size());
  if (column.contains("order")) text += ", in the order " + plain(column["order"]);
  for (const Json& period : column.value("periods", Json::array()))
    text += period == 1 ? ", time of day" : period == 7 ? ", weekday" : period > 365 ? ", season" : "";
  if (column.contains("likelihood")) text += ", " + plain(column["likelihood"]);
  if (column.value("scale", 1.0) == 0) text = column.contains("embedding") ? "code" : "constant";
  if (column.contains("counts_time")) text += ", a time";
  if (column.contains("embedding")) text += ", with an effect learned for each";
  if (column.value("flags_missing", false))
    text += column.contains("levels") ? ", some rare or missing" : ", some missing";
  if (column.contains("center") && !column.contains("flags_missing")) {
    const auto target = column.get<Target>();
    const auto [lower, upper] = target.bounds;
    if (target.is_count()) text = "count";
    if (lower && upper) text += fmt::format(", between {} and {}", *lower, *upper);
    if (lower && !upper && !target.is_count())
      text += lower == 0 ? ", never negative" : fmt::format(", at least {}", *lower);
    if (upper && !lower) text += fmt::format(", at most {}", *upper);
    if (target.ties.grid && !target.is_count()) text += ", on a grid of step " + plain(target.step());
  }
  if (column.contains("warp")) text += ", long-tailed";
  if (column.contains("lower_cap"))
    text += fmt::format(", capped below at {}", column["lower_cap"].get<double>());
  if (column.contains("upper_cap"))
    text += fmt::format(", capped above at {}", column["upper_cap"].get<double>());
  return text;
}

std::string describe_search(const Json& info) {
  const Json& search = info.at("search");
  const auto lead = [](const Json& gap) {
    return fmt::format("{:.3f} +- {:.3f}", gap.at("nats").get<double>(), gap.at("se").get<double>());
  };
  std::vector<std::string> shares;
  std::int64_t networks = 0;
  for (const Json& entry : info.at("ensemble")) {
    shares.push_back(fmt::format("{:.0f}% {}", 100 * entry.at("weight").get<double>(),
                                 plain(entry.at("recipe").at("name"))));
    networks += entry.at("members").get<std::int64_t>();
  }
  const Json& recipes = search.at("recipes");
  std::string text = fmt::format("{:<9}{}: {} networks of the {} trained\n", "chose", fmt::join(shares, ", "),
                                 networks, plain(search.at("runs")));
  text += fmt::format("{:<9}on {} held-out rows, {} nats a row over {}, and {} over the best recipe alone\n",
                      "gain", plain(search.at("rows")), lead(search.at("over_baseline")),
                      info.at("features").empty() && !info.at("targets").at(0).contains("levels")
                          ? "one normal"
                          : "ignoring the features",
                      lead(search.at("over_best_recipe")));
  std::vector<std::string> close;
  for (std::size_t i = 1; i < recipes.size(); ++i) {
    const Json& gap = recipes[i].at("behind");
    if (gap.at("nats").get<double>() < 2 * gap.at("se").get<double>())
      close.push_back(plain(recipes[i].at("name")));
  }
  text +=
      fmt::format("{:<9}of {} recipes {} is the best alone, {}\n", "how sure", recipes.size(),
                  plain(recipes.at(0).at("name")),
                  close.empty() ? "by over two standard errors"
                                : fmt::format("but the rows cannot tell it from {}", fmt::join(close, ", ")));
  if (search.contains("coverage_90") && !info.contains("held_out"))
    text += fmt::format("{:<9}90% intervals hold {:.1f}% of the held-out rows\n", "coverage",
                        100 * search["coverage_90"].get<double>());
  return text;
}

std::string describe_diagnostics(const Json& found) {
  std::string text;
  if (found.contains("r_hat")) {
    text = fmt::format("{:<9}R-hat at most {:.3f}, at least {:.0f} effective draws, {} divergences\n",
                       "checks", found["r_hat"].get<double>(), found.at("ess").get<double>(),
                       plain(found.at("divergences")));
  } else if (found.contains("pareto_k")) {
    text = fmt::format("{:<9}Pareto k {:.2f}\n", "checks", found["pareto_k"].get<double>());
  }
  return text;
}

/// What was held out, and so which rows the figures are true of.
std::string describe_folds(const Json& info) {
  if (!info.contains("folds")) return "";
  const Json& folds = info["folds"];
  std::string text;
  if (folds.at("copies_left_out") > 0)
    text = fmt::format("{:<9}the table repeats its rows, so {} copies are left out\n", "copies",
                       plain(folds["copies_left_out"]));
  if (!info.contains("held_out")) return text;
  std::string held = folds.at("copies") > 0 ? "rows at random, each with its copies" : "rows at random";
  std::string true_of = "new rows like these";
  if (folds.contains("groups")) {
    const bool recognizes = folds.contains("recognized_by");
    held = fmt::format("some of the {} groups of {} whole{}", plain(folds["groups"]),
                       folds.contains("key") ? "'" + plain(folds["key"]) + "'" : "rows with equal features",
                       recognizes ? ", and some rows of the others" : "");
    true_of = recognizes ? "new groups and known ones" : "new groups";
  }
  const bool is_dated = std::ranges::any_of(info.at("features"), [](const Json& own) {
    return own.at("kind") == "date" || own.contains("counts_time");
  });
  return text +
         fmt::format("{:<9}{}: the figures are true of {}{}\n", "held out", held, true_of,
                     is_dated ? " within the training dates; later ones get the drift that these show" : "");
}

std::string describe_coverage(const Json& info) {
  const Json found = info.value("held_out", Json::object());
  std::vector<std::string> parts;
  const bool has_new_groups = found.contains("coverage_90_of_new_groups");
  if (found.contains("coverage_90"))
    parts.push_back(fmt::format("{:.1f}% of the held-out rows{}", 100 * found["coverage_90"].get<double>(),
                                has_new_groups ? " of known groups" : ""));
  if (has_new_groups)
    parts.push_back(fmt::format("{:.1f}% of those of new groups",
                                100 * found["coverage_90_of_new_groups"].get<double>()));
  return parts.empty() ? ""
                       : fmt::format("{:<9}90% intervals hold {}\n", "coverage", fmt::join(parts, ", and "));
}

std::string describe_training(const Json& info) {
  const Json& training = info.at("training");
  if (!training.contains("outcome")) return fmt::format("{:<9}a checkpoint\n", "training");
  if (info.contains("diagnostics") &&
      (training["outcome"] == "converged" || info.at("options").at("inference") == "vi-diagonal"))
    return describe_diagnostics(info["diagnostics"]);
  if (info.contains("search")) return describe_search(info);
  if (training.at("epochs") == 1) return "";
  const double epochs = training.value("epochs", 0.0);
  if (training["outcome"] == "unimproved")
    return fmt::format("{:<9}{:.0f} epochs did not improve on the first weights, so it has those\n",
                       "training", epochs);
  return fmt::format("{:<9}{} after {:.0f} epochs, with the weights of epoch {:.0f}\n", "training",
                     plain(training["outcome"]), epochs, training.value("best_epoch", 0.0));
}

/// Says so if the held-out rows find a model with features no better than one without.
std::optional<std::string> loss_to_baseline(const Json& info) {
  const Json gain = info.value(
      Json::json_pointer(info.contains("search") ? "/search/over_baseline" : "/held_out/over_baseline"),
      Json{});
  if (gain.is_null() || info.at("features").empty()) return std::nullopt;
  const double nats = gain.at("nats"), error = gain.at("se");
  if (nats > 2 * error) return std::nullopt;
  return fmt::format(
      "On the held-out rows the model is {} than ignoring the features: it gains {:.3f} +- {:.3f} nats a "
      "row.",
      nats < -2 * error ? "worse" : "not clearly better", nats, error);
}

std::string describe_forecast(const Forecast& forecast) {
  const std::vector<std::string>& time = forecast.timeline.columns;
  return fmt::format("{:<9}{} steps ahead from the last {}; a step is {}{}\n", "forecast", forecast.horizon,
                     forecast.lags, forecast.timeline.step_name(),
                     time.empty() ? "" : printable(fmt::format(", by {}", fmt::join(time, ", "))));
}

}  // namespace

std::string describe_columns(const Json& info) {
  std::vector<std::array<std::string, 3>> lines;
  for (const Json& column : info.at("targets"))
    lines.push_back({"target", plain(column.at("name")), reading_of(column)});
  if (info.contains("image")) {
    const Json& image = info["image"];
    lines.push_back({"images", plain(image.at("width")) + " x " + plain(image.at("height")),
                     image.at("channels") == 1 ? "grey" : "colour"});
  }
  if (info.contains("characters")) {
    lines.push_back(
        {"glyphs",
         fmt::format("{} characters in {} styles", info["characters"].size(), info.at("styles").size()),
         info.at("knows_radicals") ? "with radicals and strokes"
                                   : "without radicals and strokes, which --unihan gives"});
  }
  const Json& features = info.at("features");
  for (std::size_t j = 0; j < std::min(features.size(), kMostColumnsShown); ++j) {
    lines.push_back({"feature", plain(features[j].at("name")), reading_of(features[j])});
  }
  if (features.size() > kMostColumnsShown) {
    lines.push_back({"", fmt::format("and {} more", features.size() - kMostColumnsShown), ""});
  }
  for (const Json& column : info.at("skipped")) {
    lines.push_back({"skipped", plain(column.at("name")), plain(column.at("reason"))});
  }
  std::size_t width = 0;
  for (const auto& line : lines) width = std::clamp<std::size_t>(line[1].size(), width, 40);
  std::string text;
  for (const auto& [role, name, reading] : lines)
    text += fmt::format("{:<9}{:<{}}  {}\n", role, name, width, reading);
  return text;
}

std::string describe_model(const Json& info) {
  std::vector<std::string> options;
  for (const auto& [name, value] : info.at("options").items()) options.push_back(name + " " + plain(value));
  std::string text = fmt::format("{:<9}{}: {}\n", "model", plain(info.at("model")), fmt::join(options, ", "));
  if (info.contains("forecast")) text += describe_forecast(info["forecast"]);
  const Json& training = info.at("training");
  text += fmt::format("{:<9}{} to train on", "rows", plain(training.at("rows")));
  if (training.at("validation_rows") > 0 || !info.contains("search"))
    text += fmt::format(", {} held out", plain(training["validation_rows"]));
  if (training.at("rows_without_target") > 0) {
    text += fmt::format(", {} left out for lack of a target", plain(training["rows_without_target"]));
  }
  return text + "\n" + describe_folds(info) + describe_training(info) + describe_coverage(info);
}

std::vector<std::string> warnings_of(const Json& info) {
  std::vector<std::string> all;
  for (const char* place : {"/warnings", "/diagnostics/warnings"})
    std::ranges::transform(info.value(Json::json_pointer(place), Json::array()), std::back_inserter(all),
                           plain);
  if (info.contains("coefficients") && info.contains(Json::json_pointer("/folds/groups")))
    all.emplace_back(
        "The rows come in groups, so the intervals of coefficients that hardly vary within a group are too "
        "narrow.");
  if (const auto lost = loss_to_baseline(info)) all.push_back(*lost);
  return all;
}

std::string describe_warnings(const Json& info) {
  std::string text;
  for (const std::string& warning : warnings_of(info)) text += fmt::format("{:<9}{}\n", "WARNING", warning);
  return text;
}

std::string coefficient_name(const Json& coefficient) {
  return plain(coefficient.at("name")) +
         (coefficient.contains("reference") ? " vs " + plain(coefficient["reference"]) : "");
}

std::string describe_coefficients(const Json& info) {
  constexpr std::size_t kMostShown = 200;
  if (!info.contains("coefficients")) return "";
  const Json& all = info["coefficients"];
  const Json& target = info.at("targets").at(0);
  std::string text;
  std::optional<std::string> shown_class;
  for (std::size_t i = 0; i < std::min(all.size(), kMostShown); ++i) {
    const Json& weight = all[i];
    const std::string of = plain(weight.value("class", target.at("levels").back()));
    if (std::exchange(shown_class, of) != of) {
      const std::string title = fmt::format("Logit of {} = {}", plain(target.at("name")), of);
      text += fmt::format("\n{:<36}{:>11}{:>11}{:>24}\n", title, "mean", "std", "95% credible interval");
    }
    const auto number = [&](const char* key) { return weight.at(key).get<double>(); };
    text += fmt::format("  {:<34}{:>11.4g}{:>11.3g}{:>12.4g}{:>12.4g}\n", coefficient_name(weight),
                        number("mean"), number("std"), number("lower_95"), number("upper_95"));
  }
  if (all.size() > kMostShown)
    text += fmt::format("  and {} more, which 'credence info --json' lists\n", all.size() - kMostShown);
  return text;
}

std::string describe_scores(const Json& scores) {
  std::string text;
  for (const auto& [name, value] : scores.items()) {
    if (!value.is_object()) text += fmt::format("{:<21}{}\n", name, plain(value));
  }
  for (const Json each = scores.value("targets", Json::object()); const auto& [name, own] : each.items()) {
    text += fmt::format("\n{}\n{}", printable(name), describe_scores(own));
  }
  return text;
}

}  // namespace credence::apps
