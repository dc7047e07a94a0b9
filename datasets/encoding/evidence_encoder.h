#pragma once

#include <unordered_map>

#include "credence/datasets/encoding/feature_encoder.h"

namespace credence {

/// Turns columns into what naive Bayes counts: numbers as they are, and counts of categories and words.
/// Its lists of categories and words grow as it sees more rows.
class EvidenceEncoder {
 public:
  /// Each feature has a "name" and a "kind": number, date, count, category or text. The last two have
  /// "levels".
  explicit EvidenceEncoder(const Json& features);
  [[nodiscard]] Json features() const;

  [[nodiscard]] std::vector<ColumnRequest> columns() const;
  [[nodiscard]] std::int64_t numbers() const { return std::ssize(numbers_); }
  /// For each category or text column, and then for the count columns together.
  [[nodiscard]] std::vector<std::int64_t> outcomes() const;

  /// Learns the categories and words of those rows.
  void extend(const Table& table, RowNumbers rows);

  /// float64 [rows, numbers], and for each multinomial float64 [rows, outcomes]. Unknown levels are left out,
  /// or `with_unknown` are one more outcome of their column.
  using Encoded = std::pair<at::Tensor, std::vector<at::Tensor>>;
  [[nodiscard]] Encoded encode(const Table& table, RowNumbers rows, bool with_unknown = false) const;

  /// The same from one tensor, which can be traced. It has the columns of `raw_columns`: a text is as many
  /// columns as it has words, holding their counts.
  [[nodiscard]] Encoded encode(const at::Tensor& raw) const;
  [[nodiscard]] std::vector<Feature> raw_columns() const;

 private:
  struct Source {
    std::string name, kind;
    std::vector<std::string> levels{};
    std::unordered_map<std::string, std::int64_t> index{};  // by folded spelling
    std::optional<DateReading> dates{};

    [[nodiscard]] bool has_levels() const { return kind == "category" || kind == "text"; }
    /// A cell's levels: itself, or its words.
    [[nodiscard]] std::vector<std::string> split(const std::string& cell) const;
    void add(const std::string& level);
    [[nodiscard]] at::Tensor count(const Column& column, RowNumbers rows, bool with_unknown) const;
  };

  std::vector<Source> sources_;
  std::vector<std::size_t> numbers_, counts_;  // positions in `sources_`
};

}  // namespace credence
