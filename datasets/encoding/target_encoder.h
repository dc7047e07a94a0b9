#pragma once

#include <torch/nn/module.h>

#include "credence/datasets/column_statistics.h"
#include "credence/datasets/encoding/columns.h"

namespace credence {

/// A numeric target. The model sees a continuous, standardized value; what is observed is that value in the
/// user's units, rounded to the grid and clamped to the caps.
struct Target {
  std::string name;
  Standardization standardization{};
  Ties ties{};

  /// Throws `std::invalid_argument` if the column has just one value.
  static Target fit(const Column& column, RowNumbers rows);
};

void to_json(Json& json, const Target& target);
void from_json(const Json& json, Target& target);

/// Maps between observed targets, as float64 [..., d], and the model's. It can be traced.
class TargetEncoder : public torch::nn::Module {
 public:
  explicit TargetEncoder(std::vector<Target> targets);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  [[nodiscard]] std::vector<ColumnRequest> columns() const;
  [[nodiscard]] bool has_caps() const { return has_caps_; }
  [[nodiscard]] bool has_ties() const { return has_caps_ || has_grid_; }

  /// The observed values in those rows, on the CPU.
  [[nodiscard]] at::Tensor read(const Table& table, RowNumbers rows) const;

  struct Interval {
    at::Tensor lower, upper;
  };
  /// The model's values that are observed as `y`: a point, a cell, or everything past a cap.
  [[nodiscard]] Interval interval(const at::Tensor& y) const;
  /// What to add to the log score of that interval, [rows], for a score in the user's units.
  [[nodiscard]] at::Tensor log_jacobian(const Interval& interval) const;
  /// The caps in the model's units, [d], far away where there is none.
  [[nodiscard]] Interval caps() const;

  [[nodiscard]] at::Tensor standardize(const at::Tensor& y) const { return (y - center_) / scale_; }
  [[nodiscard]] at::Tensor unstandardize(const at::Tensor& z) const {
    return center_ + scale_ * z.to(at::kDouble);
  }
  /// What is observed when the model's value is `z`.
  [[nodiscard]] at::Tensor observe(const at::Tensor& z) const;
  /// The same for a quantile or a mode. It is not rounded to a grid finer than 1% of the target's spread,
  /// where rounding would add noise and no meaning.
  [[nodiscard]] at::Tensor summarize(const at::Tensor& z) const;
  /// The standard deviation of what is observed, from the variance of the model's clamped value.
  [[nodiscard]] at::Tensor observed_std(const at::Tensor& variance) const;

 private:
  [[nodiscard]] at::Tensor round_and_clamp(const at::Tensor& y, const at::Tensor& step) const;

  std::vector<Target> targets_;
  bool has_grid_ = false;
  bool has_caps_ = false;
  at::Tensor center_, scale_, origin_, step_, coarse_step_, decimal_, lower_cap_, upper_cap_, lower_edge_,
      upper_edge_;
};

}  // namespace credence
