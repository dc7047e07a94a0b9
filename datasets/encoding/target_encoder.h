#pragma once

#include <torch/nn/module.h>

#include "credence/datasets/column_statistics.h"
#include "credence/datasets/encoding/columns.h"

namespace credence {

/// A numeric target. The model sees a continuous value, warped if it is skewed, and standardized. What is
/// observed is that value in the user's units, rounded to the grid and clamped to the caps.
struct Target {
  std::string name;
  Standardization standardization{};  ///< Of the warped value.
  Ties ties{};
  std::optional<Warp> warp{};
  bool never_negative = false;

  /// Throws `std::invalid_argument` if the column has just one value.
  static Target fit(const Column& column, RowNumbers rows);

  [[nodiscard]] bool is_count() const {
    return never_negative && ties.grid && ties.grid->step == 1 && has_cell_at_zero();
  }
  [[nodiscard]] bool has_cell_at_zero() const;
  /// `TargetEncoder::summarize` for one number.
  [[nodiscard]] double summarize(double z) const;
};

void to_json(Json& json, const Target& target);
void from_json(const Json& json, Target& target);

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
  /// Whether u, as it is observed, is more than z between bounds: there is a warp, or a bound on a coarse
  /// grid.
  [[nodiscard]] bool bends() const { return bends_; }

  /// The observed values in those rows, on the CPU.
  [[nodiscard]] at::Tensor read(const Table& table, RowNumbers rows) const;

  struct Interval {
    at::Tensor lower, upper;
  };
  /// The model's values that are observed as `y`: a point, a cell, or everything past a cap.
  [[nodiscard]] Interval interval(const at::Tensor& y) const;
  /// What to add to the log score of that interval, [rows], for a score in the user's units.
  [[nodiscard]] at::Tensor log_jacobian(const at::Tensor& y, const Interval& interval) const;

  /// Each [d], and far away where there is none: the least and greatest u that can be observed, and the z
  /// past which they are.
  [[nodiscard]] Interval bounds() const;
  [[nodiscard]] Interval edges() const;
  /// Each [d]: w = center + scale z, which is a warp from `low` to `high`.
  [[nodiscard]] std::array<at::Tensor, 4> center_scale_low_high() const;

  [[nodiscard]] at::Tensor standardize(const at::Tensor& y) const;
  /// From z to u, in its dtype, and from u to y.
  [[nodiscard]] at::Tensor unwarp(const at::Tensor& z) const;
  [[nodiscard]] at::Tensor in_users_units(const at::Tensor& u) const {
    return origin_ + unit_ * u.to(at::kDouble);
  }

  /// What is observed when the model's value is `z`.
  [[nodiscard]] at::Tensor observe(const at::Tensor& z) const { return round_and_clamp(z, step_); }
  /// The same for a quantile or a mode. Unless it is a count, it is not rounded to a grid finer than 1% of
  /// the target's spread, where rounding would add noise and no meaning.
  [[nodiscard]] at::Tensor summarize(const at::Tensor& z) const { return round_and_clamp(z, coarse_step_); }
  /// The standard deviation of what is observed, from the variance of u. A share `in_cells` of u was spread
  /// over its cell of the grid.
  [[nodiscard]] at::Tensor observed_std(const at::Tensor& variance, const at::Tensor& in_cells) const;
  /// A distribution over a few cells is not even within them. This replaces its mean and standard deviation,
  /// [rows, d] in the user's units, by sums over the cells. `cdf` takes the model's values [..., rows, d].
  void sum_narrow_moments(at::Tensor& mean, at::Tensor& std,
                          const std::function<at::Tensor(const at::Tensor&)>& cdf) const;

 private:
  [[nodiscard]] at::Tensor round_and_clamp(const at::Tensor& z, const at::Tensor& step) const;

  std::vector<Target> targets_;
  bool has_grid_ = false, has_ties_ = false, has_bounds_ = false, has_warp_ = false, bends_ = false;
  bool has_few_cells_ = false;
  at::Tensor origin_, unit_, low_, high_, center_, scale_;
  at::Tensor grid_origin_, step_, coarse_step_, decimal_;
  at::Tensor lower_cap_, upper_cap_, least_, lower_edge_, upper_edge_, open_cell_;
};

}  // namespace credence
