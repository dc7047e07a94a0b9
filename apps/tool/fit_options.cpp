#include "credence/apps/tool/fit_options.h"

#include <charconv>
#include <fstream>

#include <fmt/format.h>

#include "credence/apps/runtime_options.h"
#include "credence/apps/tool/files.h"
#include "credence/datasets/characters.h"

namespace credence::apps {
namespace {

/// An option that is on by default has a flag that turns it off.
std::string flag_for(const OptionHelp& option) {
  std::string name = option.name;
  std::ranges::replace(name, '_', '-');
  return option.default_value.is_boolean() ? "no-" + name : name;
}

/// Adds the options of the families of that name. Those for tables and for images differ only in their
/// defaults.
void add_model_options(const std::string& model, std::vector<Option>& options) {
  for (const Family& family : families()) {
    if (family.name != model) continue;
    for (const OptionHelp& option : family.options) {
      const Json& value = option.default_value;
      std::string shown = value.dump();
      std::erase_if(shown, [](char c) { return c == '[' || c == ']' || c == '"'; });
      if (const auto known = std::ranges::find(options, flag_for(option), &Option::name);
          known != options.end()) {
        if (!known->help.ends_with(" " + shown + ")"))
          known->help.insert(known->help.size() - 1, "; for images " + shown);
      } else if (value.is_boolean()) {
        options.push_back({flag_for(option), "", option.text, model});
      } else {
        const char* kind = value.is_array()          ? "N,N"
                           : value.is_string()       ? "NAME"
                           : value.is_number_float() ? "X"
                                                     : "N";
        options.push_back({flag_for(option), shown.empty() ? "TEXT" : kind,
                           shown.empty() ? option.text : fmt::format("{} (default {})", option.text, shown),
                           model});
      }
    }
  }
}

Json model_options(const CommandLine& line, const Family& family) {
  Json chosen = Json::object();
  for (const OptionHelp& option : family.options) {
    const std::string name = flag_for(option);
    if (!line.has(name)) continue;
    const Json& example = option.default_value;
    chosen[option.name] = example.is_boolean()        ? Json(false)
                          : example.is_array()        ? Json(line.integers(name))
                          : example.is_string()       ? Json(line.required(name))
                          : example.is_number_float() ? Json(line.number(name).value_or(0))
                                                      : Json(line.integer(name, 0).value_or(0));
  }
  return chosen;
}

/// Reads NAME=LOW:HIGH.
std::pair<std::string, Bounds> parse_bounds(const std::string& text) {
  const std::size_t equals = text.rfind('='), colon = text.find(':', equals);
  const auto refusal = [&] {
    return std::invalid_argument(
        fmt::format("--bounds takes a target and its range, as in y=0:100, y=0: or y=:, not '{}'", text));
  };
  if (colon == std::string::npos) throw refusal();
  const auto end = [&](std::string_view digits) -> std::optional<double> {
    if (digits.empty()) return std::nullopt;
    double value = 0;
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc{} || stop != digits.data() + digits.size() || !std::isfinite(value))
      throw refusal();
    return value;
  };
  const std::string_view whole = text;
  return {text.substr(0, equals),
          {end(whole.substr(equals + 1, colon - equals - 1)), end(whole.substr(colon + 1))}};
}

}  // namespace

