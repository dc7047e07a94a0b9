#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "credence/datasets/table.h"

namespace credence {

struct ReadOptions {
  bool header = true;                      ///< Without one, the columns are named 1, 2, ...
  std::vector<std::string> categorical{};  ///< Read as categories whatever they hold; names or positions.
  std::vector<std::string> missing{};      ///< Spellings of a missing cell, beyond the usual ones.
  std::vector<std::string> only{};         ///< If not empty, the other columns are not read.
  std::vector<std::string> ignore{};       ///< Columns that are not read.
  /// For a `TableStream` without a header: the columns' names, if the file has just that many.
  std::vector<std::string> names{};
  std::string encoding{};                 ///< Of text that is not UTF-8, as iconv names it.
  std::optional<DateOrder> date_order{};  ///< By default the dates themselves must show it.
  /// `read_table` keeps a table of more cells than this in a temporary file, as `Column::stored`.
  std::int64_t cells_in_memory = INT64_MAX;
  /// Columns that are read only to tell which rows belong together: numbers that are equal where the cells
  /// are. They are those that `only` and `ignore` leave out, up to this many, and always the one that `key`
  /// names.
  std::int64_t most_keys = 0;
  std::optional<std::string> key{};
};

/// Reads a whole file of delimited text or Parquet, or for "-" standard input, choosing each column's kind
/// from its cells. A column that is not read keeps its name and position, and all its cells are missing. Bad
/// input throws `std::invalid_argument`, with the file, the line and the column.
Table read_table(const std::filesystem::path& path, const ReadOptions& options = {});

/// Reads chosen columns of a file in batches, in constant memory.
class TableStream {
 public:
  /// Delivers `columns`, found by name, in the order given. The options choose no columns.
  TableStream(const std::filesystem::path& path, std::vector<ColumnRequest> columns,
              const ReadOptions& options = {});
  /// Delivers every column, as `read_table` does. The first batch settles the columns' kinds.
  explicit TableStream(const std::filesystem::path& path, const ReadOptions& options = {});
  ~TableStream();

  /// The next rows, or nothing at the end. Each batch has its own `levels`.
  /// With no columns requested, a batch has one unnamed column of missing cells, to carry the row count.
  std::optional<Table> next();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace credence
