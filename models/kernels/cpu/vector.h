#pragma once
// The SIMD number type, as wide as the instruction set that this file is compiled for. Include `number.h`.
// `at::vec` calls out of line for exp and log, which spills every register in the middle of a block.

#include <cstddef>
#include <cstdint>
#include <utility>

#include "credence/models/kernels/number.h"

namespace credence::kernels {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = std::int32_t __attribute__((vector_size(4 * kLanes)));
using BitsVec = std::uint32_t __attribute__((vector_size(4 * kLanes)));

template <>
struct BitsOf<Vec> {
  using type = BitsVec;
};

CREDENCE_INLINE Vec load_unaligned(const float* from) {
  Vec v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

/// Converts integers below 2^31.
CREDENCE_INLINE Vec to_float(BitsVec bits) {
  return __builtin_convertvector(__builtin_bit_cast(IntVec, bits), Vec);
}

/// Divides integers below 2^31. No instruction set divides integer vectors, but float64 holds them exactly.
CREDENCE_INLINE BitsVec quotient(BitsVec x, std::uint32_t divisor) {
  const double inverse = 1.0 / divisor;
  BitsVec whole;
  for (int i = 0; i < kLanes; ++i)
    whole[i] = static_cast<std::int32_t>((static_cast<std::int32_t>(x[i]) + 0.5) * inverse);
  return whole;
}

CREDENCE_INLINE Vec look_up(const float* table, BitsVec index) {
  Vec found;
  for (int i = 0; i < kLanes; ++i) found[i] = table[index[i]];
  return found;
}

/// Gives first, first + 1, ... in the lanes.
CREDENCE_INLINE BitsVec count_from(int first) {
  BitsVec lane;
  for (int i = 0; i < kLanes; ++i) lane[i] = i;
  return lane + static_cast<std::uint32_t>(first);
}

CREDENCE_INLINE Vec sqrt(Vec x) {
  Vec result;
  for (int i = 0; i < kLanes; ++i) result[i] = __builtin_sqrtf(x[i]);
  return result;
}

/// Computes 2^n exp(r), where x = n log 2 + r, with a Taylor series for exp(r). It saturates at e^-87 and
/// e^88, and passes NaN on.
CREDENCE_INLINE Vec exp(Vec x) {
  x = min(max(x, splat<Vec>(-87.0F)), splat<Vec>(88.0F));
  constexpr float kRound = 12582912.0F;  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  const Vec shifted = x * 1.44269504F + kRound;
  const Vec n = shifted - kRound;
  const Vec r = x - n * 0.693359375F + n * 2.12194440e-4F;
  const auto power = __builtin_bit_cast(Vec, (__builtin_bit_cast(BitsVec, shifted) + 127U) << 23U);
  return power * polynomial(r, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720);
}

/// Splits x into 2^exponent times a mantissa m near 1, and sums the series of log m = 2 atanh((m - 1) / (m +
/// 1)). It is for positive normal numbers, and passes NaN on.
CREDENCE_INLINE Vec log(Vec x) {
  constexpr std::int32_t kSqrtHalf = 0x3f3504f3;
  const auto bits = __builtin_bit_cast(IntVec, x);
  const IntVec exponent = (bits - kSqrtHalf) >> 23;
  const auto mantissa = __builtin_bit_cast(Vec, bits - (exponent << 23));
  const Vec s = (mantissa - 1.0F) / (mantissa + 1.0F);
  const Vec series = s * polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  return __builtin_convertvector(exponent, Vec) * 0.693147181F + series + x * 0.0F;
}

namespace detail {

template <int Distance, class V, int... I>
CREDENCE_INLINE V swap_lanes(V v, std::integer_sequence<int, I...> /*lanes*/) {
  return __builtin_shufflevector(v, v, (I ^ Distance)...);
}

template <int Size, int... I>
CREDENCE_INLINE void swap_blocks(Vec& a, Vec& b, std::integer_sequence<int, I...> /*lanes*/) {
  const Vec low = __builtin_shufflevector(a, b, ((I & Size) != 0 ? kLanes + I - Size : I)...);
  b = __builtin_shufflevector(a, b, ((I & Size) != 0 ? kLanes + I : I + Size)...);
  a = low;
}

}  // namespace detail

/// Adds up the lanes, in a fixed order.
template <int Distance = kLanes / 2, class V>
CREDENCE_INLINE auto sum_lanes(V v) {
  if constexpr (Distance == 0) {
    return v[0];
  } else {
    return sum_lanes<Distance / 2>(
        v + detail::swap_lanes<Distance>(v, std::make_integer_sequence<int, kLanes>{}));
  }
}

CREDENCE_INLINE bool any(IntVec mask) { return sum_lanes(mask) != 0; }
/// Gives 1 where a comparison held, and 0 elsewhere.
CREDENCE_INLINE BitsVec to_bit(IntVec mask) { return __builtin_bit_cast(BitsVec, -mask); }

/// Transposes the square matrix held in `kLanes` vectors.
template <int Size = kLanes / 2>
CREDENCE_INLINE void transpose(Vec* square) {
#pragma GCC unroll 16
  for (int i = 0; i < kLanes; ++i) {
    if ((i & Size) == 0) {
      detail::swap_blocks<Size>(square[i], square[i + Size], std::make_integer_sequence<int, kLanes>{});
    }
  }
  if constexpr (Size > 1) transpose<Size / 2>(square);
}

}  // namespace credence::kernels
