#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "credence/datasets/readers/cell.h"
#include "credence/datasets/table.h"

namespace credence::readers {

/// What the columns of a file share.
struct CellRules {
  CellRules(std::string source_name, std::span<const std::string> missing);

  std::string source;
  std::vector<std::string> missing_words;  ///< The user's spellings of missing, folded.
  std::vector<double> missing_numbers;     ///< Those of them that are numbers.
  std::optional<DecimalMark> mark;         ///< The decimal mark of the file, where its columns agree.
};

/// The decimal mark that the first telling cell proves.
std::optional<DecimalMark> first_proven_mark(std::span<const std::string_view> cells);

/// Turns the cells of one column into values, a block at a time.
class ColumnBuilder {
 public:
  /// With no `kind`, the first block that has values chooses it. `rules` must outlive the builder.
  ColumnBuilder(std::string name, std::optional<ColumnKind> kind, const CellRules& rules);

  void append(std::span<const std::string_view> cells, std::span<const std::int64_t> lines);

  /// The cells appended since the last call. The first call settles the kind.
  Column take();

 private:
  [[nodiscard]] CellKind kind_of(std::string_view cell) const;
  void choose_kind(std::span<const std::string_view> cells);
  void choose_mark(std::span<const std::string_view> cells, std::span<const std::int64_t> lines);
  [[nodiscard]] double number(std::string_view cell, std::int64_t line) const;
  double category(std::string_view cell, std::int64_t line);
  void refuse_stray_words() const;
  [[noreturn]] void refuse_number(std::string_view cell, std::int64_t line) const;
  [[noreturn]] void refuse_cell(std::string_view cell, std::int64_t line, std::string_view problem) const;

  const CellRules* rules_;
  std::string name_;
  std::optional<ColumnKind> kind_;
  bool inferred_;
  bool settled_ = false;
  std::optional<DecimalMark> mark_;
  std::vector<double> values_;
  std::vector<std::string> levels_;
  std::vector<std::int64_t> level_lines_;          // Where each level first appears.
  std::unordered_map<std::string, double> codes_;  // By folded spelling; NaN for a spelling of missing.
};

}  // namespace credence::readers
