#pragma once

#include <ATen/core/Tensor.h>

#include "credence/datasets/encoding/columns.h"

namespace credence {

/// A target of classes. Its column may hold categories or numbers.
struct Labels {
  static constexpr std::size_t kMaxClasses = 1000;

  std::string name;
  /// Numbers in rising order, then words alphabetically. Of two classes, the second is the positive one.
  std::vector<std::string> levels{};
  ColumnKind read_as = ColumnKind::category;  ///< As a number, 1.0 is the class 1.

  static Labels fit(const Column& column, RowNumbers rows);
  /// Adds the classes that are new in those rows, and returns their positions in rising order.
  std::vector<std::int64_t> extend(const Table& table, RowNumbers rows);

  /// int64 [rows]: positions in `levels`, or -1 for a class that is not there. No cell may be missing.
  [[nodiscard]] at::Tensor encode(const Table& table, RowNumbers rows) const;
};

void to_json(Json& json, const Labels& labels);
void from_json(const Json& json, Labels& labels);

}  // namespace credence
