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
  /// The position of each set's first row, and its number among the `rows` that were partitioned.
  [[nodiscard]] std::vector<std::int64_t> first_rows() const;
  [[nodiscard]] std::vector<std::int64_t> first_of(RowNumbers rows) const;
};

/// For each of the rows, a number that is the same only where all those columns are.
std::vector<double> keys_of_rows(const std::vector<const Column*>& columns, RowNumbers rows);

/// For each of some rows that all differ in those columns, whether its cells are so common that even
/// independent columns would repeat it.
std::vector<bool> could_recur_by_chance(const std::vector<const Column*>& columns, RowNumbers different);

/// Of rows that are `equal` in all their features and targets, the sets that are copies of each other: those
/// whose columns have too many values for it to be chance. Rows that are equal by chance are separate
/// evidence.
Partition copies_among(const Partition& equal, const std::vector<const Column*>& features,
                       const std::vector<const Column*>& targets, RowNumbers rows);

}  // namespace credence
