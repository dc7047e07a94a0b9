#include "credence/datasets/encoding/columns.h"

#include <cmath>
#include <numeric>
#include <stdexcept>
#include <unordered_map>

#include <ATen/ATen.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence {
namespace {

void check_column(const Table& table, const Column* column, const ColumnRequest& request, bool any_kind) {
  if (column == nullptr) {
    throw std::invalid_argument(fmt::format("{} has no column '{}'", table.source, request.name));
  }
  if (std::ssize(column->values) != table.rows()) {
    throw std::invalid_argument(fmt::format("{}: column '{}' has {} rows, but the first column has {}",
                                            table.source, request.name, column->values.size(), table.rows()));
  }
  if (!any_kind && column->kind != request.kind) {
    const bool wants_numbers = request.kind == ColumnKind::number;
    throw std::invalid_argument(fmt::format("{}: column '{}' holds {}, but the model needs {} there",
                                            table.source, request.name, wants_numbers ? "text" : "numbers",
                                            wants_numbers ? "numbers" : "categories"));
  }
}

}  // namespace

std::vector<std::int64_t> all_rows(std::int64_t count) {
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

std::vector<const Column*> require_columns(const Table& table, const std::vector<ColumnRequest>& requests,
                                           bool any_kind) {
  std::unordered_map<std::string_view, const Column*> by_name;
  for (const Column& column : table.columns) by_name.emplace(column.name, &column);
  std::vector<const Column*> columns;
  for (const ColumnRequest& request : requests) {
    const auto exact = by_name.find(request.name);
    check_column(table,
                 columns.emplace_back(exact != by_name.end() ? exact->second : table.find(request.name)),
                 request, any_kind);
  }
  return columns;
}

at::Tensor number_matrix(const std::vector<const Column*>& columns, RowNumbers rows) {
  const at::Tensor matrix = at::empty({std::ssize(rows), std::ssize(columns)}, at::kDouble);
  auto* cell = matrix.data_ptr<double>();
  for (const std::int64_t row : rows) {
    for (const Column* column : columns) *cell++ = column->values[row];
  }
  return matrix;
}

std::vector<double> present_values(const Column& column, RowNumbers rows) {
  std::vector<double> values;
  values.reserve(rows.size());
  for (const std::int64_t row : rows) {
    const double value = column.values[row];
    if (std::isinf(value))
      throw std::invalid_argument(fmt::format("column '{}' has an infinite value", column.name));
    if (!std::isnan(value)) values.push_back(value);
  }
  return values;
}

std::vector<std::int64_t> match_levels(const Column& column, const std::vector<std::string>& known) {
  std::unordered_map<std::string, std::int64_t> position;
  for (std::int64_t i = 0; i < std::ssize(known); ++i) position.emplace(fold(known[i]), i);
  std::vector<std::int64_t> matches;
  matches.reserve(column.levels.size());
  for (const std::string& level : column.levels) {
    const auto found = position.find(fold(level));
    matches.push_back(found == position.end() ? -1 : found->second);
  }
  return matches;
}

}  // namespace credence
