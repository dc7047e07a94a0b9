#pragma once
// Monotone maps of single numbers, as values. Their parameters broadcast against the input.

#include "credence/models/distributions/distribution.h"

namespace credence {

/// y = (x + shift) exp(log_scale). Without `log_scale` it keeps volume.
struct Affine {
  Tensor shift;
  Tensor log_scale{};

  [[nodiscard]] Mapped forward(const Tensor& x) const;
  [[nodiscard]] Mapped inverse(const Tensor& y) const;
};

/// A monotone rational-quadratic spline (Durkan et al., 2019), and the identity outside its knots.
class RationalQuadratic {
 public:
  /// Each is [..., bins + 1]. The knots rise and the slopes are positive.
  RationalQuadratic(Tensor x_knots, Tensor y_knots, Tensor slopes);
  /// From any numbers [..., 3 bins - 1], as `kernels::Spline` lays them out. Zeros give the identity.
  static RationalQuadratic from_parameters(const Tensor& parameters, double bound);

  [[nodiscard]] Mapped forward(const Tensor& x) const;
  [[nodiscard]] Mapped inverse(const Tensor& y) const;

 private:
  struct Bin;
  [[nodiscard]] Bin find(const Tensor& value, const Tensor& knots) const;
  [[nodiscard]] Mapped fused_inverse(const Tensor& y) const;

  Tensor x_knots_, y_knots_, slopes_;
};

}  // namespace credence
