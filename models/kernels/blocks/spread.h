#pragma once

#include "credence/models/kernels/blocks/lanes.h"
#include "credence/models/kernels/plan.h"
#include "credence/models/kernels/random.h"

namespace credence::kernels {

template <class T>
CREDENCE_INLINE T forward(const Spread& block, const Lanes<T>& row) {
  for (int j = 0; j < block.lower.width; ++j) {
    const T lower = row.value(block.lower[j]);
    const T upper = row.value(block.upper[j]);
    const T inside = lower + (upper - lower) * uniform(row.key, block.stream + j);
    row.value(block.lower[j]) = upper == kInfinity ? lower : lower == -kInfinity ? upper : inside;
    row.value(block.upper[j]) = upper == kInfinity ? splat<T>(1) : lower == -kInfinity ? splat<T>(-1) : T{};
  }
  return T{};
}

template <class T>
CREDENCE_INLINE void backward(const Spread& /*block*/, const Lanes<T>& /*row*/) {}

}  // namespace credence::kernels
