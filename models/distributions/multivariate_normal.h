#pragma once

#include "credence/models/distributions/normal.h"

namespace credence {

/// A normal distribution of vectors, with mean [batch..., d].
///
/// It is held as a chain of regressions (Pourahmadi, 1999): given the earlier coordinates,
/// y_j ~ N(mean_j + sum over l < j of B_jl (y_l - mean_l), std_j). The density then needs no triangular
/// solve.
class MultivariateNormal {
 public:
  static constexpr bool kReparameterized = true;

  /// `regression` is B, [batch..., d, d], of which only the strict lower triangle counts.
  /// Without it the coordinates are independent.
  MultivariateNormal(const Tensor& mean, const Scale& conditional_scale, const Tensor& regression = {});
  /// The covariance is L L^T, for a lower triangular L with a positive diagonal.
  static MultivariateNormal from_scale_tril(const Tensor& mean, const Tensor& scale_tril);
  static MultivariateNormal from_covariance(const Tensor& mean, const Tensor& covariance);

  [[nodiscard]] Shape batch_shape() const { return mean().sizes().slice(0, mean().dim() - 1).vec(); }
  [[nodiscard]] Shape event_shape() const { return {mean().sizes().back()}; }
  [[nodiscard]] bool is_diagonal() const { return !regression_.defined(); }
  [[nodiscard]] Tensor conditional_log_std() const { return conditional_.log_std(); }
  [[nodiscard]] const Tensor& regression() const { return regression_; }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  /// As `Normal::log_prob_between`, for a box. With correlation this is a numerical integral, by the method
  /// of Genz (1992) on 32 fixed points.
  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  [[nodiscard]] Tensor mean() const { return conditional_.mean(); }
  [[nodiscard]] Tensor variance() const;
  [[nodiscard]] Tensor entropy() const { return conditional_.entropy().sum(-1); }
  [[nodiscard]] Normal marginals() const;
  /// Each of these is [batch..., d, d].
  [[nodiscard]] Tensor scale_tril() const;
  [[nodiscard]] Tensor covariance() const;
  [[nodiscard]] Tensor precision() const;

 private:
  void check_value(const Tensor& value) const;
  /// I - B.
  [[nodiscard]] Tensor decorrelation() const;

  Normal conditional_;
  Tensor regression_;
};

/// KL(q || p), as [batch...].
Tensor kl_divergence(const MultivariateNormal& q, const MultivariateNormal& p);

}  // namespace credence
