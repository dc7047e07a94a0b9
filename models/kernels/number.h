#pragma once
// Element-wise mathematics for the two number types of the fused path: `float`, for a CUDA thread, and a
// vector of floats, for SIMD lanes. Both have arithmetic, comparisons and `?:`, so a block is written once.

#include <cmath>
#include <cstdint>

// Always inlined, or the linker could hand one instruction set's copy to another.
#ifdef __CUDACC__
#define CREDENCE_INLINE __host__ __device__ __forceinline__
#else
#define CREDENCE_INLINE __attribute__((always_inline)) inline
#endif

namespace credence::kernels {

inline constexpr float kHalfLog2Pi = 0.918938533F;
inline constexpr float kInfinity = HUGE_VALF;

template <class T>
struct BitsOf;
template <>
struct BitsOf<float> {
  using type = std::uint32_t;
};
/// One unsigned 32-bit integer for each lane of T.
template <class T>
using Bits = typename BitsOf<T>::type;  // NOLINT(readability-redundant-typename): nvcc needs it

/// Gives `x` in every lane.
template <class T>
CREDENCE_INLINE T splat(float x) {
  return x - T{};
}
template <class T>
CREDENCE_INLINE T max(T a, T b) {
  return a < b ? b : a;
}
template <class T>
CREDENCE_INLINE T min(T a, T b) {
  return b < a ? b : a;
}
template <class T>
CREDENCE_INLINE T abs(T x) {
  return max(x, -x);
}

/// c0 + c1 x + c2 x^2 + ..., two terms at a time, which halves the chain of dependent operations.
template <class T, class... Rest>
CREDENCE_INLINE T polynomial(T x, float c0, float c1, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0 + c1 * x;
  } else if constexpr (sizeof...(rest) == 1) {
    return c0 + c1 * x + (x * x) * (rest + ...);
  } else {
    return c0 + c1 * x + (x * x) * polynomial(x, rest...);
  }
}

CREDENCE_INLINE float exp(float x) { return ::expf(x); }
CREDENCE_INLINE float log(float x) { return ::logf(x); }
CREDENCE_INLINE float sqrt(float x) { return ::sqrtf(x); }
CREDENCE_INLINE float to_float(std::uint32_t bits) { return static_cast<float>(bits); }
CREDENCE_INLINE std::uint32_t quotient(std::uint32_t x, std::uint32_t divisor) { return x / divisor; }
CREDENCE_INLINE float look_up(const float* table, std::uint32_t index) { return table[index]; }
CREDENCE_INLINE std::uint32_t to_bit(bool mask) { return mask ? 1 : 0; }
CREDENCE_INLINE bool any(bool mask) { return mask; }

}  // namespace credence::kernels

#ifndef __CUDACC__
#include "credence/models/kernels/cpu/vector.h"
#endif
