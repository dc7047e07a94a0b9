#pragma once

#include "credence/models/distributions/support.h"

namespace credence {

/// This is log(2 pi) / 2, the log normalizer of the standard normal.
inline constexpr double kHalfLog2Pi = 0.918938533204672742;

/// The normal distribution, with density exp(-((x - mean) / std)^2 / 2) / (std sqrt(2 pi)) for each element.
class Normal {
 public:
  static constexpr bool kReparameterized = true;

  /// One of the mean and the scale must broadcast to the other, whose shape becomes the batch shape.
  Normal(const Tensor& mean, const Scale& scale);

  [[nodiscard]] Shape batch_shape() const { return mean_.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] Support support() const { return {.location = mean_, .log_scale = log_std_}; }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  /// Scores a value that is known only to lie in an interval. The result is the log density at a point, the
  /// log of the mean density over a finite cell, or the log probability if one end is infinite. It stays
  /// accurate far in the tails.
  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  /// Returns the probability of a draw at or below each value.
  [[nodiscard]] Tensor cdf(const Tensor& value) const;
  /// Returns the inverse of `cdf` at each level between 0 and 1.
  [[nodiscard]] Tensor quantile(const Tensor& level) const;

  [[nodiscard]] Tensor mean() const { return mean_; }
  /// Returns the log of the standard deviation, [batch...].
  [[nodiscard]] Tensor log_std() const { return log_std_; }
  [[nodiscard]] Tensor variance() const { return (2 * log_std_).exp(); }
  [[nodiscard]] Tensor entropy() const { return log_std_ + (kHalfLog2Pi + 0.5); }
  /// Returns the mean and variance of a draw that is clamped to finite bounds.
  [[nodiscard]] Moments clamped_moments(const Tensor& lower, const Tensor& upper) const;

 private:
  [[nodiscard]] Tensor standardize(const Tensor& value) const;

  Tensor mean_, log_std_;
  Tensor given_log_std_;  // It is not broadcast, so one scale for many rows costs one exponential.
};

/// Returns the log of the standard normal's distribution function. It and its gradient stay accurate far in
/// the tails.
Tensor standard_log_cdf(const Tensor& z);

/// Returns KL(q || p) in closed form, element by element.
Tensor kl_divergence(const Normal& q, const Normal& p);

}  // namespace credence
