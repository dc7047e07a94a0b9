#include "credence/datasets/schema.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <unordered_map>

#include <fmt/format.h>

namespace credence {
namespace {

std::string measure_of(const ColumnFormat& format) {
  if (format.notation != Notation::plain)
    return option_names(Notation{}).at(static_cast<std::size_t>(format.notation));
  return unit_key(format.unit);
}

void check_numbers(const Table& table, const Column& column, const ColumnFormat& trained) {
  const std::string measure = measure_of(column.format), wanted = measure_of(trained);
  if (!measure.empty() && measure != wanted) {
    throw std::invalid_argument(fmt::format("{}: column '{}' is in '{}', but the model was trained on {}",
                                            table.source, column.name, measure,
                                            wanted.empty() ? "plain numbers" : "'" + wanted + "'"));
  }
  if (column.remarks.guessed_mark && trained.mark == DecimalMark::comma && trained.groups_thousands) {
    throw std::invalid_argument(
        fmt::format("{}: the points in column '{}' were read as decimal, but in training they marked "
                    "thousands; read the file with the model's schema, as `ReadOptions::schema`",
                    table.source, column.name));
  }
}

/// Returns the column of dates on the training clock, or nothing if it is on it already.
std::optional<Column> on_the_clock(const Table& table, const Column& column, const ColumnFormat& trained) {
  if (trained.zone.name.empty() && column.format.no_dates == trained.no_dates) return std::nullopt;
  const DateOrder order = column.date_orders.size() == 1 ? column.date_orders[0]
                                                         : trained.date_order.value_or(DateOrder::year_first);
  std::optional<Column> changed;
  std::vector<double> codes(column.levels.size());
  std::vector<std::string> levels;
  for (std::size_t i = 0; i < codes.size(); ++i) {
    const std::optional<Moment> own = parse_date(column.levels[i], order);
    const bool is_none = own && stands_for_none(trained, *own);
    if (own && !is_none && own->states_offset && own->offset == 0 &&
        trained.zone.name == Zone::kSeveralPlaces) {
      throw std::invalid_argument(
          fmt::format("{}: '{}' in column '{}' is in UTC, but the model learned the local times of several "
                      "places; give each time with its place's offset",
                      table.source, column.levels[i], column.name));
    }
    const bool moves = own && trained.zone.local(*own).offset != own->offset;
    if ((is_none || moves) && !changed) {
      changed = column;
      levels.assign(column.levels.begin(), column.levels.begin() + static_cast<std::ptrdiff_t>(i));
    }
    codes[i] = is_none ? NAN : static_cast<double>(changed ? levels.size() : i);
    if (changed && !is_none) levels.push_back(moves ? date_text(trained.zone.local(*own)) : column.levels[i]);
  }
  if (changed) {
    changed->recode(codes);
    changed->levels = std::move(levels);
  }
  return changed;
}

}  // namespace

Schema Schema::of(const Table& table, std::span<const Column* const> used) {
  Schema schema{table.has_header, std::ssize(table.columns), table.missing};
  for (const Column* column : used) schema.columns.push_back({column->name, column->kind, column->format});
  return schema;
}

std::vector<const ColumnSchema*> Schema::find(std::span<const std::string> names) const {
  std::vector<std::string> own(columns.size());
  std::ranges::transform(columns, own.begin(), &ColumnSchema::name);
  std::vector<const ColumnSchema*> found(names.size());
  for (std::size_t i = 0; const std::optional<std::size_t> position : find_names(names, own)) {
    if (position) found[*position] = &columns[i];
    ++i;
  }
  return found;
}

std::optional<Table> Schema::conform(const Table& table) const {
  const auto is_special = [](const auto& column) {
    return column.kind == ColumnKind::category || !measure_of(column.format).empty();
  };
  if (std::ranges::none_of(columns, is_special) &&
      std::ranges::none_of(table.columns,
                           [&](const Column& own) { return own.remarks.guessed_mark || is_special(own); }))
    return std::nullopt;
  std::optional<Table> changed;
  for (std::size_t j = 0; const ColumnSchema* trained : find(table.names())) {
    const Column& column = table.columns[j++];
    if (trained == nullptr) continue;
    const bool has_dates = trained->format.notation == Notation::date;
    std::optional<Column> other;
    if (column.kind == ColumnKind::category) {
      if (has_dates) other = on_the_clock(table, column, trained->format);
    } else if (trained->kind == ColumnKind::number) {
      check_numbers(table, column, trained->format);
    } else if (measure_of(column.format).empty()) {
      other = as_labels(column);
    }
    if (other) (changed ? *changed : changed.emplace(table)).columns[j - 1] = *std::move(other);
  }
  return changed;
}

Column as_labels(const Column& numbers) {
  Column labels{numbers.name, {}, ColumnKind::category};
  std::unordered_map<double, double> codes;
  numbers.scan([&](std::span<const double> values) {
    for (double value : values) {
      if (!std::isnan(value)) {
        const auto [code, is_new] = codes.try_emplace(value, codes.size());
        if (is_new) labels.levels.push_back(fmt::format("{}", value));
        value = code->second;
      }
      labels.values.push_back(value);
    }
  });
  return labels;
}

bool stands_for_none(const ColumnFormat& format, Moment date) {
  const double day = std::floor(date.local() / kSecondsPerDay);
  return std::ranges::any_of(format.no_dates, [&](double none) { return std::abs(day - none) <= 1; });
}

std::string unit_key(std::string_view unit) {
  static const std::map<std::string, std::string> signs{
      {"usd", "$"}, {"us$", "$"}, {"eur", "€"}, {"gbp", "£"}};
  std::string key = fold(unit);
  if (key.ends_with('.')) key.pop_back();
  if (key.size() > 2 && key.ends_with('s') && key[key.size() - 2] != '/') key.pop_back();
  const auto sign = signs.find(key);
  return sign == signs.end() ? key : sign->second;
}

}  // namespace credence
