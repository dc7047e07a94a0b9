#include "credence/datasets/readers/table_reader.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

#include "credence/datasets/readers/column_builder.h"
#include "credence/datasets/readers/layout.h"

namespace credence {
namespace readers {
namespace {

constexpr std::size_t kBlockBytes = std::size_t{1} << 20U;
constexpr std::size_t kBlockRows = std::size_t{1} << 16U;

// An open file, whose blocks of rows go to the builders of the selected columns.
class TableFile {
 public:
  TableFile(const std::filesystem::path& path, const ReadOptions& options)
      : lines_(path),
        layout_(detect_layout(lines_, options.header)),
        rules_(lines_.source(), options.missing),
        next_line_(layout_.lines_above + 1) {}

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const std::string& source() const { return lines_.source(); }
  [[nodiscard]] std::int64_t last_row_line() const { return last_row_line_; }
  [[nodiscard]] bool at_end() { return !has_row(); }

  void select(std::size_t position, std::string name, std::optional<ColumnKind> kind) {
    selected_.emplace_back(position, ColumnBuilder(std::move(name), kind, rules_));
  }

  // Returns the number of rows read: 0 at the end.
  std::size_t read_block() {
    const bool first = last_row_line_ == 0;
    auto row_lines = gather_rows();
    if (row_lines.empty()) return 0;
    last_row_line_ = row_lines.back();
    const Block block(text_, std::move(row_lines), layout_.dialect, source(), layout_.names.size());
    if (first) rules_.mark = agreed_mark(block);
    for (auto& [position, builder] : selected_) builder.append(block.column(position), block.lines());
    return block.lines().size();
  }

  // The selected columns of the rows read since the last call.
  Table take() {
    Table table{.columns = {}, .source = source()};
    for (auto& [position, builder] : selected_) table.columns.push_back(builder.take());
    return table;
  }

 private:
  static std::optional<DecimalMark> agreed_mark(const Block& block) {
    std::optional<DecimalMark> agreed;
    for (std::size_t i = 0; i < block.width(); ++i) {
      const auto mark = first_proven_mark(block.column(i));
      if (mark && agreed && mark != agreed) return std::nullopt;
      if (mark) agreed = mark;
    }
    return agreed;
  }

  bool has_row() {
    if (row_.empty()) row_line_ = append_row(lines_, layout_.dialect, row_).value_or(0);
    return !row_.empty();
  }

  std::vector<std::int64_t> gather_rows() {
    // With one column, an empty line above a row is how a spreadsheet saves a missing cell.
    const bool keep_gaps = layout_.names.size() - layout_.spare_columns == 1;
    std::vector<std::int64_t> row_lines;
    text_.clear();
    while (text_.size() < kBlockBytes && row_lines.size() < kBlockRows && has_row()) {
      if (keep_gaps && next_line_ < row_line_) {
        text_.append(layout_.spare_columns, layout_.dialect.separator) += '\n';
        row_lines.push_back(next_line_++);
        continue;
      }
      text_ += row_;
      row_.clear();
      row_lines.push_back(row_line_);
      next_line_ = lines_.line() + 1;
    }
    return row_lines;
  }

  LineReader lines_;
  Layout layout_;
  CellRules rules_;
  std::vector<std::pair<std::size_t, ColumnBuilder>> selected_;
  std::string text_;
  std::string row_;  // Read, but waiting behind the empty lines above it.
  std::int64_t row_line_ = 0;
  std::int64_t next_line_;
  std::int64_t last_row_line_ = 0;
};

Column missing_column(std::string name, std::size_t rows) {
  return {.name = std::move(name), .values = std::vector(rows, std::numeric_limits<double>::quiet_NaN())};
}

std::vector<bool> mark_columns(const TableFile& file, const std::vector<std::string>& references) {
  std::vector<bool> marked(file.layout().names.size());
  for (const auto& reference : references)
    marked[resolve_column(file.layout().names, reference, file.source())] = true;
  return marked;
}

// A spreadsheet's sums would pass for one more, extreme, observation.
void refuse_total_row(const Table& table, std::int64_t line) {
  for (const Column& column : table.columns) {
    if (column.levels.empty() || std::isnan(column.values.back())) continue;
    const std::string& label = column.levels[static_cast<std::size_t>(column.values.back())];
    const std::string folded = fold(label);
    if ((folded == "total" || folded == "totals" || folded == "total:" || folded == "grand total") &&
        std::ranges::count(column.values, column.values.back()) == 1) {
      refuse(table.source, line,
             fmt::format(
                 "{} in column {} looks like a row of totals; remove the row, or relabel it if it is data",
                 shown(label), shown(column.name)));
    }
  }
}

// Selects a file's columns as the options say, and puts what is read back among the columns that are not.
class AllColumns {
 public:
  AllColumns(TableFile& file, const ReadOptions& options) {
    const auto& names = file.layout().names;
    const auto categorical = mark_columns(file, options.categorical);
    const auto only = mark_columns(file, options.only);
    const auto ignored = mark_columns(file, options.ignore);
    for (std::size_t i = 0; i < names.size(); ++i) {
      is_read_.push_back((options.only.empty() || only[i]) && !ignored[i]);
      if (is_read_[i])
        file.select(i, names[i], categorical[i] ? std::optional(ColumnKind::category) : std::nullopt);
      // Separators at the ends of the lines make no columns, unless the caller asked about them.
      if (i < names.size() - file.layout().spare_columns || only[i] || ignored[i] || categorical[i])
        width_ = i + 1;
    }
  }

