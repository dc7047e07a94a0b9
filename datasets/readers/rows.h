#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "credence/datasets/readers/line_reader.h"

namespace arrow::csv {
class BlockParser;
}

namespace credence::readers {

inline constexpr std::size_t kMaxColumns = 100'000;
inline constexpr char kNoSeparator = '\0';

struct Dialect {
  char separator = kNoSeparator;  ///< A space stands for any run of spaces and tabs.
  bool quoting = true;
};

/// A quoted cell that does not end where a cell ends.
struct QuoteError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Appends the next row that is not empty to `out`, and returns the line on which it starts.
/// Does what Arrow's parser does not: drops padding around quotes and joins runs of spaces, and throws
/// `QuoteError` where the parser would let a stray quote swallow the following rows.
std::optional<std::int64_t> append_row(LineReader& lines, Dialect dialect, std::string& out);

/// Rows from `append_row`, split into cells by Arrow.
class Block {
 public:
  /// `lines` has each row's line. Refuses a row that has not `width` cells, by default as many as the first.
  Block(std::string_view text, std::vector<std::int64_t> lines, Dialect dialect, std::string_view source,
        std::optional<std::size_t> width = std::nullopt);

  [[nodiscard]] std::size_t width() const;
  [[nodiscard]] const std::vector<std::int64_t>& lines() const { return lines_; }
  /// Trimmed cells, which live as long as the block.
  [[nodiscard]] std::vector<std::string_view> column(std::size_t index) const;

 private:
  std::vector<std::int64_t> lines_;
  std::shared_ptr<arrow::csv::BlockParser> parser_;
};

}  // namespace credence::readers
