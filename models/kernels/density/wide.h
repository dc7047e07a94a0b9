#pragma once
// Elementary functions in float64, for one number and for a SIMD vector. They agree to about 1e-15.

#include "credence/models/kernels/number.h"

namespace credence::kernels::density::CREDENCE_ISA {

constexpr int kWidth = kLanes / 2;
using Wide = double __attribute__((vector_size(8 * kWidth)));
using WideBits = std::uint64_t __attribute__((vector_size(8 * kWidth)));

constexpr double kLog2 = 0.693147180559945309, kHalfLogTwoPi = 0.918938533204672742;

template <class T>
CREDENCE_INLINE T all(double x) {
  return x - T{};
}

/// Applies a function of single numbers to each lane.
CREDENCE_INLINE double by_lane(const auto& function, double a, double b = 0) { return function(a, b); }
CREDENCE_INLINE Wide by_lane(const auto& function, Wide a, Wide b = Wide{}) {
  for (int i = 0; i < kWidth; ++i) a[i] = function(a[i], b[i]);
  return a;
}

CREDENCE_INLINE bool any_negative(double x) { return x < 0; }
CREDENCE_INLINE bool any_negative(Wide x) {
  bool found = false;
  for (int i = 0; i < kWidth; ++i) found |= x[i] < 0;
  return found;
}

/// c[0] + c[1] x + ..., by Estrin's scheme, whose chain of dependent operations is short.
template <int Count, class T>
CREDENCE_INLINE T series(T x, const double* c) {
  if constexpr (Count == 1) {
    return all<T>(c[0]);
  } else {
    constexpr int kHalf = Count > 8 ? 8 : Count > 4 ? 4 : Count > 2 ? 2 : 1;
    T power = x;
    for (int i = 1; i < kHalf; i *= 2) power *= power;
    return series<kHalf>(x, c) + power * series<Count - kHalf>(x, c + kHalf);
  }
}

/// exp(r) - 1, for |r| up to log(2) / 2.
CREDENCE_INLINE Wide small_expm1(Wide r) {
  constexpr double kTaylor[]{
      1,          1.0 / 2,     1.0 / 6,      1.0 / 24,      1.0 / 120,      1.0 / 720,
      1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600};
  return r * series<12>(r, kTaylor);
}

/// log((1 + s) / (1 - s)), for |s| up to 0.172.
CREDENCE_INLINE Wide twice_atanh(Wide s) {
  constexpr double kTaylor[]{2, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17};
  return s * series<9>(s * s, kTaylor);
}

/// Computes 2^n exp(r), where x = n log 2 + r. It is right from -708 to 709.4.
CREDENCE_INLINE Wide finite_exp(Wide x) {
  constexpr double kRound = 0x1.8p52 + 1023;  // Adding it leaves n's biased exponent in the low bits.
  const Wide shifted = x * 1.44269504088896341 + kRound;
  const Wide n = shifted - kRound;
  const Wide r = x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
  const auto power = __builtin_bit_cast(Wide, __builtin_bit_cast(WideBits, shifted) << 52U);
  return power + power * small_expm1(r);
}

CREDENCE_INLINE double exp(double x) { return __builtin_exp(x); }
CREDENCE_INLINE Wide exp(Wide x) {
  return x < -708.0 ? Wide{} : x > 709.4 ? all<Wide>(HUGE_VAL) : finite_exp(x);
}

CREDENCE_INLINE double expm1(double x) { return __builtin_expm1(x); }
CREDENCE_INLINE Wide expm1(Wide x) { return abs(x) < 0.34 ? small_expm1(x) : exp(x) - 1.0; }

CREDENCE_INLINE double log(double x) { return __builtin_log(x); }
/// Splits x into 2^exponent times a mantissa near 1.
CREDENCE_INLINE Wide log(Wide x) {
  constexpr std::uint64_t kSqrtHalf = 0x3fe6a09e667f3bcd, kOne = 0x3ff0000000000000;
  const WideBits bits = __builtin_bit_cast(WideBits, x) + (kOne - kSqrtHalf);
  const Wide exponent = __builtin_bit_cast(Wide, (bits >> 52U) | 0x4330000000000000U) - (0x1p52 + 1023);
  const auto mantissa = __builtin_bit_cast(Wide, (bits & 0xfffffffffffffU) + kSqrtHalf);
  const Wide usual = exponent * kLog2 + twice_atanh((mantissa - 1.0) / (mantissa + 1.0));
  const Wide edge = x == 0.0 ? all<Wide>(-HUGE_VAL) : x > 0.0 ? x : all<Wide>(NAN);
  return ((x > 0.0) & (x < HUGE_VAL)) ? usual : edge;
}

CREDENCE_INLINE double log1p(double x) { return __builtin_log1p(x); }
/// The second term restores what the rounding of 1 + x loses.
CREDENCE_INLINE Wide log1p(Wide x) {
  const Wide sum = 1.0 + x;
  return log(sum) + (abs(x) < 1.0 ? (x - (sum - 1.0)) / sum : Wide{});
}

/// log(1 + exp(-x)) and exp(-x), for x >= 0.
template <class T>
struct Softplus {
  T log, exp;
};
CREDENCE_INLINE Softplus<double> soft_tail(double x) {
  const double small = exp(-x);
  return {small > 1e-4 ? log(1 + small) : small * (1 - small * (0.5 - small / 3)), small};
}
CREDENCE_INLINE Softplus<Wide> soft_tail(Wide x) {
  const Wide small = x > 708.0 ? Wide{} : finite_exp(-x);
  const Wide halved = small > 0.414 ? all<Wide>(1) : Wide{};
  return {halved * kLog2 + twice_atanh((small - halved) / (small + 2.0 + halved)), small};
}

template <class T>
CREDENCE_INLINE T sqrt(T x) {
  return by_lane([](double a, double /*b*/) { return __builtin_sqrt(a); }, x);
}
template <class T>
CREDENCE_INLINE T sin(T x) {
  return by_lane([](double a, double /*b*/) { return __builtin_sin(a); }, x);
}
template <class T>
CREDENCE_INLINE T cos(T x) {
  return by_lane([](double a, double /*b*/) { return __builtin_cos(a); }, x);
}
template <class T>
CREDENCE_INLINE T erfc(T x) {
  return by_lane([](double a, double /*b*/) { return __builtin_erfc(a); }, x);
}
template <class T>
CREDENCE_INLINE T pow(T x, T y) {
  return by_lane([](double a, double b) { return __builtin_pow(a, b); }, x, y);
}

}  // namespace credence::kernels::density::CREDENCE_ISA
