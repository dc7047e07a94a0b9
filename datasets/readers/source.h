#pragma once

#include <memory>

#include "credence/datasets/readers/cell.h"
#include "credence/datasets/readers/table_reader.h"

namespace credence::readers {

/// An open file of either format, which is read a block of rows at a time.
class Source {
 public:
  virtual ~Source() = default;

  /// Moves to the next block, and returns its rows' lines: none at the end. Only the `wanted` columns, the
  /// same at every call, may then be asked for.
  virtual std::span<const std::int64_t> next_block(std::span<const std::size_t> wanted) = 0;
  /// Whether that was the last block.
  [[nodiscard]] virtual bool at_end() const = 0;

  /// A column's trimmed cells, valid within the block. Several threads may ask at once.
  virtual std::vector<std::string_view> text(std::size_t column) = 0;
  /// Its values, if the file itself says that they are numbers.
  virtual std::optional<std::vector<double>> numbers(std::size_t /*column*/) { return std::nullopt; }
  /// Whether any cell of the column can be had as text or as a number.
  [[nodiscard]] virtual bool is_plain(std::size_t /*column*/) const { return true; }
  /// The decimal mark on which the block's columns agree.
  virtual std::optional<DecimalMark> mark() { return std::nullopt; }

  std::string name;                  ///< For messages.
  std::vector<std::string> columns;  ///< An unnamed one is named by its position from 1.
  std::size_t spare_columns = 0;     ///< How many of the last are unnamed, and empty so far.
};

std::unique_ptr<Source> open_text(const std::filesystem::path& path, const ReadOptions& options);
std::unique_ptr<Source> open_parquet(const std::filesystem::path& path);

}  // namespace credence::readers
