#pragma once

#include "credence/models/density_model.h"
#include "credence/models/distributions/gaussian_mixture.h"

namespace credence {

/// The answer of any model that predicts a mixture of normals.
class MixturePredictive final : public Predictive {
 public:
  explicit MixturePredictive(GaussianMixture mixture) : mixture_(std::move(mixture)) {}

  [[nodiscard]] Tensor log_prob(const Tensor& y) const override { return mixture_.log_prob(y); }
  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const override {
    return mixture_.log_prob_between(lower, upper);
  }
  [[nodiscard]] bool integrates_exactly() const override { return mixture_.components().is_diagonal(); }
  [[nodiscard]] Tensor cdf(const Tensor& y) const override { return marginals(mixture_).cdf(y); }
  [[nodiscard]] Tensor quantile(const Tensor& levels) const override {
    return credence::quantile(marginals(mixture_), levels);
  }
  [[nodiscard]] Moments moments(const Tensor& lower, const Tensor& upper) const override {
    const Normal parts = mixture_.components().marginals();
    return mixture_.combine(lower.defined() ? parts.clamped_moments(lower, upper)
                                            : Moments{parts.mean(), parts.variance()});
  }
  [[nodiscard]] Peaks peaks() const override { return credence::peaks(mixture_); }
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const override {
    return mixture_.sample(rng, sample_shape);
  }

 private:
  GaussianMixture mixture_;
};

}  // namespace credence
