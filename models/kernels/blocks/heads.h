#pragma once
// Likelihoods that end a plan. Nothing comes after them, so `forward` writes their gradient too.

#include "credence/models/kernels/blocks/lanes.h"
#include "credence/models/kernels/plan.h"

namespace credence::kernels {

template <class T>
struct Softplus {
  T value, slope;
};

template <class T>
CREDENCE_INLINE Softplus<T> softplus(T x) {
  const T small = exp(-abs(x));
  return {max(x, T{}) + log(1.0F + small), (x > 0.0F ? splat<T>(1) : small) / (1.0F + small)};
}

template <class T>
CREDENCE_INLINE T forward(const BaseDensity& block, const Lanes<T>& row, int j) {
  const T z = row.value(block.in[j]);
  if (block.base == Base::normal) {
    row.gradient(block.in[j]) = row.weight * z;
    return 0.5F * z * z + kHalfLog2Pi;
  }
  const Softplus<T> soft = softplus(z);
  row.gradient(block.in[j]) = row.weight * (2.0F * soft.slope - 1.0F);
  return 2.0F * soft.value - z;
}

template <class T>
CREDENCE_INLINE T forward(const BernoulliHead& head, const Lanes<T>& row, int j) {
  const bool draws = head.target.width < head.logits.width;
  const float share = draws ? 1.0F / static_cast<float>(head.logits.width) : 1.0F;
  const T target = row.value(head.target[draws ? 0 : j]);
  const T logit = row.value(head.logits[j]);
  const Softplus<T> soft = softplus(logit);
  row.gradient(head.logits[j]) = share * row.weight * (soft.slope - target);
  return share * (soft.value - target * logit);
}

template <class T>
CREDENCE_INLINE T forward(const CategoricalHead& head, const Lanes<T>& row, int draw) {
  const Slot logits = head.logits.part(draw * head.classes, head.classes);
  const float share = 1.0F / static_cast<float>(head.items());
  const T target = row.value(head.target[0]);
  T top = row.value(logits[0]);
  for (int k = 1; k < logits.width; ++k) top = max(top, row.value(logits[k]));
  T sum{};
  for (int k = 0; k < logits.width; ++k) sum += row.gradient(logits[k]) = exp(row.value(logits[k]) - top);
  const T normalizer = 1.0F / sum;
  T chosen{};
  for (int k = 0; k < logits.width; ++k) {
    const T hit = target == static_cast<float>(k) ? splat<T>(1) : T{};
    chosen += hit * (row.value(logits[k]) - top);
    row.gradient(logits[k]) = share * row.weight * (row.gradient(logits[k]) * normalizer - hit);
  }
  return share * (log(sum) - chosen);
}

}  // namespace credence::kernels
