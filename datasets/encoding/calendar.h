#pragma once
// Dates as numbers.

#include "credence/datasets/encoding/columns.h"

namespace credence {

/// How a model reads a column of dates: as days since 1970 began, by the cell's own clock.
struct DateReading {
  std::optional<DateOrder> order{};  ///< Of the training cells, unless they began with the year.

  /// Throws `std::invalid_argument` if the column's dates are ambiguous.
  static DateReading fit(const Column& column);

  [[nodiscard]] ColumnRequest request(std::string name) const {
    return {.name = std::move(name), .kind = ColumnKind::category, .dates = true, .date_order = order};
  }
  /// NaN where a cell is missing.
  [[nodiscard]] std::vector<double> days(const Column& column, RowNumbers rows) const;
};

/// Adds to a feature's JSON, and reads that.
void to_json(Json& json, const DateReading& reading);
void from_json(const Json& json, DateReading& reading);

/// The periods, in days, of the waves that can follow the hours, the weekdays and the seasons, if these dates
/// show them.
std::vector<double> calendar_periods(std::span<const double> days, std::size_t distinct);

}  // namespace credence
