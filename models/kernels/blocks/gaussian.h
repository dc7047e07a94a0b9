#pragma once
// The reparameterized Gaussian: of a latent, and of a weight.

#include "credence/models/kernels/blocks/lanes.h"
#include "credence/models/kernels/plan.h"
#include "credence/models/kernels/random.h"
#include "credence/models/kernels/special.h"

namespace credence::kernels {

template <class T>
CREDENCE_INLINE T forward(const GaussianDraw& block, const Lanes<T>& row, int j) {
  const Bounded<T> log_std = bounded(row.value(block.log_std[j]), kLogScaleBound);
  const T noise = normal(row.key, block.stream + j);
  const T mean = row.value(block.mean[j]);
  const T std = exp(log_std.value);
  row.value(block.out[j]) = mean + std * noise;
  // Kept for `backward`: the derivatives of the draw and of this block's loss in the raw log scale.
  row.gradient(block.mean[j]) = std * noise * log_std.slope;
  row.gradient(block.log_std[j]) = ((block.closed_form_kl ? std * std : T{}) - 1.0F) * log_std.slope;
  return (block.closed_form_kl ? 0.5F * (mean * mean + std * std - 1.0F)
                               : -0.5F * noise * noise - kHalfLog2Pi) -
         log_std.value;
}

template <class T>
CREDENCE_INLINE void backward(const GaussianDraw& block, const Lanes<T>& row, int j) {
  const T by_draw = row.gradient(block.out[j]);
  T& by_log_std = row.gradient(block.log_std[j]);
  by_log_std = by_draw * row.gradient(block.mean[j]) + row.weight * by_log_std;
  row.gradient(block.mean[j]) =
      by_draw + (block.closed_form_kl ? row.weight * row.value(block.mean[j]) : T{});
}

/// The posterior of the weights of a `GaussianLinear` for one unit and the input or inputs `input`.
template <class T>
struct WeightPosterior {
  CREDENCE_INLINE WeightPosterior(const GaussianLinear& layer, Bits<T> input_index, T its_mean, T its_log_std)
      : block(layer),
        input(input_index),
        mean(its_mean),
        log_std(its_log_std),
        std(exp(its_log_std)),
        prior_std(input + 1U == static_cast<std::uint32_t>(block.in.width) ? splat<T>(block.last_prior_std)
                                                                           : splat<T>(block.prior_std)) {}

  /// Returns one draw, and adds its share of the loss.
  CREDENCE_INLINE T draw(std::uint64_t noise_key, int unit, int sample, T& loss) const {
    const Bits<T> key = Bits<T>{} + row_key(noise_key, static_cast<std::uint32_t>(unit));
    const T noise = normal(key, input + static_cast<std::uint32_t>(block.stream + sample * block.in.width));
    const T weight = mean + std * noise;
    const T z = weight / prior_std;
    loss += share() * (0.5F * (z * z - noise * noise) + log(prior_std) - log_std);
    return weight;
  }

  /// Adds one draw's part to the two gradients. `by_weight` is that of some rows, which are `fraction` of the
  /// batch.
  CREDENCE_INLINE void chain(T weight, T by_weight, float fraction, T& by_mean, T& by_log_std) const {
    const T total = by_weight + fraction * share() * weight / (prior_std * prior_std);
    by_mean += total;
    by_log_std += total * (weight - mean) - fraction * share();
  }

  [[nodiscard]] CREDENCE_INLINE float share() const {
    return block.kl_weight / static_cast<float>(block.samples());
  }

  const GaussianLinear& block;
  Bits<T> input;
  T mean, log_std, std, prior_std;
};

}  // namespace credence::kernels
