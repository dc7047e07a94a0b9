#pragma once

#include "credence/models/kernels/number.h"

namespace credence::kernels {

/// One bin of a rational-quadratic spline, for vectors or for tensors: its corners, and the slopes there.
/// `xi` is a share of its width.
template <class T>
struct SplineBin {
  T x0, x1, y0, y1, d0, d1;

  [[nodiscard]] CREDENCE_INLINE T value_at(const T& xi) const {
    return y0 + (y1 - y0) * (mean_slope() * xi * xi + d0 * xi * (1.0F - xi)) / denominator(xi);
  }

  [[nodiscard]] CREDENCE_INLINE T slope_at(const T& xi) const {
    const T rest = 1.0F - xi;
    const T ratio = mean_slope() / denominator(xi);
    return ratio * ratio * (d1 * xi * xi + 2.0F * mean_slope() * xi * rest + d0 * rest * rest);
  }

  /// Solved for the odds xi / (1 - xi), whose discriminant is a sum of squares and so cannot cancel.
  template <class Where>
  [[nodiscard]] CREDENCE_INLINE T share_of_width(const T& y, const Where& where) const {
    const T eta = (y - y0) / (y1 - y0);
    const T below = 2.0F * mean_slope() * eta;
    const T above = 2.0F * mean_slope() * (1.0F - eta);
    const T tilt = (1.0F - eta) * d0 - eta * d1;
    const T root = where(tilt >= 0.0F, tilt, -tilt) + sqrt(tilt * tilt + below * above);
    return where(tilt >= 0.0F, below / (below + root), root / (root + above));
  }

  [[nodiscard]] CREDENCE_INLINE T mean_slope() const { return (y1 - y0) / (x1 - x0); }
  [[nodiscard]] CREDENCE_INLINE T denominator(const T& xi) const {
    const T s = mean_slope();
    return s + (d0 + d1 - 2.0F * s) * xi * (1.0F - xi);
  }
};

}  // namespace credence::kernels