Usage with_fit_options(Usage usage, Words words) {
  const auto add = [&](const char* group, std::vector<Option> options) {
    for (Option& option : options) usage.options.emplace_back(std::move(option)).group = group;
  };
  add("Column",
      {{"target", "A[,B]", "The columns to predict, by name or by position from 1"},
       {"features", "A,B", "The columns to predict from (default: all others but identifiers)"},
       {"ignore", "A,B", "Columns to leave out"},
       {"categorical", "A,B", "Columns of numbers or text that are really labels"},
       {"numeric", "A,B", "Columns whose digits are numbers, though they look like codes"},
       {"not-missing", "A,B", "Labels that would be missing cells, such as NA for North America"},
       {"exact-labels", "A,B", "Columns in which spellings such as a and A stay apart"},
       {"merge-labels", "A,B", "Columns in which spellings such as Yes and yes are one class"},
       {"group", "COL", "Rows that share this cell belong together (default: found from the data)"},
       {"bounds", "Y=LOW:HIGH", "A target's range, in place of inferred ones; either end may be empty"},
       {"weight", "COL", "How much each row counts, in any unit"},
       {"exposure", "COL", "The expected count or amount is proportional to it"},
       {"event", "COL", "1 where the target was seen, and 0 where it is only known to be larger"},
       {"likelihood", "NAME", "normal, count, amount or classes (default: found from the target)"},
       {"text", "A,B", "Columns of free text (default: found from the data, except for naive-bayes)"},
       {"counts", "A,B", "For naive-bayes: columns that count things of one kind"},
       {"no-header", "", "The first line is data; columns are named 1, 2, ..."}});
  usage = with_file_options(std::move(usage));
  add("Forecast",
      {{"horizon", "N", "Forecast a series so many steps ahead"},
       {"series", "A,B", "The columns that tell the table's series apart"},
       {"known", "A,B", "Columns whose future values are known, such as planned prices"},
       {"season", "N", "The steps in a season, or 1 for none (default: found from the data)"},
       {"lags", "N", "The latest values that are features of their own (default: 8 to 24, by the season)"},
       {"time", "A,B", "The columns that give a row's time (default: found by name and content)"}});
  add("Training",
      {{"epochs", "N", "Train exactly this long (default: until the loss stops improving)"},
       {"batch-size", "N", "Rows in a step (default: by model and size)"},
       {"learning-rate", "X", "Adam's first rate"},
       {"schedule", "NAME",
        "Of the rate: plateau halves it when the loss stalls (default); cosine; constant"},
       {"weight-decay", "X", "Decoupled weight decay"},
       {"validation", "X", "Share of the rows to hold out, 0 for none (default: by model and size)"},
       {"reference", "", "Train with LibTorch's autograd, not the fused kernels"},
       kPrecisionOption,
       kSeedOption,
       kDeviceOption,
       kThreadsOption});

  usage.description +=
      "\nDATA is a table: delimited text, Parquet or a folder of its parts, Feather, JSON lines, .xlsx, or - "
      "for "
      "standard input. It may also be a folder of IDX or PNG files, or mnist.\n\nMODEL is one of:";
  for (const Family& family : families())
    usage.description += fmt::format("\n  {:<13}{}", family.name, family.summary);
  usage.description += fmt::format("\n'{} MODEL --help' adds the model's own options.", usage.command);
  const auto before = std::ranges::adjacent_find(words, [](std::string_view option, std::string_view word) {
    return option != "--device" && std::ranges::contains(families(), word, &Family::name);
  });
  if (before != words.end()) add_model_options(before[1], usage.options);
  if (before != words.end() && std::ranges::any_of(families(), [&](const Family& family) {
        return family.name == before[1] && family.takes == Takes::glyphs;
      })) {
    add("Glyph",
        {{"size", "N", "Pixels along a glyph's side (default 32)"},
         {"commonest", "N", "Learn so many of the commonest characters (default 3000)"},
         {"characters", "TEXT", "Learn just these"},
         {"unihan", "DIR", "Unicode's Unihan files, for radicals and strokes (default /usr/share/unicode)"}});
  }
  return usage;
}

FitOptions fit_options(const CommandLine& line, const Family& family) {
  FitOptions options{.targets = line.texts("target"),
                     .features = line.texts("features"),
                     .ignore = line.texts("ignore"),
                     .text = line.texts("text"),
                     .counts = line.texts("counts"),
                     .model = model_options(line, family),
                     .training = {.epochs = line.integer("epochs", 1),
                                  .batch_size = line.integer("batch-size", 1),
                                  .learning_rate = line.number("learning-rate"),
                                  .weight_decay = line.number("weight-decay"),
                                  .validation = line.number("validation"),
                                  .device = device_of(line),
                                  .seed = seed_of(line),
                                  .fused = !line.has("reference"),
                                  .precision = precision_of(line),
                                  .schedule = line.choice<Schedule>("schedule")}};
  options.categorical = line.texts("categorical");
  options.group = line.text("group");
  options.weight = line.text("weight");
  options.exposure = line.text("exposure");
  options.event = line.text("event");
  options.likelihood = line.choice<TargetKind>("likelihood");
  for (const std::string& text : line.texts("bounds")) options.bounds.insert(parse_bounds(text));
  if (std::ranges::any_of(std::array{"horizon", "series", "known", "season", "lags", "time"},
                          [&](const char* name) { return line.has(name); })) {
    options.forecast = {line.integer("lags", 1), line.integer("horizon", 1).value_or(1),
                        line.texts("time"),      line.texts("series"),
                        line.texts("known"),     line.integer("season", 1)};
  }
  options.training.over({.epochs = 1}).validate();
  return options;
}

