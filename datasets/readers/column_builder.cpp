#include "credence/datasets/readers/column_builder.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/format.h>

#include "credence/datasets/readers/line_reader.h"

namespace credence::readers {
namespace {

constexpr double kMissingValue = std::numeric_limits<double>::quiet_NaN();
constexpr std::size_t kFewWords = 3;

bool holds_number(CellKind kind) { return kind == CellKind::number || kind == CellKind::formatted; }

}  // namespace

CellRules::CellRules(std::string source_name, std::span<const std::string> missing)
    : source(std::move(source_name)) {
  for (const auto& spelling : missing) {
    missing_words.push_back(fold(spelling));
    const auto value = parse_number(trim(spelling), proven_mark(trim(spelling)).value_or(DecimalMark::point));
    if (value) missing_numbers.push_back(*value);
  }
}

std::optional<DecimalMark> first_proven_mark(std::span<const std::string_view> cells) {
  for (const auto cell : cells) {
    if (const auto mark = proven_mark(cell)) return mark;
  }
  return std::nullopt;
}

ColumnBuilder::ColumnBuilder(std::string name, std::optional<ColumnKind> kind, const CellRules& rules)
    : rules_(&rules), name_(std::move(name)), kind_(kind), inferred_(!kind) {}

void ColumnBuilder::append(std::span<const std::string_view> cells, std::span<const std::int64_t> lines) {
  if (!kind_) choose_kind(cells);
  const bool numeric = kind_ == ColumnKind::number;
  if (numeric && !mark_) choose_mark(cells, lines);
  for (std::size_t i = 0; i < cells.size(); ++i) {
    values_.push_back(numeric ? number(cells[i], lines[i]) : category(cells[i], lines[i]));
  }
}

Column ColumnBuilder::take() {
  if (inferred_ && !settled_ && kind_ == ColumnKind::category) refuse_stray_words();
  const auto kind = kind_.value_or(levels_.empty() ? ColumnKind::number : ColumnKind::category);
  kind_ = kind;
  settled_ = true;
  codes_.clear();
  level_lines_.clear();
  return {.name = name_,
          .values = std::exchange(values_, {}),
          .kind = kind,
          .levels = std::exchange(levels_, {})};
}

CellKind ColumnBuilder::kind_of(std::string_view cell) const {
  const auto& words = rules_->missing_words;
  return !words.empty() && std::ranges::find(words, fold(cell)) != words.end() ? CellKind::missing
                                                                               : classify(cell);
}

void ColumnBuilder::choose_kind(std::span<const std::string_view> cells) {
  for (const auto cell : cells) {
    const CellKind kind = kind_of(cell);
    if (kind == CellKind::word) {
      kind_ = ColumnKind::category;
      return;
    }
    if (holds_number(kind)) kind_ = ColumnKind::number;
  }
  if (!kind_) return;
  // Earlier blocks held at most placeholders, which are missing among numbers.
  std::ranges::fill(values_, kMissingValue);
  levels_.clear();
}

void ColumnBuilder::choose_mark(std::span<const std::string_view> cells,
                                std::span<const std::int64_t> lines) {
  mark_ = first_proven_mark(cells);
  for (std::size_t i = 0; i < cells.size() && !mark_; ++i) {
    const auto cell = cells[i];
    if (std::ranges::none_of(cell, [](char c) { return c == '.' || c == ','; }) ||
        kind_of(cell) != CellKind::number) {
      continue;
    }
    if (!rules_->mark && cell.find(',') != std::string_view::npos) {
      refuse_cell(
          cell, lines[i],
          "is ambiguous, as the comma may mark decimals or thousands; save the file with decimal points "
          "and no thousands separators");
    }
    mark_ = rules_->mark.value_or(DecimalMark::point);
  }
}

double ColumnBuilder::number(std::string_view cell, std::int64_t line) const {
  const auto value = parse_number(cell, mark_.value_or(DecimalMark::point));
  if (value && std::ranges::find(rules_->missing_numbers, *value) != rules_->missing_numbers.end())
    return kMissingValue;
  if (value && !std::isinf(*value)) return *value;
  const CellKind kind = kind_of(cell);
  if (kind != CellKind::missing && kind != CellKind::placeholder) refuse_number(cell, line);
  return kMissingValue;
}

double ColumnBuilder::category(std::string_view cell, std::int64_t line) {
  const auto [entry, added] = codes_.try_emplace(fold(cell), kMissingValue);
  if (added && kind_of(cell) != CellKind::missing) {
    entry->second = static_cast<double>(levels_.size());
    levels_.emplace_back(cell);
    level_lines_.push_back(line);
  }
  return entry->second;
}

// Numbers with rare words, or with the same few words, are numbers with mistakes. Many words make codes.
void ColumnBuilder::refuse_stray_words() const {
  std::vector<CellKind> kinds(levels_.size());
  std::ranges::transform(levels_, kinds.begin(), classify);
  std::size_t numbers = 0;
  std::size_t words = 0;
  for (const double code : values_) {
    if (std::isnan(code)) continue;
    const CellKind kind = kinds[static_cast<std::size_t>(code)];
    if (holds_number(kind)) ++numbers;
    if (kind == CellKind::word) ++words;
  }
  const auto number_levels = static_cast<std::size_t>(std::ranges::count_if(kinds, holds_number));
  const auto word_levels = static_cast<std::size_t>(std::ranges::count(kinds, CellKind::word));
  const bool same_few = word_levels <= kFewWords && (numbers >= words || number_levels > word_levels);
  if (numbers >= 9 * words || same_few) {
    const auto first = static_cast<std::size_t>(std::ranges::find(kinds, CellKind::word) - kinds.begin());
    refuse_number(levels_.at(first), level_lines_.at(first));
  }
}

void ColumnBuilder::refuse_number(std::string_view cell, std::int64_t line) const {
  const CellKind kind = classify(cell);
  const std::string_view other_cures = inferred_ ? ", or name the column in --categorical or --ignore" : "";
  if (kind == CellKind::formatted) {
    refuse_cell(
        cell, line,
        fmt::format("is a number with a currency sign, a percent sign or an accountant's minus; save the "
                    "column as plain numbers{}",
                    other_cures));
  }
  if (kind == CellKind::number && !parse_number(cell, mark_.value_or(DecimalMark::point))) {
    refuse_cell(cell, line, "has another decimal mark than the numbers above it; use one mark throughout");
  }
  refuse_cell(cell, line,
              fmt::format("is {}; correct it, or name it in --missing{}",
                          kind == CellKind::number ? "infinite or too large" : "not a number", other_cures));
}

void ColumnBuilder::refuse_cell(std::string_view cell, std::int64_t line, std::string_view problem) const {
  refuse(rules_->source, line, fmt::format("{} in column {} {}", shown(cell), shown(name_), problem));
}

}  // namespace credence::readers
