#pragma once
// How an executor calls the element-wise blocks. A block need not have a loss, nor a `backward`.

#include <type_traits>

#include "credence/models/kernels/blocks/bijectors.h"
#include "credence/models/kernels/blocks/data.h"
#include "credence/models/kernels/blocks/gaussian.h"
#include "credence/models/kernels/blocks/heads.h"
#include "credence/models/kernels/blocks/mixture_head.h"
#include "credence/models/kernels/blocks/prediction.h"
#include "credence/models/kernels/blocks/rates.h"
#include "credence/models/kernels/blocks/units.h"

namespace credence::kernels {

/// Holds if the block's `forward` returns a loss.
template <class B>
concept HasLoss = !std::is_void_v<decltype(forward(std::declval<B>(), std::declval<Lanes<float>>(), 0))>;

template <class B>
concept HasBackward = requires(B block, Lanes<float> row) { backward(block, row, 0); };

/// Takes one item forward, and adds its loss, if it has one, to `loss`.
template <class B, class T>
CREDENCE_INLINE void forward_item(const B& block, const Lanes<T>& row, int item, T& loss) {
  if constexpr (HasLoss<B>) {
    loss += forward(block, row, item);
  } else {
    forward(block, row, item);
  }
}

}  // namespace credence::kernels
