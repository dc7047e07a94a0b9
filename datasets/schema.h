#pragma once

#include "credence/datasets/table.h"

namespace credence {

/// How one column of a training table was read.
struct ColumnSchema {
  std::string name;
  ColumnKind kind = ColumnKind::number;
  ColumnFormat format{};
};

/// How a training table was read. A model keeps it, and later files are read by it, so that a row's values
/// do not depend on the rows around it.
struct Schema {
  bool header = true;                   ///< Whether a text file names its columns.
  std::int64_t width = 0;               ///< The number of columns in the training table.
  std::vector<std::string> missing{};   ///< The user's own spellings of a missing cell.
  std::vector<ColumnSchema> columns{};  ///< Those that the model reads.

  /// Returns the schema of the table's columns that are in `used`.
  static Schema of(const Table& table, std::span<const Column* const> used);

  /// Returns, for each name, its column here or null. Names match as in `find_name`.
  [[nodiscard]] std::vector<const ColumnSchema*> find(std::span<const std::string> names) const;

  /// Makes a table that was read by itself, or built in memory, mean what the training table did. It puts
  /// times on the training clock, blanks the dates that stand for "none", and turns codes that were read as
  /// numbers into labels. Returns nothing if the table needs no change. Throws `std::invalid_argument` if a
  /// column has another unit, or its decimal mark was guessed wrongly.
  [[nodiscard]] std::optional<Table> conform(const Table& table) const;
};

/// A table as a schema means it. It is copied only if it must change, so it must outlive this object.
class ConformedTable {
 public:
  ConformedTable(const Schema& schema, const Table& table) : given_(table), changed_(schema.conform(table)) {}
  [[nodiscard]] const Table& operator*() const { return changed_ ? *changed_ : given_; }

 private:
  const Table& given_;
  std::optional<Table> changed_;
};

/// Returns a column of categories whose levels are those numbers.
Column as_labels(const Column& numbers);

/// Returns whether a date is one of a column's `no_dates`, give or take the day that a zone may move it.
bool stands_for_none(const ColumnFormat& format, Moment date);

/// Returns the form in which units are compared, so that "Miles" is "mile" and "USD" is "$".
std::string unit_key(std::string_view unit);

}  // namespace credence
