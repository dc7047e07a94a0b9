#pragma once

#include <torch/nn/module.h>

#include "credence/datasets/encoding/target.h"

namespace credence {

/// Maps between observed targets, as float64 [..., d], and the model's. It can be traced.
///
/// On the way, a value is u = (y - origin) / unit, then w, which is u or its warp, and then the model's z.
class TargetEncoder : public torch::nn::Module {
 public:
  explicit TargetEncoder(std::vector<Target> targets);

  [[nodiscard]] const std::vector<Target>& targets() const { return targets_; }
  [[nodiscard]] std::vector<ColumnRequest> columns() const;
  [[nodiscard]] bool has_ties() const { return has_ties_; }
  [[nodiscard]] bool has_bounds() const { return has_bounds_; }
  [[nodiscard]] bool has_warp() const { return has_warp_; }
  /// Whether u, as it is observed, is more than z between bounds: the map is not linear where the data lie,
  /// or there is a bound on a coarse grid.
  [[nodiscard]] bool bends() const { return bends_; }

  /// The observed values in those rows, on the CPU.
  [[nodiscard]] at::Tensor read(const Table& table, RowNumbers rows) const;
  /// -1 for a value below the least that can be observed, 1 for one above the greatest, and otherwise 0.
  [[nodiscard]] at::Tensor side_of_bounds(const at::Tensor& y) const;

  struct Interval {
    at::Tensor lower, upper;
  };
  /// The model's values that are observed as `y`: a point, a cell, or everything past a cap. A value outside
  /// the bounds is mapped as if there were none, so that its score stays finite.
  [[nodiscard]] Interval interval(const at::Tensor& y) const;
  /// What to add to the log score of that interval, [rows], for a score in the user's units.
  [[nodiscard]] at::Tensor log_jacobian(const at::Tensor& y, const Interval& interval) const;

  /// Each [d], and far away where there is none: the least and greatest u that count in a moment, and the z
  /// past which they stand for all others.
  [[nodiscard]] Interval bounds() const;
  [[nodiscard]] Interval edges() const;
  /// Each [d]: w = center + scale z, which is a warp from `low` to `high`.
  [[nodiscard]] std::array<at::Tensor, 4> center_scale_low_high() const;

  /// From y to z.
  [[nodiscard]] at::Tensor standardize(const at::Tensor& y) const { return to_model(in_units(y), {}); }
  /// From z to u, in its dtype, for moments. It leaves out bounds that lie far from the data.
  [[nodiscard]] at::Tensor unwarp(const at::Tensor& z) const { return from_model(z, confines_the_data_); }
  [[nodiscard]] at::Tensor in_users_units(const at::Tensor& u) const {
    return origin_ + unit_ * u.to(at::kDouble);
  }

  /// What is observed when the model's value is `z`.
  [[nodiscard]] at::Tensor observe(const at::Tensor& z) const { return round_and_clamp(z, step_); }
  /// The same for a quantile or a mode, which is rounded to `Target::coarse_step`.
  [[nodiscard]] at::Tensor summarize(const at::Tensor& z) const { return round_and_clamp(z, coarse_step_); }
  /// The standard deviation of what is observed, from the variance of u. A share `in_cells` of u was spread
  /// over its cell of the grid.
  [[nodiscard]] at::Tensor observed_std(const at::Tensor& variance, const at::Tensor& in_cells) const;
  /// A distribution over a few cells is not even within them. This replaces its mean and standard deviation,
  /// [rows, d] in the user's units, by sums over the cells. `cdf` takes the model's values [..., rows, d].
  void sum_narrow_moments(at::Tensor& mean, at::Tensor& std,
                          const std::function<at::Tensor(const at::Tensor&)>& cdf) const;
  /// An answer's mean and standard deviation as they are reported, after the `MomentCorrection`.
  [[nodiscard]] at::Tensor corrected_mean(const at::Tensor& mean) const;
  [[nodiscard]] at::Tensor corrected_std(const at::Tensor& std) const { return std * std_factor_; }

 private:
  [[nodiscard]] at::Tensor in_units(const at::Tensor& y) const { return (y - origin_) / unit_; }
  /// From u to z. Where `unbounded` is true, it does not release the value from its bounds.
  [[nodiscard]] at::Tensor to_model(const at::Tensor& u, const at::Tensor& unbounded) const;
  [[nodiscard]] at::Tensor from_model(const at::Tensor& z, bool confined) const;
  [[nodiscard]] at::Tensor round_and_clamp(const at::Tensor& z, const at::Tensor& step) const;

  std::vector<Target> targets_;
  bool has_grid_ = false, has_ties_ = false, has_bounds_ = false, has_warp_ = false, bends_ = false;
  bool has_few_cells_ = false, confines_ = false, confines_the_data_ = false;
  // Each is [d].
  at::Tensor origin_, unit_, low_, high_, center_, scale_, floor_, ceiling_;
  at::Tensor grid_origin_, step_, coarse_step_, decimal_;
  at::Tensor lower_cap_, upper_cap_, least_, greatest_, lower_edge_, upper_edge_, lowest_cell_, highest_cell_;
  at::Tensor least_counted_, greatest_counted_, mean_shift_, mean_factor_, std_factor_;
  std::vector<at::Tensor> from_, to_;  // the points of the reshaping
};

}  // namespace credence
