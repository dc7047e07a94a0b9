#pragma once
// Distributions of vectors [batch..., K] of shares, or of counts in K classes.

#include "credence/models/distributions/discrete.h"
#include "credence/models/distributions/univariate.h"

namespace credence {

/// Holds one vector for each entry of the batch.
class OverClasses {
 public:
  [[nodiscard]] Shape batch_shape() const { return vectors_.sizes().slice(0, vectors_.dim() - 1).vec(); }
  [[nodiscard]] Shape event_shape() const { return {vectors_.sizes().back()}; }

 protected:
  explicit OverClasses(Tensor vectors);

  [[nodiscard]] const Tensor& vectors() const { return vectors_; }
  /// The value in the parameters' dtype, once its shape is found to match.
  [[nodiscard]] Tensor checked(const Tensor& value) const;

 private:
  Tensor vectors_;
};

/// The density is proportional to the product of x_k^(concentration_k - 1).
class Dirichlet : public OverClasses {
 public:
  static constexpr bool kReparameterized = true;

  explicit Dirichlet(Tensor concentration) : OverClasses(std::move(concentration)) {}

  [[nodiscard]] static Support support() { return {Support::Kind::simplex}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return (value > 0).logical_and(on_simplex(value).unsqueeze(-1));
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return vectors() / vectors().sum(-1, true); }
  [[nodiscard]] Tensor variance() const { return mean() * (1 - mean()) / (vectors().sum(-1, true) + 1); }
  [[nodiscard]] Tensor entropy() const;

  [[nodiscard]] const Tensor& concentration() const { return vectors(); }
};

/// The log of a `Concrete` draw, which does not underflow at low temperatures.
class ExpConcrete : public OverClasses {
 public:
  static constexpr bool kReparameterized = true;

  /// The temperature has the batch's shape.
  ExpConcrete(const Parameter& temperature, const Logits& logits);

  [[nodiscard]] static Support support() { return {Support::Kind::log_simplex}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

 private:
  Tensor temperature_;
};

/// A relaxed one-hot class (Maddison et al., 2017): softmax((logits + Gumbel noise) / temperature).
class Concrete : private ExpConcrete {
 public:
  static constexpr bool kReparameterized = true;

  using ExpConcrete::batch_shape;
  using ExpConcrete::event_shape;
  using ExpConcrete::ExpConcrete;

  [[nodiscard]] static Support support() { return {Support::Kind::simplex}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return (value > 0).logical_and(on_simplex(value).unsqueeze(-1));
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
};

/// The counts of each class in so many trials.
class Multinomial : public OverClasses {
 public:
  static constexpr bool kReparameterized = false;

  /// The trials have the batch's shape.
  Multinomial(const Parameter& trials, const Logits& logits);

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] Tensor in_support(const Tensor& value, Latents latents) const;
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return trials_.unsqueeze(-1) * vectors().exp(); }
  [[nodiscard]] Tensor variance() const { return mean() * (1 - vectors().exp()); }

 private:
  Tensor trials_;
  bool trials_are_number_;
};

/// A class as a vector of zeros and a one.
class OneHotCategorical : public Multinomial {
 public:
  explicit OneHotCategorical(const Logits& logits) : Multinomial(1, logits) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the same law by one draw, not one a class
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor entropy() const { return index().entropy(); }
  [[nodiscard]] Categorical index() const { return Categorical{logits(vectors())}; }
};

/// Scores a bag of words of any length as one ordering of it, without the multinomial coefficient. It cannot
/// be drawn from.
class UnnormalizedMultinomial : public OverClasses {
 public:
  static constexpr bool kReparameterized = false;

  explicit UnnormalizedMultinomial(const Logits& logits) : OverClasses(logits.values.log_softmax(-1)) {}

  [[nodiscard]] static Support support() { return {Support::Kind::discrete}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) { return is_count(value); }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[noreturn]] static Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {});
};

/// KL(q || p), as [batch...].
Tensor kl_divergence(const Dirichlet& q, const Dirichlet& p);
inline Tensor kl_divergence(const OneHotCategorical& q, const OneHotCategorical& p) {
  return kl_divergence(q.index(), p.index());
}

}  // namespace credence
