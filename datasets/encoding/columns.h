#pragma once
// What the encodings share for reading a table's columns.

#include <span>

#include <nlohmann/json.hpp>

#include "credence/datasets/table.h"

namespace credence {

/// Keeps its keys in the order of writing, which is the order for reading.
using Json = nlohmann::ordered_json;
using RowNumbers = std::span<const std::int64_t>;

/// 0, 1, ..., count - 1.
std::vector<std::int64_t> all_rows(std::int64_t count);

/// The columns of those names and kinds. Throws `std::invalid_argument` if the table lacks one.
std::vector<const Column*> require_columns(const Table& table, const std::vector<ColumnRequest>& requests);

/// The values in those rows, without the missing ones.
std::vector<double> present_values(const Column& column, RowNumbers rows);

/// For each of a column's levels, its position among `known`, or -1.
std::vector<std::int64_t> match_levels(const Column& column, const std::vector<std::string>& known);

}  // namespace credence
