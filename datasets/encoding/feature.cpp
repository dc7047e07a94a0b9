#include "credence/datasets/encoding/feature.h"

#include <set>

#include <fmt/format.h>

namespace credence {
namespace {

/// Whether times have values enough to show a drift.
bool are_several(std::span<const double> times) {
  constexpr std::size_t kFewestTimes = 4;
  std::set<double> different;
  return std::ranges::any_of(
      times, [&](double time) { return different.insert(time).second && different.size() >= kFewestTimes; });
}

}  // namespace

bool named_like_a_time(const std::string& name) {
  static const std::set<std::string> words{"year",  "yr",      "date",   "day",      "week",
                                           "month", "quarter", "period", "timestamp"};
  const std::string folded = " " + fold(name);
  const std::size_t last_break = folded.find_last_of("_ .");
  return words.contains(folded.substr(last_break + 1)) && !folded.substr(0, last_break).ends_with("per");
}

Feature Feature::fit(const Column& column, RowNumbers rows, std::size_t most_levels) {
  constexpr double kOrdinaryReach = 20;
  Feature feature{.name = column.name, .kind = column.kind};
  if (!column.date_orders.empty()) feature = {.name = column.name, .dates = DateReading::fit(column)};
  std::vector<double> values =
      feature.dates ? feature.dates->days(column, rows) : present_values(column, rows);
  std::erase_if(values, [](double value) { return std::isnan(value); });
  if (feature.dates) feature.periods = calendar_periods(values, column.levels.size());
  std::int64_t known = std::ssize(values);
  if (feature.kind == ColumnKind::number) {
    feature.standardization = standardization_of(values, kOrdinaryReach);
    feature.counts_time = !feature.dates && named_like_a_time(column.name) && are_several(values);
  } else {
    // Ties keep their order of appearance, which does not depend on how the file spells them.
    std::vector<std::int64_t> counts(column.levels.size());
    std::vector<std::size_t> order;
    for (const double code : values) {
      if (++counts.at(static_cast<std::size_t>(code)) == 2) order.push_back(static_cast<std::size_t>(code));
    }
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t code) { return counts[code]; });
    order.resize(std::min(order.size(), most_levels));
    known = 0;
    for (const std::size_t code : order) {
      feature.levels.push_back(column.levels[code]);
      known += counts[code];
    }
  }
  feature.missing_cells = std::ssize(rows) - std::ssize(values);
  feature.rare_cells = std::ssize(values) - known;
  feature.flags_missing = known > 0 && known < std::ssize(rows);
  return feature;
}

std::int64_t Feature::level_of(double raw) const {
  if (std::isnan(raw) || !embedding) return -1;
  if (kind == ColumnKind::category) return static_cast<std::int64_t>(raw);
  const std::vector<double>& keys = embedding->keys;
  const auto found = std::ranges::lower_bound(keys, raw);
  return found != keys.end() && *found == raw ? found - keys.begin() : -1;
}

std::span<const double> Feature::embedded(double raw) const {
  if (!embedding) return {};
  return std::span(embedding->values).subspan((1 + level_of(raw)) * embedding->width, embedding->width);
}

void to_json(Json& json, const Feature& feature) {
  json = {{"name", feature.name}};
  if (feature.kind == ColumnKind::number) {
    json.update({{"kind", "number"},
                 {"center", feature.standardization.center},
                 {"scale", feature.standardization.scale}});
  } else {
    json.update({{"kind", "category"}, {"levels", feature.levels}});
  }
  if (feature.dates) {
    to_json(json, *feature.dates);
    json["periods"] = feature.periods;
  }
  json["flags_missing"] = feature.flags_missing;
  if (feature.counts_time) json["counts_time"] = true;
  if (feature.missing_cells > 0) json["missing_cells"] = feature.missing_cells;
  if (feature.rare_cells > 0) json["rare_cells"] = feature.rare_cells;
  if (const auto& own = feature.embedding) {
    json["embedding"] = {{"width", own->width},
                         {"indicators", own->indicators},
                         {"is_group", own->is_group},
                         {"keys", own->keys},
                         {"values", own->values}};
  }
}

void from_json(const Json& json, Feature& feature) {
  json.at("name").get_to(feature.name);
  json.at("flags_missing").get_to(feature.flags_missing);
  feature.counts_time = json.value("counts_time", false);
  feature.missing_cells = json.value("missing_cells", std::int64_t{0});
  feature.rare_cells = json.value("rare_cells", std::int64_t{0});
  if (json.at("kind") == "date") {
    feature.dates = json.get<DateReading>();
    json.at("periods").get_to(feature.periods);
  }
  if (json.at("kind") == "number" || feature.dates) {
    feature.standardization = {json.at("center"), json.at("scale")};
  } else {
    feature.kind = ColumnKind::category;
    json.at("levels").get_to(feature.levels);
  }
  if (!json.contains("embedding")) return;
  const Json& saved = json["embedding"];
  const Embedding& own = feature.embedding.emplace(saved.at("width"), saved.at("values"), saved.at("keys"),
                                                   saved.at("indicators"), saved.at("is_group"));
  const std::int64_t rows = 1 + std::ssize(feature.levels) + std::ssize(own.keys);
  if (own.width < 1 || own.width > std::ssize(own.values) || std::ssize(own.values) != rows * own.width ||
      own.indicators > feature.levels.size() || (feature.kind == ColumnKind::number) == own.keys.empty())
    throw std::invalid_argument(fmt::format("the embedding of '{}' is damaged", feature.name));
}

}  // namespace credence
