#pragma once
// The inverse mass matrix, and its estimate from draws and gradients. Not part of the public interface.

#include "credence/training/samplers/log_density.h"

namespace credence::samplers {

/// A factor L of the inverse mass matrix L L^T. It stretches a few orthogonal directions, and then scales
/// each coordinate.
struct Metric {
  /// Replaces `v` by its product with the part of L that stretches, which is symmetric.
  void stretch(std::span<double> v, Vector& room) const;
  /// Returns the log of L's determinant.
  [[nodiscard]] double log_volume() const;

  Vector scales;
  /// These are unit vectors, row after row, and the factor along each.
  Vector directions{}, factors{};
};

/// A position, and the log density's gradient there.
struct Visit {
  Vector x, gradient;
};

/// Returns the metric under which the visits look most like those of a standard normal, in Fisher divergence
/// (Seyboldt et al., 2026). For a normal target the gradients make it exact, however the positions lie.
///
/// It stretches only directions whose variance is off by a factor of 2, unless `keeps_all` is set. A
/// coordinate that has not moved keeps its `earlier` scale.
Metric estimate_metric(std::span<const Visit> visits, const Metric& earlier, bool keeps_all);

}  // namespace credence::samplers
