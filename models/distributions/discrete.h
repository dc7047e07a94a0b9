#pragma once

#include "credence/models/distributions/support.h"

namespace credence {

/// The Bernoulli distribution, which gives 1 with probability sigmoid(logit) and otherwise 0. Values have the
/// logits' dtype.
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

/// The categorical distribution over K classes, with probabilities softmax(logits) for logits [batch..., K].
/// Values are int64 indices, and `mean` and `variance` are those of the index.
class Categorical {
 public:
  static constexpr bool kReparameterized = false;

  explicit Categorical(const Logits& logits);

  [[nodiscard]] Shape batch_shape() const { return log_probs_.sizes().slice(0, log_probs_.dim() - 1).vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  /// Returns K.
  [[nodiscard]] std::int64_t classes() const { return log_probs_.sizes().back(); }

  [[nodiscard]] Tensor in_support(const Tensor& value, Latents /*latents*/) const {
    return is_count(value).logical_and(value < classes());
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  /// Returns the same distribution, repeated along a new last batch axis of that size.
  [[nodiscard]] Categorical with_axis(std::int64_t size) const {
    Categorical wider = *this;
    wider.log_probs_ = credence::with_axis(log_probs_, -2, size);
    return wider;
  }

  /// Returns the classes' normalized log probabilities, [batch..., K].
  [[nodiscard]] Tensor log_probs() const { return log_probs_; }
  /// Returns the classes' probabilities, [batch..., K].
  [[nodiscard]] Tensor probs() const { return log_probs_.exp(); }
  [[nodiscard]] Tensor mean() const;
  [[nodiscard]] Tensor variance() const;
  [[nodiscard]] Tensor entropy() const;

 private:
  Tensor log_probs_;
};

/// The distribution of K ordered classes, such as ratings. A value is the number of the increasing
/// `cutpoints` [K - 1] that `location` [batch...] plus logistic noise exceeds, as int64.
class OrderedLogistic {
 public:
  static constexpr bool kReparameterized = false;

  OrderedLogistic(Tensor location, Tensor cutpoints);

  [[nodiscard]] Shape batch_shape() const { return location_.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }

  [[nodiscard]] Tensor in_support(const Tensor& value, Latents /*latents*/) const {
    return is_count(value).logical_and(value <= cutpoints_.numel());
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

 private:
  Tensor location_, cutpoints_;
};

/// Each returns KL(q || p) in closed form, as [batch...].
Tensor kl_divergence(const Bernoulli& q, const Bernoulli& p);
Tensor kl_divergence(const Categorical& q, const Categorical& p);

}  // namespace credence
