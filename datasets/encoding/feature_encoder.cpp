#include "credence/datasets/encoding/feature_encoder.h"

#include <ATen/Parallel.h>

namespace credence {
namespace {

constexpr double kOrdinaryReach = 20;

double within(double z, double range) { return std::clamp(z, -range, range); }
at::Tensor within(const at::Tensor& z, double range) { return z.clamp(-range, range); }

/// For one number or a tensor of them.
template <class T>
T standardize(const T& value, const T& center, const T& scale, double linear_range) {
  using std::abs, std::copysign, std::log1p;
  const T z = within((value - center) / scale, 1e300);
  const T linear = within(z, linear_range);
  if constexpr (std::is_same_v<T, double>) {
    if (z == linear) return z;
  }
  return linear + copysign(log1p(abs(z - linear)), z);
}

}  // namespace

Feature Feature::fit(const Column& column, RowNumbers rows) {
  const std::vector<double> values = present_values(column, rows);
  Feature feature{.name = column.name, .kind = column.kind};
  std::size_t known = values.size();
  if (column.kind == ColumnKind::number) {
    feature.standardization = standardization_of(values, kOrdinaryReach);
  } else {
    // Ties keep their order of appearance, which does not depend on how the file spells them.
    std::vector<std::size_t> counts(column.levels.size());
    std::vector<std::size_t> order;
    for (const double code : values) {
      if (++counts.at(static_cast<std::size_t>(code)) == 2) order.push_back(static_cast<std::size_t>(code));
    }
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t code) { return counts[code]; });
    order.resize(std::min(order.size(), kMaxLevels));
    known = 0;
    for (const std::size_t code : order) {
      feature.levels.push_back(column.levels[code]);
      known += counts[code];
    }
  }
  feature.flags_missing = known > 0 && known < rows.size();
  return feature;
}

void to_json(Json& json, const Feature& feature) {
  json = {{"name", feature.name}};
  if (feature.kind == ColumnKind::number) {
    json.update({{"kind", "number"},
                 {"center", feature.standardization.center},
                 {"scale", feature.standardization.scale}});
  } else {
    json.update({{"kind", "category"}, {"levels", feature.levels}});
  }
  json["flags_missing"] = feature.flags_missing;
}

void from_json(const Json& json, Feature& feature) {
  json.at("name").get_to(feature.name);
  json.at("flags_missing").get_to(feature.flags_missing);
  if (json.at("kind") == "number") {
    feature.standardization = {json.at("center"), json.at("scale")};
  } else {
    feature.kind = ColumnKind::category;
    json.at("levels").get_to(feature.levels);
  }
}

FeatureEncoder::FeatureEncoder(std::vector<Feature> features, double linear_range)
    : features_(std::move(features)), linear_range_(linear_range), places_(features_.size()) {
  std::vector<std::int64_t> number_source, flag_source, level_source;
  std::vector<double> center, scale, level_code;
  const std::int64_t count = std::ssize(features_);
  for (std::int64_t j = 0; j < count; ++j) {
    if (features_[j].standardization.scale == 0) continue;
    places_[j].number = used_++;
    number_source.push_back(j);
    center.push_back(features_[j].standardization.center);
    scale.push_back(features_[j].standardization.scale);
  }
  for (std::int64_t j = 0; j < count; ++j) {
    if (!features_[j].flags_missing) continue;
    places_[j].flag = used_++;
    flag_source.push_back(j);
  }
  for (std::int64_t j = 0; j < count; ++j) {
    if (features_[j].levels.size() < 2) continue;
    places_[j].levels = used_;
    for (std::size_t code = 0; code < features_[j].levels.size(); ++code, ++used_) {
      level_source.push_back(j);
      level_code.push_back(static_cast<double>(code));
    }
  }
  number_source_ = register_buffer("number_source", at::tensor(number_source, at::kLong));
  center_ = register_buffer("center", at::tensor(center, at::kDouble));
  scale_ = register_buffer("scale", at::tensor(scale, at::kDouble));
  flag_source_ = register_buffer("flag_source", at::tensor(flag_source, at::kLong));
  level_source_ = register_buffer("level_source", at::tensor(level_source, at::kLong));
  level_code_ = register_buffer("level_code", at::tensor(level_code, at::kDouble));
}

std::vector<ColumnRequest> FeatureEncoder::columns() const {
  std::vector<ColumnRequest> requests;
  requests.reserve(features_.size());
  for (const Feature& feature : features_) requests.push_back({feature.name, feature.kind});
  return requests;
}

std::vector<FeatureEncoder::Input> FeatureEncoder::inputs() const {
  std::vector<Input> all(used_);
  for (std::size_t j = 0; j < features_.size(); ++j) {
    const Feature& feature = features_[j];
    const auto [number, flag, levels] = places_[j];
    if (number >= 0)
      all[number] = {feature.name, feature.standardization.center, feature.standardization.scale};
    if (flag >= 0) all[flag].name = feature.name + " is missing";
    for (std::size_t k = 0; levels >= 0 && k < feature.levels.size(); ++k) {
      all[levels + k].name = feature.name + "=" + feature.levels[k];
    }
  }
  return all;
}

at::Tensor FeatureEncoder::encode(const Table& table, RowNumbers rows) const {
  const std::vector<const Column*> sources = require_columns(table, columns());
  std::vector<std::vector<std::int64_t>> codes(features_.size());
  for (std::size_t j = 0; j < features_.size(); ++j)
    codes[j] = match_levels(*sources[j], features_[j].levels);
  const std::int64_t stride = width();
  const at::Tensor result = at::zeros({std::ssize(rows), stride}, at::kFloat);
  auto* const all = result.data_ptr<float>();
  const auto encode_column = [&](std::size_t j, std::int64_t begin, std::int64_t end) {
    const auto [center, scale] = features_[j].standardization;
    const auto [number, flag, levels] = places_[j];
    const bool is_category = features_[j].kind == ColumnKind::category;
    const double* values = sources[j]->values.data();
    for (std::int64_t i = begin; i < end; ++i) {
      const double value = values[rows[i]];
      float* row = all + i * stride;
      const std::int64_t code =
          is_category && !std::isnan(value) ? codes[j].at(static_cast<std::size_t>(value)) : 0;
      if (std::isnan(value) || code < 0) {
        if (flag >= 0) row[flag] = 1;
      } else if (number >= 0) {
        row[number] = static_cast<float>(standardize(value, center, scale, linear_range_));
      } else if (levels >= 0) {
        row[levels + code] = 1;
      }
    }
  };
  constexpr std::int64_t kBlock = 256;  // rows whose output stays in the cache from column to column
  at::parallel_for(0, std::ssize(rows), 8 * kBlock, [&](std::int64_t begin, std::int64_t end) {
    for (; begin < end; begin += kBlock) {
      for (std::size_t j = 0; j < features_.size(); ++j)
        encode_column(j, begin, std::min(begin + kBlock, end));
    }
  });
  return result;
}

at::Tensor FeatureEncoder::encode(const at::Tensor& raw) const {
  const at::Tensor numbers = standardize(raw.index_select(1, number_source_), center_, scale_, linear_range_);
  const at::Tensor all =
      at::cat({numbers.nan_to_num(0).to(at::kFloat), raw.index_select(1, flag_source_).isnan(),
               raw.index_select(1, level_source_) == level_code_},
              1);
  return used_ > 0 ? all : at::constant_pad_nd(all, {0, 1});
}

}  // namespace credence