ReadOptions read_options(const CommandLine& line, const Family& family, const FitOptions& chosen) {
  const FitOptions options = family.name_columns ? family.name_columns(chosen) : chosen;
  ReadOptions reading = file_options(line);
  reading.header = !line.has("no-header");
  reading.categorical = options.categorical;
  reading.numeric = line.texts("numeric");
  reading.not_missing = line.texts("not-missing");
  reading.exact_labels = line.texts("exact-labels");
  reading.merge_labels = line.texts("merge-labels");
  reading.only = options.features;
  reading.ignore = options.ignore;
  const auto add = [](std::vector<std::string>& to, const auto& more) {
    to.insert(to.end(), more.begin(), more.end());
  };
  add(reading.categorical, options.text);
  if (family.takes == Takes::classes || options.likelihood == TargetKind::classes)
    add(reading.categorical, options.targets);
  if (family.takes == Takes::numbers) add(reading.numeric, options.targets);
  add(reading.numeric, options.counts);
  for (const auto& more : {options.targets, options.text, options.counts}) {
    if (!options.features.empty()) add(reading.only, more);
  }
  for (const std::optional<std::string>& name : {options.weight, options.exposure, options.event}) {
    if (name && !options.features.empty()) reading.only.push_back(*name);
    if (name) (name == options.event ? reading.categorical : reading.numeric).push_back(*name);
  }
  // A column that the model does not see may still show which rows belong together.
  constexpr std::int64_t kMostKeys = 32;
  reading.key = options.group;
  reading.most_keys = family.counts || family.describe || options.forecast || options.group ? 0 : kMostKeys;
  if (!options.forecast) return reading;
  reading.only.clear();  // The time may be in any column.
  add(reading.numeric, options.forecast->time);
  add(reading.categorical, options.forecast->series);
  return reading;
}

Table read_pictures(const CommandLine& line, const Family& family, const std::string& path, Part part) {
  if (family.takes != Takes::glyphs) return read_images(path, part);
  const GlyphOptions usual;
  if (line.has("unihan") && !std::filesystem::is_directory(line.required("unihan")))
    throw std::invalid_argument("--unihan must name a folder");
  return read_glyphs(
      path, {std::min<std::int64_t>(line.integer("size", 8).value_or(usual.size), 1024),
             characters_of(line.text("characters").value_or("")),
             line.integer("commonest", 4).value_or(usual.most), line.text("unihan").value_or(usual.unihan)});
}

void log_checks(const std::filesystem::path& path, bool append, Callbacks& callbacks) {
  const auto log = std::make_shared<std::ofstream>(path, append ? std::ios::app : std::ios::out);
  if (!*log) throw std::invalid_argument(fmt::format("cannot write the log '{}'", path.string()));
  callbacks.on_check = [log, path, earlier = callbacks.on_check](const Check& check) {
    Json line{{"step", check.step},
              {"epoch", check.epoch},
              {"training_loss", check.training_loss},
              {"validation_loss", check.validation_loss},
              {"learning_rate", check.learning_rate}};
    if (check.member) line["member"] = *check.member;
    if (!(*log << line.dump() << '\n' << std::flush))
      throw std::runtime_error(fmt::format("cannot write the log '{}'", path.string()));
    return !earlier || earlier(check);
  };
}

}  // namespace credence::apps
