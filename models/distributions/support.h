#pragma once

#include "credence/models/distributions/distribution.h"

namespace credence {

/// The kinds of latent that a distribution's parameters may depend on. A value past a bound that follows a
/// latent is no mistake, but evidence against that latent.
struct Latents {
  bool any = false;       ///< If so, an interval's bounds may move.
  bool discrete = false;  ///< If so, a number of trials may too.
};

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
  /// As `in_support`. It includes the edges, and of a discrete support it knows only that its values are
  /// finite.
  [[nodiscard]] Tensor contains(const Tensor& value, Latents latents) const;
};

template <Distribution D>
Support support_of(const D& distribution) {
  if constexpr (requires { distribution.support(); }) return distribution.support();
  return {};
}

/// Which numbers of a floating-point `value` the distribution can give, as a mask that broadcasts to it. NaN
/// and infinities never pass. A distribution narrows its `support()` with a method `in_support(value,
/// latents)`.
template <Distribution D>
Tensor in_support(const D& distribution, const Tensor& value, Latents latents = {}) {
  if constexpr (requires { distribution.in_support(value, latents); }) {
    return distribution.in_support(value, latents);
  } else {
    return support_of(distribution).contains(value, latents);
  }
}

/// Whether each number is 0, 1, 2 and so on. An infinity's fraction is NaN.
inline Tensor is_count(const Tensor& x) { return (x >= 0).logical_and(x.frac() == 0); }
inline Tensor is_positive(const Tensor& x) { return (x > 0).logical_and(x < HUGE_VAL); }
inline Tensor is_proper_fraction(const Tensor& x) { return (x > 0).logical_and(x < 1); }
/// Whether along the last axis no share is negative, and they add up to 1 but for rounding.
inline Tensor on_simplex(const Tensor& x) {
  return (x.abs().sum(-1) + (x.sum(-1) - 1).abs() - x.sum(-1)) < 1e-3;
}

}  // namespace credence
