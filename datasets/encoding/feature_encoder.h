#pragma once

#include <torch/nn/module.h>

#include "credence/datasets/column_statistics.h"
#include "credence/datasets/encoding/calendar.h"

namespace credence {

/// How one column becomes a model's inputs.
struct Feature {
  /// The most common categories get an input each. The others, and those seen only once, count as missing.
  static constexpr std::size_t kMaxLevels = 500;

  std::string name;
  ColumnKind kind = ColumnKind::number;
  Standardization standardization{};
  std::vector<std::string> levels{};
  bool flags_missing = false;          ///< Whether an input says that the cell is missing.
  std::optional<DateReading> dates{};  ///< A date is a number, though its column holds categories.
  std::vector<double> periods{};       ///< A date also gives a sine and a cosine for each.

  static Feature fit(const Column& column, RowNumbers rows);
};

void to_json(Json& json, const Feature& feature);
void from_json(const Json& json, Feature& feature);

/// Turns features into inputs of about unit scale: first the numbers, then the waves of dates, the flags and
/// the categories.
///
/// A number is standardized in float64, and past `linear_range` standard deviations it grows only
/// logarithmically, so that one wild cell cannot swamp a network. A missing cell gives zeros, and a constant
/// column nothing.
class FeatureEncoder : public torch::nn::Module {
 public:
  explicit FeatureEncoder(std::vector<Feature> features, double linear_range = 4);

  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }
  [[nodiscard]] std::vector<ColumnRequest> columns() const;
  /// At least 1: with nothing to encode, the one input is always zero.
  [[nodiscard]] std::int64_t width() const { return std::max<std::int64_t>(used_, 1); }

  /// An input is (value - center) / scale, where a flag or a category has the value 0 or 1.
  struct Input {
    std::string name;
    double center = 0;
    double scale = 1;
  };
  [[nodiscard]] std::vector<Input> inputs() const;

  /// float32 [rows, width] on the CPU. Columns are found by name.
  [[nodiscard]] at::Tensor encode(const Table& table, RowNumbers rows) const;
  /// The same with one number for each category column, and the way from that to the inputs.
  [[nodiscard]] at::Tensor pack(const Table& table, RowNumbers rows) const;
  [[nodiscard]] at::Tensor unpack(const at::Tensor& packed) const;
  [[nodiscard]] std::int64_t packed_width() const { return plain_ + categories_; }
  /// The same from float64 [rows, features], with categories as positions in `levels`. It can be traced.
  [[nodiscard]] at::Tensor encode(const at::Tensor& raw) const;
  /// The same for one row, after checking it.
  void encode(std::span<const double> raw, std::span<float> inputs) const;

 private:
  /// A feature's first input of each sort, or -1.
  struct Places {
    std::int64_t number = -1, waves = -1, flag = -1, levels = -1, packed = -1;
  };

  [[nodiscard]] at::Tensor encode(const Table& table, RowNumbers rows, bool packed) const;
  [[nodiscard]] std::vector<double> raw_values(std::size_t j, const Column& column, RowNumbers rows) const;
  void encode_column(std::size_t j, std::span<const double> values, float* to, bool packed) const;

  std::vector<Feature> features_;
  std::vector<LevelIndex> indices_;
  double linear_range_;
  std::vector<Places> places_;
  std::int64_t used_ = 0;
  std::int64_t plain_ = 0;  // inputs before the categories
  std::int64_t categories_ = 0;
  at::Tensor number_source_, center_, scale_, wave_source_, frequency_, flag_source_, level_source_,
      level_code_;
};

}  // namespace credence
