#pragma once

#include "credence/models/distributions/support.h"

namespace credence {

/// 1 with probability sigmoid(logit), else 0. Values have the logits' dtype.
class Bernoulli {
 public:
  static constexpr bool kReparameterized = false;

  explicit Bernoulli(Logits logits) : logits_(std::move(logits.values)) {}

  [[nodiscard]] Shape batch_shape() const { return logits_.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }

  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return value * (1 - value) == 0;
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  [[nodiscard]] Tensor mean() const { return logits_.sigmoid(); }
  [[nodiscard]] Tensor variance() const { return logits_.sigmoid() * (-logits_).sigmoid(); }
  [[nodiscard]] Tensor entropy() const { return -log_prob(mean()); }

 private:
  Tensor logits_;
};

/// One of K classes, from logits [batch..., K]. Values are int64 indices.
class Categorical {
 public:
  static constexpr bool kReparameterized = false;

  explicit Categorical(const Logits& logits);

  [[nodiscard]] Shape batch_shape() const { return log_probs_.sizes().slice(0, log_probs_.dim() - 1).vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] std::int64_t classes() const { return log_probs_.sizes().back(); }

  [[nodiscard]] Tensor in_support(const Tensor& value, Latents /*latents*/) const {
    return is_count(value).logical_and(value < classes());
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  /// The same for each entry of a new last axis of the batch.
  [[nodiscard]] Categorical with_axis(std::int64_t size) const {
    Categorical wider = *this;
    wider.log_probs_ = credence::with_axis(log_probs_, -2, size);
    return wider;
  }

  /// Both [batch..., K].
  [[nodiscard]] Tensor log_probs() const { return log_probs_; }
  [[nodiscard]] Tensor probs() const { return log_probs_.exp(); }
  /// Of the index.
  [[nodiscard]] Tensor mean() const;
  [[nodiscard]] Tensor variance() const;
  [[nodiscard]] Tensor entropy() const;

 private:
  Tensor log_probs_;
};

/// KL(q || p), as [batch...].
Tensor kl_divergence(const Bernoulli& q, const Bernoulli& p);
Tensor kl_divergence(const Categorical& q, const Categorical& p);

}  // namespace credence
