#pragma once

#include "credence/datasets/encoding/columns.h"

namespace credence {

/// Rows that fall into sets.
struct Partition {
  std::vector<std::int64_t> set_of;  ///< For each row. The sets are numbered from 0, in order of appearance.
  std::int64_t sets = 0;

  /// Joins the rows that have equal keys. A row whose key is NaN is a set by itself.
  static Partition by_keys(std::span<const double> keys);
  /// Of so many rows, each by itself.
  static Partition of_single_rows(std::int64_t rows) { return {all_rows(rows), rows}; }

  [[nodiscard]] std::vector<std::int64_t> sizes() const;
  /// The positions of each set's first row.
  [[nodiscard]] std::vector<std::int64_t> first_rows() const;
};

/// For each of the rows, a number that is the same only where all those columns are.
std::vector<double> keys_of_rows(const std::vector<const Column*>& columns, RowNumbers rows);

/// The sets of rows that are copies of each other: equal in all their features and targets, where the columns
/// have too many values for that to be chance. Rows that are equal by chance are separate evidence.
Partition find_copies(const std::vector<const Column*>& features, const std::vector<const Column*>& targets,
                      RowNumbers rows);

}  // namespace credence
