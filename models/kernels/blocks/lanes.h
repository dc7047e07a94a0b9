#pragma once

#include "credence/models/kernels/number.h"

namespace credence::kernels {

/// The workspace of the rows that one number of type T holds: a SIMD vector's rows, or a CUDA thread's one.
/// An element-wise block is two functions of it and an item: `forward`, which may return a loss, and
/// `backward`.
template <class T>
struct Lanes {
  T* values;
  T* gradients;
  int stride;   ///< From one feature to the next.
  T weight;     ///< Of each row in the batch's loss; 0 for padding.
  Bits<T> key;  ///< Of each row's noise.

  [[nodiscard]] CREDENCE_INLINE T& value(int feature) const { return values[feature * stride]; }
  [[nodiscard]] CREDENCE_INLINE T& gradient(int feature) const { return gradients[feature * stride]; }
};

}  // namespace credence::kernels
