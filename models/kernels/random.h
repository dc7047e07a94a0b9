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
template <class U>
CREDENCE_INLINE auto uniform(U key, int stream) {
  const U bits = scramble(key + static_cast<std::uint32_t>(stream) * 0x9e3779b9U);
  return (to_float(bits >> 9U) + 0.5F) * 0x1p-23F;
}

}  // namespace credence::kernels
