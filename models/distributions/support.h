#pragma once

#include "credence/models/distributions/distribution.h"

namespace credence {

/// The kinds of latent that a distribution's parameters may depend on. A value past a bound that follows a
/// latent is no mistake, but evidence against that latent.
struct Latents {
  /// If there is any latent, an interval's bounds may depend on it.
  bool any = false;
  /// If there is a discrete latent, a number of trials may depend on it too.
  bool discrete = false;
};

/// The set of values that a distribution can take. A distribution without a `support()` method may take any
/// real number.
struct Support {
  /// A `simplex` holds shares that add up to 1 along the last axis, and a `log_simplex` holds their logs.
  /// `ordered` numbers increase along it. A `correlation_factor` is the lower Cholesky factor of a
  /// correlation matrix.
  enum class Kind : std::uint8_t {
    real,
    positive,
    interval,
    simplex,
    log_simplex,
    discrete,
    above,
    below,
    ordered,
    positive_ordered,
    correlation_factor
  };

  Kind kind = Kind::real;
  /// These are the ends of an `interval`. A support `above` a bound has only the first, and one `below` only
  /// the second.
  Tensor lower{}, upper{};
  /// A distribution that only shifts and scales a fixed one may say by how much, so that a sampler can undo
  /// that.
  Tensor location{}, log_scale{};

  /// Returns the shape of the unconstrained numbers behind a value of that shape. A simplex has one fewer
  /// along its last axis.
  [[nodiscard]] Shape free_shape(Shape value) const;
  /// Maps unconstrained numbers onto the support. The log-determinant is the sum of all the elements of
  /// `log_det`. Throws `std::invalid_argument` if the support is discrete.
  [[nodiscard]] Mapped constrain(const Tensor& free) const;
  /// Undoes `constrain`. The result is not finite on the support's edge.
  [[nodiscard]] Tensor unconstrain(const Tensor& value) const;
  /// Returns a mask of the numbers that lie in the support, as `in_support` does. The edges count as inside,
  /// and for a discrete support any finite number does.
  [[nodiscard]] Tensor contains(const Tensor& value, Latents latents) const;
};

/// Returns the distribution's `support()`, or the real line if it has no such method.
template <Distribution D>
Support support_of(const D& distribution) {
  if constexpr (requires { distribution.support(); }) return distribution.support();
  return {};
}

/// Returns a tensor with the shape, dtype and device of the distribution's values: its `example(rng)` if
/// draws are costly or impossible, and otherwise a draw.
template <Distribution D>
Tensor example_of(const D& distribution, Rng& rng) {
  if constexpr (requires { distribution.example(rng); }) {
    return distribution.example(rng);
  } else {
    return distribution.sample(rng, {});
  }
}

/// Returns a mask, which broadcasts to the floating-point `value`, of the numbers that the distribution can
/// give. NaN and infinities never pass. A distribution can narrow its `support()` with a method
/// `in_support(value, latents)`.
template <Distribution D>
Tensor in_support(const D& distribution, const Tensor& value, Latents latents = {}) {
  if constexpr (requires { distribution.in_support(value, latents); }) {
    return distribution.in_support(value, latents);
  } else {
    return support_of(distribution).contains(value, latents);
  }
}

/// Returns whether each number is 0, 1, 2 and so on. An infinity fails, since its fractional part is NaN.
inline Tensor is_count(const Tensor& x) { return (x >= 0).logical_and(x.frac() == 0); }
/// Returns whether each number is positive and finite.
inline Tensor is_positive(const Tensor& x) { return (x > 0).logical_and(x < HUGE_VAL); }
/// Returns whether each number lies strictly between 0 and 1.
inline Tensor is_proper_fraction(const Tensor& x) { return (x > 0).logical_and(x < 1); }
/// Returns whether each vector along the last axis never decreases.
inline Tensor increases(const Tensor& x) { return (x.slice(-1, 1) < x.slice(-1, 0, -1)).sum(-1) == 0; }
/// Returns whether each vector along the last axis has no negative share and adds up to 1, to within about
/// 0.001.
inline Tensor on_simplex(const Tensor& x) {
  return (x.abs().sum(-1) + (x.sum(-1) - 1).abs() - x.sum(-1)) < 1e-3;
}

}  // namespace credence
