#pragma once
// Distributions of whole numbers. Draws have the parameters' dtype.

#include "credence/models/distributions/univariate.h"

namespace credence {

/// The Poisson distribution, with P(k) = rate^k exp(-rate) / k!.
class Poisson : public Univariate {
 public:
  static constexpr bool kReparameterized = false;

  explicit Poisson(const Rate& rate) : Univariate{rate.value.positive("a rate")} {}
  explicit Poisson(const LogRate& rate) : Univariate{rate.value.exp()}, log_rate_(rate.value) {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) { return is_count(value); }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return rate(); }
  [[nodiscard]] Tensor variance() const { return rate(); }

  [[nodiscard]] const Tensor& rate() const { return parameter(0); }

 private:
  Tensor log_rate_;
};

/// The binomial distribution of the successes in n `trials`: P(k) = C(n, k) p^k (1 - p)^(n - k), where p =
/// sigmoid(logit).
class Binomial : public Univariate {
 public:
  static constexpr bool kReparameterized = false;

  Binomial(const Parameter& trials, const Logits& logits)
      : Univariate{trials, logits.values}, trials_are_number_(trials.is_number()) {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] Tensor in_support(const Tensor& value, Latents latents) const;
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return trials() * logit().sigmoid(); }
  [[nodiscard]] Tensor variance() const { return mean() * (-logit()).sigmoid(); }

  [[nodiscard]] const Tensor& trials() const { return parameter(0); }
  [[nodiscard]] const Tensor& logit() const { return parameter(1); }

 private:
  bool trials_are_number_;
};

/// The negative binomial distribution: a Poisson whose rate is drawn from a gamma distribution with that mean
/// and shape. Its variance is mean + mean^2 / shape, so a large shape gives a Poisson.
class NegativeBinomial : public Univariate {
 public:
  static constexpr bool kReparameterized = false;

  NegativeBinomial(const Rate& mean, const Parameter& shape)
      : Univariate{mean.value.positive("a mean"), shape.positive("a shape")} {}
  NegativeBinomial(const LogRate& mean, const Parameter& shape)
      : Univariate{mean.value.exp(), shape.positive("a shape")}, log_mean_(mean.value) {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) { return is_count(value); }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor variance() const { return mean() + mean().square() / shape(); }

  [[nodiscard]] const Tensor& mean() const { return parameter(0); }
  [[nodiscard]] const Tensor& shape() const { return parameter(1); }

 private:
  Tensor log_mean_;
};

/// Each returns KL(q || p) in closed form, element by element. It is NaN for binomials with different
/// numbers of trials.
Tensor kl_divergence(const Poisson& q, const Poisson& p);
Tensor kl_divergence(const Binomial& q, const Binomial& p);

}  // namespace credence
