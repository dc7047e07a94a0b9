#pragma once
// What a network with uncertain weights adds to a dense layer: the prior's gradient, and draws of the units.

#include "credence/models/kernels/blocks/activation.h"
#include "credence/models/kernels/blocks/lanes.h"
#include "credence/models/kernels/random.h"

namespace credence::kernels {

/// The number that a layer multiplies by: the parameter itself, or the variance whose log standard deviation
/// it is.
template <class T>
CREDENCE_INLINE T weight_of(const WeightPrior& prior, T parameter) {
  return prior.variances ? exp(2.0F * parameter) : parameter;
}

/// The gradient of a parameter, prior included. `by_weight` is the gradient of its `weight` from rows that
/// make up `fraction` of the batch, and `on_last_input` says for each lane whether `last_precision` applies.
template <class T, class Mask>
CREDENCE_INLINE T with_prior(const WeightPrior& prior, T weight, T by_weight, Mask on_last_input,
                             float fraction = 1) {
  const float share = fraction * prior.share;
  const T by_prior =
      (on_last_input ? splat<T>(share * prior.last_precision) : splat<T>(share * prior.precision)) * weight;
  return prior.variances ? 2.0F * weight * by_weight + by_prior - share : by_weight + by_prior;
}

template <class T>
CREDENCE_INLINE void forward(const Units& block, const Lanes<T>& row, int j) {
  T x = row.value(block.mean[j]);
  T by_variance{};
  if (block.variance.width > 0) {
    const T variance = row.value(block.variance[j]) + Units::kLeastVariance;
    const T ratio = normal(row.key, block.stream + j) / sqrt(variance);
    x += variance * ratio;
    by_variance = 0.5F * ratio;
  }
  T y, slope;
  if (block.activation == Activation::silu) {
    const T gate = silu_gate(x);
    y = x * gate;
    slope = gate + y * (1.0F - gate);
  } else {
    y = activate(block.activation, x);
    slope = activation_backward(block.activation, splat<T>(1), y);
  }
  row.value(block.out[j]) = y;
  if (block.square.width > 0) row.value(block.square[j]) = y * y;
  // Kept for `backward`.
  row.gradient(block.mean[j]) = slope;
  if (block.variance.width > 0) row.gradient(block.variance[j]) = slope * by_variance;
}

template <class T>
CREDENCE_INLINE void backward(const Units& block, const Lanes<T>& row, int j) {
  T by_out = row.gradient(block.out[j]);
  if (block.square.width > 0) by_out += 2.0F * row.value(block.out[j]) * row.gradient(block.square[j]);
  row.gradient(block.mean[j]) *= by_out;
  if (block.variance.width > 0) row.gradient(block.variance[j]) *= by_out;
}

template <class T>
CREDENCE_INLINE void forward(const NormalDraws& block, const Lanes<T>& row, int j) {
  const T mean = row.value(block.mean[j]);
  const T std = sqrt(row.value(block.variance[j]) + Units::kLeastVariance);
  const int units = block.mean.width;
  for (int i = j, stream = block.stream + j; i < block.out.width; i += 2 * units, stream += units) {
    const T offset = std * normal(row.key, stream);
    row.value(block.out[i]) = mean + offset;
    if (i + units < block.out.width) row.value(block.out[i + units]) = mean - offset;
  }
}

/// The derivative of a draw by the variance is (draw - mean) / (2 variance), so the noise is not needed
/// again.
template <class T>
CREDENCE_INLINE void backward(const NormalDraws& block, const Lanes<T>& row, int j) {
  T by_mean{};
  T by_log_std{};
  for (int i = j; i < block.out.width; i += block.mean.width) {
    by_mean += row.gradient(block.out[i]);
    by_log_std += row.gradient(block.out[i]) * (row.value(block.out[i]) - row.value(block.mean[j]));
  }
  row.gradient(block.mean[j]) = by_mean;
  row.gradient(block.variance[j]) =
      0.5F * by_log_std / (row.value(block.variance[j]) + Units::kLeastVariance);
}

}  // namespace credence::kernels
