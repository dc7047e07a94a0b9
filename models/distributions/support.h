#pragma once

#include "credence/models/distributions/distribution.h"

namespace credence {

/// The values that a distribution can take. One without a `support()` may take any.
struct Support {
  enum class Kind : std::uint8_t { real, positive, interval, simplex, log_simplex, discrete };

  Kind kind = Kind::real;
  Tensor lower{}, upper{};  ///< Of an interval.

  /// The shape of the free numbers behind a value: a simplex has one fewer along its last axis.
  [[nodiscard]] Shape free_shape(Shape value) const;
  /// Maps any numbers onto the support. The log-determinant's elements are to be summed. Throws if it is
  /// discrete.
  [[nodiscard]] Mapped constrain(const Tensor& free) const;
};

template <Distribution D>
Support support_of(const D& distribution) {
  if constexpr (requires { distribution.support(); }) return distribution.support();
  return {};
}

}  // namespace credence