  // The `rows` rows read since the last call.
  Table take(TableFile& file, std::size_t rows) {
    if (rows == 0) throw std::invalid_argument(fmt::format("{} has a header but no rows", file.source()));
    Table read = file.take();
    if (file.at_end()) refuse_total_row(read, file.last_row_line());
    Table table{.columns = {}, .source = file.source()};
    auto next = read.columns.begin();
    for (std::size_t i = 0; i < is_read_.size(); ++i) {
      table.columns.push_back(is_read_[i] ? std::move(*next++)
                                          : missing_column(file.layout().names[i], rows));
      if (!settled_ && i >= width_ &&
          !std::ranges::all_of(table.columns[i].values, [](double x) { return std::isnan(x); }))
        width_ = i + 1;
    }
    settled_ = true;
    table.columns.resize(width_);
    return table;
  }

 private:
  std::vector<bool> is_read_;
  std::size_t width_ = 0;
  bool settled_ = false;
};

}  // namespace
}  // namespace readers

Table read_table(const std::filesystem::path& path, const ReadOptions& options) {
  readers::TableFile file(path, options);
  readers::AllColumns columns(file, options);
  std::size_t rows = 0;
  while (const std::size_t count = file.read_block()) rows += count;
  return columns.take(file, rows);
}

struct TableStream::State : readers::TableFile {
  using TableFile::TableFile;
  std::optional<readers::AllColumns> all_columns;
};

TableStream::TableStream(const std::filesystem::path& path, const ReadOptions& options)
    : state_(std::make_unique<State>(path, options)) {
  state_->all_columns.emplace(*state_, options);
}

TableStream::TableStream(const std::filesystem::path& path, std::vector<ColumnRequest> columns,
                         const ReadOptions& options)
    : state_(std::make_unique<State>(path, options)) {
  const readers::Layout& layout = state_->layout();
  const bool renamed = !options.header && options.names.size() == layout.names.size() - layout.spare_columns;
  const auto& names = renamed ? options.names : layout.names;
  // An index spares a wide table one search for each column; `find_name` settles the rest.
  std::unordered_multimap<std::string, std::size_t> index;
  for (std::size_t i = 0; i < names.size(); ++i) index.emplace(fold(names[i]), i);
  for (auto& [name, kind] : columns) {
    const std::string key = fold(name);
    const auto position = index.count(key) == 1 ? index.find(key)->second : find_name(names, name);
    if (!position) {
      throw std::invalid_argument(fmt::format("{} has no column {}; its {} columns go from {} to {}",
                                              state_->source(), readers::shown(name), names.size(),
                                              readers::shown(names.front()), readers::shown(names.back())));
    }
    state_->select(*position, std::move(name), kind);
  }
}

TableStream::~TableStream() = default;

std::optional<Table> TableStream::next() {
  const std::size_t rows = state_->read_block();
  auto& all_columns = state_->all_columns;
  // As in `read_table`, a file with no rows at all is refused.
  if (all_columns && (rows > 0 || state_->last_row_line() == 0)) return all_columns->take(*state_, rows);
  if (rows == 0) return std::nullopt;
  Table batch = state_->take();
  if (batch.columns.empty()) batch.columns.push_back(readers::missing_column("", rows));
  return batch;
}

}  // namespace credence
