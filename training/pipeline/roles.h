#pragma once

#include "credence/training/pipeline/registry.h"

namespace credence {

struct ColumnChoice {
  Roles roles;
  Json skipped = Json::array();  ///< The name and reason of each column that was left out unasked.
  std::vector<std::string> warnings{};
};

/// Which columns are targets and features. Unless `options.features` names them, it leaves out columns that
/// only tell rows apart, from which a network could learn nothing but noise. If a table has no target, all
/// its numeric columns are.
ColumnChoice choose_columns(const Table& table, const FitOptions& options);

/// The rows in which none of the columns is missing.
std::vector<std::int64_t> complete_rows(const std::vector<const Column*>& columns, std::int64_t rows);

}  // namespace credence
