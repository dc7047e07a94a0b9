#pragma once

#include "credence/models/distributions/distribution.h"

namespace credence {

inline constexpr double kHalfLog2Pi = 0.918938533204672742;

/// N(mean, std), element by element.
class Normal {
 public:
  static constexpr bool kReparameterized = true;

  Normal(const Tensor& mean, const Scale& scale);

  [[nodiscard]] Shape batch_shape() const { return mean_.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  /// Scores a value known to lie in an interval: the log density at a point, the log of the mean density over
  /// a finite cell, or the log probability if one end is infinite. Exact in the tails.
  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor cdf(const Tensor& value) const;
  [[nodiscard]] Tensor quantile(const Tensor& level) const;

  [[nodiscard]] Tensor mean() const { return mean_; }
  [[nodiscard]] Tensor log_std() const { return log_std_; }
  [[nodiscard]] Tensor variance() const { return (2 * log_std_).exp(); }
  [[nodiscard]] Tensor entropy() const { return log_std_ + (kHalfLog2Pi + 0.5); }
  /// The moments of the value clamped to finite bounds.
  [[nodiscard]] Moments clamped_moments(const Tensor& lower, const Tensor& upper) const;

 private:
  [[nodiscard]] Tensor standardize(const Tensor& value) const;

  Tensor mean_, log_std_;
};

/// KL(q || p), element by element.
Tensor kl_divergence(const Normal& q, const Normal& p);

}  // namespace credence
