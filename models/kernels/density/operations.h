#pragma once
// Each element-wise operation with its partial derivatives, written once for a number and for a SIMD vector.

#include <utility>

#include "credence/models/kernels/density/program.h"
#include "credence/models/kernels/density/wide.h"

namespace credence::kernels::density::CREDENCE_ISA {

/// A function's value, and its derivatives by the operands a, b and c.
template <class T>
struct Partials {
  T value, by_a{}, by_b{}, by_c{};
};

template <class T>
CREDENCE_INLINE T indicator(const auto& holds) {
  return holds ? all<T>(1) : T{};
}

template <class T>
CREDENCE_INLINE Partials<T> softplus(T x) {
  const auto [tail, small] = soft_tail(abs(x));
  return {max(x, T{}) + tail, (x > 0.0 ? all<T>(1) : small) / (1.0 + small)};
}

/// Raises a small argument by 8 with the gamma function's recurrence, and sums Stirling's series there. A
/// negative one is reflected.
template <class T>
CREDENCE_INLINE Partials<T> log_gamma(T x) {
  constexpr double kSeries[]{1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360};
  constexpr double kSlopes[]{1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132, -691.0 / 32760};
  const T positive = x < 0.0 ? 1.0 - x : x;
  T product = positive, slope = all<T>(1);
  for (int i = 1; i < 8; ++i) {
    slope = slope * (positive + 1.0 * i) + product;
    product *= positive + 1.0 * i;
  }
  const auto raised = positive < 8.0;
  const T z = raised ? positive + 8.0 : positive, inverse = 1.0 / z, log_z = log(z);
  const T value = (z - 0.5) * log_z - z + kHalfLogTwoPi + inverse * series<6>(inverse * inverse, kSeries) -
                  (raised ? log(product) : T{});
  const T digamma = log_z - inverse * (0.5 + inverse * series<6>(inverse * inverse, kSlopes)) -
                    (raised ? slope / product : T{});
  if (!any_negative(x)) return {value, digamma};
  const T sine = sin(M_PI * x);
  return {x < 0.0 ? log(M_PI / abs(sine)) - value : value,
          x < 0.0 ? digamma - M_PI * cos(M_PI * x) / sine : digamma};
}

/// Past 30 standard deviations the tail's probability would underflow, and Mills' series takes over.
template <class T>
CREDENCE_INLINE Partials<T> log_normal_cdf(T z) {
  constexpr double kMills[]{1, -1, 3, -15, 105, -945};
  const T tail = 0.5 * erfc(abs(z) * M_SQRT1_2), log_density = -0.5 * z * z - kHalfLogTwoPi;
  const T ratio = series<6>(1.0 / (z * z), kMills) / -z;
  const auto far = z < -30.0;
  const T mass = far ? ratio : z < 0.0 ? tail : 1.0 - tail;
  return {log(mass) + (far ? log_density : T{}), (far ? all<T>(1) : exp(log_density)) / mass};
}

template <Op Code, class T>
CREDENCE_INLINE Partials<T> operate(T a, T b, T c) {
  using enum Op;
  if constexpr (Code == exp) {
    const T value = CREDENCE_ISA::exp(a);
    return {value, value};
  } else if constexpr (Code == log) {
    return {CREDENCE_ISA::log(a), 1.0 / a};
  } else if constexpr (Code == log1p) {
    return {CREDENCE_ISA::log1p(a), 1.0 / (1.0 + a)};
  } else if constexpr (Code == expm1) {
    const T value = CREDENCE_ISA::expm1(a);
    return {value, value + 1.0};
  } else if constexpr (Code == sqrt) {
    const T value = CREDENCE_ISA::sqrt(a);
    return {value, 0.5 / value};
  } else if constexpr (Code == square) {
    return {a * a, a + a};
  } else if constexpr (Code == tanh) {
    const T less_one = CREDENCE_ISA::expm1(-2.0 * kernels::abs(a)), size = -less_one / (2.0 + less_one);
    return {a < 0.0 ? -size : size, 1.0 - size * size};
  } else if constexpr (Code == softplus) {
    return CREDENCE_ISA::softplus(a);
  } else if constexpr (Code == sigmoid) {
    const T small = CREDENCE_ISA::exp(-kernels::abs(a)), large = 1.0 / (1.0 + small);
    return {a > 0.0 ? large : small * large, small * large * large};
  } else if constexpr (Code == lgamma) {
    return log_gamma(a);
  } else if constexpr (Code == abs) {
    return {kernels::abs(a), indicator<T>(a > 0.0) - indicator<T>(a < 0.0)};
  } else if constexpr (Code == sin) {
    return {CREDENCE_ISA::sin(a), CREDENCE_ISA::cos(a)};
  } else if constexpr (Code == cos) {
    return {CREDENCE_ISA::cos(a), -CREDENCE_ISA::sin(a)};
  } else if constexpr (Code == atan) {
    return {by_lane([](double x, double /*y*/) { return __builtin_atan(x); }, a), 1.0 / (1.0 + a * a)};
  } else if constexpr (Code == erfc) {
    return {CREDENCE_ISA::erfc(a), -M_2_SQRTPI * CREDENCE_ISA::exp(-a * a)};
  } else if constexpr (Code == log_normal_cdf) {
    return CREDENCE_ISA::log_normal_cdf(a);
  } else if constexpr (Code == multiply) {
    return {a * b, b, a};
  } else if constexpr (Code == times) {
    return {a == 0.0 ? T{} : a * b, b, a};
  } else if constexpr (Code == divide) {
    const T inverse = 1.0 / b;
    return {a * inverse, inverse, -a * inverse * inverse};
  } else if constexpr (Code == power) {
    const T value = pow(a, b);
    return {value, a == 0.0 ? (b < 1.0 ? b * HUGE_VAL : indicator<T>(b == 1.0)) : b * value / a,
            a == 0.0 ? T{} : value * CREDENCE_ISA::log(a)};
  } else if constexpr (Code == maximum) {
    // A NaN in either operand passes on.
    return {a >= b ? a : a < b ? b : a + b, indicator<T>(a >= b), indicator<T>(a < b)};
  } else if constexpr (Code == log_add_exp) {
    // Two infinities have no difference.
    const auto [tail, small] = soft_tail(a == b ? T{} : kernels::abs(a - b));
    const T large = 1.0 / (1.0 + small);
    return {max(a, b) + tail, a < b ? small * large : large, a < b ? large : small * large};
  } else if constexpr (Code == bernoulli) {
    const Partials<T> normalizer = CREDENCE_ISA::softplus(a);
    return {a * b - normalizer.value, b - normalizer.by_a, a};
  } else if constexpr (Code == largest) {
    return {max(a, b)};
  } else if constexpr (Code == less) {
    return {indicator<T>(a < b)};
  } else if constexpr (Code == less_equal) {
    return {indicator<T>(a <= b)};
  } else if constexpr (Code == equal) {
    return {indicator<T>(a == b)};
  } else if constexpr (Code == choose) {
    return {a != 0.0 ? b : c, T{}, indicator<T>(a != 0.0), indicator<T>(a == 0.0)};
  } else {
    static_assert(Code == normal);
    const T error = a - b, z = error * c;
    return {-0.5 * z * z, -z * c, z * c, -z * error};
  }
}

}  // namespace credence::kernels::density::CREDENCE_ISA
