#pragma once
// Counter-based randomness: a draw depends on the seed and its position alone, so it is the same for any
// thread count or device, and a checkpoint needs to hold only the step.

#include <cstdint>

#include "credence/models/kernels/number.h"

namespace credence::kernels {

/// An independent 64-bit key for each `counter` (the SplitMix64 generator).
CREDENCE_INLINE std::uint64_t derive(std::uint64_t key, std::uint64_t counter) {
  std::uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27U)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31U);
}

/// A bijection of 32-bit integers in which every input bit moves every output bit.
template <class U>
CREDENCE_INLINE U scramble(U x) {
  x = (x ^ (x >> 16U)) * 0x7feb352dU;
  x = (x ^ (x >> 15U)) * 0x846ca68bU;
  return x ^ (x >> 16U);
}

/// The key of the noise of row `row` in a batch.
template <class U>
CREDENCE_INLINE U row_key(std::uint64_t batch_key, U row) {
  return scramble(row + static_cast<std::uint32_t>(batch_key)) ^ static_cast<std::uint32_t>(batch_key >> 32U);
}

/// A row's draw number `stream`, strictly between 0 and 1.
template <class U, class Stream>
CREDENCE_INLINE auto uniform(U key, Stream stream) {
  const U bits = scramble(key + (U{} + stream) * 0x9e3779b9U);
  return (to_float(bits >> 9U) + 0.5F) * 0x1p-23F;
}

/// A standard normal draw: the quantile of `uniform`, by a Chebyshev fit that is good to 2e-5.
template <class U, class Stream>
CREDENCE_INLINE auto normal(U key, Stream stream) {
  const auto u = uniform(key, stream);
  const auto t = 0.5F * sqrt(abs(log(4.0F * u * (1.0F - u)))) - 1.0F;
  return (2.0F * u - 1.0F) * polynomial(t, 2.62867975F, 2.58374953F, 0.640898407F, -0.805145085F,
                                        0.265307307F, 0.566718638F, -0.393073022F, -0.426174462F,
                                        0.280425072F, 0.228450209F, -0.0804781616F, -0.0591466762F);
}

}  // namespace credence::kernels
