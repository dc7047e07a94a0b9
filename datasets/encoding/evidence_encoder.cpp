#include "credence/datasets/encoding/evidence_encoder.h"

#include <fmt/format.h>

namespace credence {
namespace {

constexpr std::size_t kMaxLevels = 2'000'000;

bool is_word_character(unsigned char c) { return std::isalnum(c) != 0 || c >= 0x80; }

at::Tensor matrix_of(const std::vector<const Column*>& columns, const std::vector<std::size_t>& which,
                     RowNumbers rows) {
  std::vector<const Column*> chosen(which.size());
  std::ranges::transform(which, chosen.begin(), [&](std::size_t j) { return columns[j]; });
  return number_matrix(chosen, rows);
}

}  // namespace

std::vector<std::string> EvidenceEncoder::Source::split(const std::string& cell) const {
  if (kind != "text") return {cell};
  std::vector<std::string> words;
  const std::string lower = fold(cell);
  for (auto first = lower.begin();
       (first = std::find_if(first, lower.end(), is_word_character)) != lower.end();) {
    const auto last = std::find_if_not(first, lower.end(), is_word_character);
    words.emplace_back(std::exchange(first, last), last);
  }
  return words;
}

void EvidenceEncoder::Source::add(const std::string& level) {
  if (index.try_emplace(fold(level), levels.size()).second) levels.push_back(level);
  if (levels.size() > kMaxLevels) {
    throw std::invalid_argument(
        fmt::format("column '{}' has more than {} categories or words", name, kMaxLevels));
  }
}

at::Tensor EvidenceEncoder::Source::count(const Column& column, RowNumbers rows, bool with_unknown) const {
  std::unordered_map<double, std::vector<std::int64_t>> known;  // each different cell is split once
  std::vector<std::int64_t> row_of, outcome_of;
  const std::vector<double> codes = column.at(rows);
  for (std::int64_t i = 0; i < std::ssize(rows); ++i) {
    const double code = codes[i];
    if (std::isnan(code)) continue;
    const auto [cell, is_new] = known.try_emplace(code);
    if (is_new) {
      for (const std::string& level : split(column.levels.at(static_cast<std::size_t>(code)))) {
        const auto found = index.find(fold(level));
        if (found != index.end() || with_unknown)
          cell->second.push_back(found != index.end() ? found->second : std::ssize(levels));
      }
    }
    outcome_of.insert(outcome_of.end(), cell->second.begin(), cell->second.end());
    row_of.resize(outcome_of.size(), i);
  }
  const at::Tensor places = at::stack({at::tensor(row_of, at::kLong), at::tensor(outcome_of, at::kLong)});
  return at::_sparse_coo_tensor_with_dims_and_tensors(
      2, 0, {std::ssize(rows), std::ssize(levels) + (with_unknown ? 1 : 0)}, places,
      at::ones({places.size(1)}, at::kDouble), at::dtype(at::kDouble).layout(at::kSparse));
}

EvidenceEncoder::EvidenceEncoder(const Json& features) {
  for (const Json& feature : features) {
    Source source{feature.at("name"), feature.at("kind")};
    source.levels = feature.value("levels", source.levels);
    for (std::int64_t i = 0; const std::string& level : source.levels)
      source.index.try_emplace(fold(level), i++);
    if (source.kind == "date") source.dates = feature.get<DateReading>();
    if (!source.has_levels()) (source.kind == "count" ? counts_ : numbers_).push_back(sources_.size());
    sources_.push_back(std::move(source));
  }
}

Json EvidenceEncoder::features() const {
  Json all = Json::array();
  for (const Source& source : sources_) {
    all.push_back({{"name", source.name}, {"kind", source.kind}});
    if (source.has_levels()) all.back()["levels"] = source.levels;
    if (source.dates) to_json(all.back(), *source.dates);
  }
  return all;
}

std::vector<ColumnRequest> EvidenceEncoder::columns() const {
  std::vector<ColumnRequest> requests;
  requests.reserve(sources_.size());
  for (const Source& source : sources_) {
    requests.push_back(source.dates ? source.dates->request(source.name)
                                    : ColumnRequest{source.name, source.has_levels() ? ColumnKind::category
                                                                                     : ColumnKind::number});
  }
  return requests;
}

std::vector<std::int64_t> EvidenceEncoder::outcomes() const {
  std::vector<std::int64_t> sizes;
  for (const Source& source : sources_) {
    if (source.has_levels()) sizes.push_back(std::ssize(source.levels));
  }
  sizes.push_back(std::ssize(counts_));
  return sizes;
}

void EvidenceEncoder::extend(const Table& table, RowNumbers rows) {
  for (std::size_t j = 0; const Column* column : require_columns(table, columns())) {
    Source& source = sources_[j++];
    if (!source.has_levels()) continue;
    std::vector<bool> seen(column->levels.size());
    for (const double value : present_values(*column, rows)) {
      const auto code = static_cast<std::size_t>(value);
      if (seen.at(code)) continue;
      seen[code] = true;
      for (const std::string& level : source.split(column->levels[code])) source.add(level);
    }
  }
}

EvidenceEncoder::Encoded EvidenceEncoder::encode(const Table& table, RowNumbers rows,
                                                 bool with_unknown) const {
  const std::vector<const Column*> found = require_columns(table, columns());
  Encoded encoded{matrix_of(found, numbers_, rows), {}};
  for (std::int64_t k = 0; k < numbers(); ++k) {
    if (const auto& dates = sources_[numbers_[k]].dates)
      encoded.first.select(1, k).copy_(at::tensor(dates->days(*found[numbers_[k]], rows), at::kDouble));
  }
  for (std::size_t j = 0; j < sources_.size(); ++j) {
    if (sources_[j].has_levels()) encoded.second.push_back(sources_[j].count(*found[j], rows, with_unknown));
  }
  const at::Tensor& counts = encoded.second.emplace_back(matrix_of(found, counts_, rows));
  if (counts_.empty()) return encoded;
  const at::Tensor negative = (counts.nan_to_num_(0) < 0).nonzero();
  if (negative.size(0) > 0) {
    const std::string& name = sources_[counts_[negative[0][1].item<std::int64_t>()]].name;
    throw std::invalid_argument(fmt::format("{}: column '{}' holds a negative count", table.source, name));
  }
  return encoded;
}

std::vector<Feature> EvidenceEncoder::raw_columns() const {
  std::vector<Feature> raw;
  for (const Source& source : sources_) {
    if (source.kind == "category") {
      raw.push_back({.name = source.name, .kind = ColumnKind::category, .levels = source.levels});
    } else {
      raw.resize(raw.size() + (source.kind == "text" ? source.levels.size() : 1));
    }
  }
  return raw;
}

EvidenceEncoder::Encoded EvidenceEncoder::encode(const at::Tensor& raw) const {
  std::vector<at::Tensor> numbers{raw.narrow(1, 0, 0)}, counts = numbers, multinomials;
  for (std::int64_t first = 0; const Source& source : sources_) {
    const std::int64_t levels = std::ssize(source.levels);
    const at::Tensor cells = raw.narrow(1, first, source.kind == "text" ? levels : 1);
    first += cells.sizes()[1];
    if (source.kind == "category") {
      multinomials.push_back((cells == raw.new_ones({levels}).cumsum(0) - 1).to(at::kDouble));
    } else if (source.kind == "number" || source.dates) {
      numbers.push_back(cells);
    } else {
      (source.kind == "text" ? multinomials : counts).push_back(cells.nan_to_num(0));
    }
  }
  multinomials.push_back(at::cat(counts, 1));
  return {at::cat(numbers, 1), multinomials};
}

}  // namespace credence
