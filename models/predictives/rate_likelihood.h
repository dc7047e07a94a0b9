#pragma once
// Likelihoods whose mean is proportional to an exposure. Each reads a normal component of a model's answer as
// a rate and its uncertainty, so that ensembles, widening and imputation treat it like any other.

#include "credence/models/distributions/gaussian_mixture.h"
#include "credence/models/interfaces/density_model.h"
#include "credence/models/kernels/plan.h"

namespace credence {

class PlanBuilder;

/// Negative binomial counts. A component with mean m and standard deviation s gives counts whose mean is
/// exposure exp(m), and whose rate has the coefficient of variation s. So a small s gives the Poisson
/// distribution, and a component with a very low m gives extra zeros.
struct CountComponents {
  /// The arguments broadcast, and the results have their dtype. Large counts need float64.
  CountComponents(const Tensor& log_rate, const Tensor& log_std, const Tensor& log_exposure);
  CountComponents(Tensor its_mean, Tensor its_shape)
      : mean(std::move(its_mean)), shape(std::move(its_shape)) {}

  [[nodiscard]] Tensor log_prob(const Tensor& y) const;
  /// Returns the chance of at most `y`, to within 0.002 for a `y` of 30 or more.
  [[nodiscard]] Tensor far_cdf(const Tensor& y) const;
  [[nodiscard]] Tensor variance() const { return mean + mean.square() / shape; }

  Tensor mean, shape;
};

/// Amounts that are often zero, such as the cost of claims. A component has exposure / s^2 events, and is
/// zero if there is none. Otherwise it is log-normal, with the moments of a sum of exponential sizes
/// (Tweedie's distribution of power 1.5). Its mean is exposure exp(m) / (1 + s^2), so m stays near the log of
/// the positive amounts.
struct AmountComponents {
  AmountComponents(const Tensor& log_rate, const Tensor& log_std, const Tensor& log_exposure);

  /// Returns the log probability of a zero, or the log density of a positive amount.
  [[nodiscard]] Tensor log_prob(const Tensor& y) const;
  [[nodiscard]] Tensor cdf(const Tensor& y) const;
  [[nodiscard]] Tensor variance() const { return 2 * mean.square() / events; }

  Tensor mean, events;
  Tensor log_center, log_variance;  ///< These are the mean and the variance of a positive amount's log.
};

/// Returns the log likelihood [..., rows, K] of a batch of rates under components of that shape.
Tensor rate_log_prob(const Tensor& log_rate, const Tensor& log_std, const Batch& batch);
/// Returns the same, [rows], under a mixture.
Tensor rate_log_prob(const GaussianMixture& mixture, const Batch& batch);

/// Adds the block for those components to a plan, which takes the batch's last three tensors as inputs.
/// `logits` is empty for a single one.
void plan_rates(PlanBuilder& builder, kernels::Slot logits, kernels::Slot log_rate, kernels::Slot log_std,
                const Batch& data);

}  // namespace credence
