#pragma once

#include "credence/models/kernels/plan.h"
#include "credence/models/kernels/special.h"

namespace credence::kernels {

/// The factor by which SiLU multiplies its input.
template <class T>
CREDENCE_INLINE T silu_gate(T x) {
  return 1.0F / (1.0F + exp(min(-x, splat<T>(80))));
}

template <class T>
CREDENCE_INLINE T activate(Activation activation, T x) {
  switch (activation) {
    case Activation::relu:
      return max(x, T{});
    case Activation::tanh:
      return tanh(x);
    case Activation::elu:
      return x > 0.0F ? x : exp(x) - 1.0F;
    case Activation::silu:
      return x * silu_gate(x);
    default:
      return x;
  }
}

/// The gradient before an activation, from the gradient after it and its output `y`. It is not for SiLU.
template <class T>
CREDENCE_INLINE T activation_backward(Activation activation, T gradient, T y) {
  switch (activation) {
    case Activation::relu:
      return y > 0.0F ? gradient : T{};
    case Activation::tanh:
      return gradient * (1.0F - y * y);
    case Activation::elu:
      return y > 0.0F ? gradient : gradient * (y + 1.0F);
    default:
      return gradient;
  }
}

}  // namespace credence::kernels
