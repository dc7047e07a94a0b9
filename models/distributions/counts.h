#pragma once
// Distributions of whole numbers. Draws have the parameters' dtype.

#include "credence/models/distributions/univariate.h"

namespace credence {

/// Events that happen independently, `rate` of them on average.
class Poisson : public Univariate {
 public:
  static constexpr bool kReparameterized = false;

  explicit Poisson(const Rate& rate) : Univariate{rate.value.positive("a rate")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) { return is_count(value); }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return rate(); }
  [[nodiscard]] Tensor variance() const { return rate(); }

  [[nodiscard]] const Tensor& rate() const { return parameter(0); }
};

/// The successes in so many trials, each of probability sigmoid(logit).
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

/// A Poisson whose rate is itself Gamma, of that mean and shape. A large shape leaves it a Poisson.
class NegativeBinomial : public Univariate {
 public:
  static constexpr bool kReparameterized = false;

  NegativeBinomial(const Rate& mean, const Parameter& shape)
      : Univariate{mean.value.positive("a mean"), shape.positive("a shape")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) { return is_count(value); }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor variance() const { return mean() + mean().square() / shape(); }

  [[nodiscard]] const Tensor& mean() const { return parameter(0); }
  [[nodiscard]] const Tensor& shape() const { return parameter(1); }
};

/// KL(q || p), element by element.
Tensor kl_divergence(const Poisson& q, const Poisson& p);
Tensor kl_divergence(const Binomial& q, const Binomial& p);

}  // namespace credence
