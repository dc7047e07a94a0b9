#pragma once
// Distributions of any real number, with heavier tails than the normal's.

#include "credence/models/distributions/univariate.h"

namespace credence {

/// The density is exp(-|x - location| / scale) / (2 scale).
class Laplace : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  Laplace(const Parameter& location, const Parameter& scale)
      : Univariate{location, scale.positive("a scale")} {}

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return location(); }
  [[nodiscard]] Tensor variance() const { return 2 * scale().square(); }
  [[nodiscard]] Tensor entropy() const { return 1 + (2 * scale()).log(); }

  [[nodiscard]] const Tensor& location() const { return parameter(0); }
  [[nodiscard]] const Tensor& scale() const { return parameter(1); }
};

/// Student's t with one degree of freedom.
class Cauchy : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  Cauchy(const Parameter& location, const Parameter& scale)
      : Univariate{location, scale.positive("a scale")} {}

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return constant(NAN); }
  [[nodiscard]] Tensor variance() const { return constant(NAN); }
  [[nodiscard]] Tensor entropy() const { return (4 * M_PI * scale()).log(); }

  [[nodiscard]] const Tensor& location() const { return parameter(0); }
  [[nodiscard]] const Tensor& scale() const { return parameter(1); }
};

/// location + scale t, where t has so many degrees of freedom.
class StudentT : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  StudentT(const Parameter& degrees, const Parameter& location, const Parameter& scale)
      : Univariate{degrees.positive("the degrees of freedom"), location, scale.positive("a scale")} {}

  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return at::where(degrees() > 1, location(), NAN); }
  [[nodiscard]] Tensor variance() const;
  [[nodiscard]] Tensor entropy() const;

  [[nodiscard]] const Tensor& degrees() const { return parameter(0); }
  [[nodiscard]] const Tensor& location() const { return parameter(1); }
  [[nodiscard]] const Tensor& scale() const { return parameter(2); }
};

/// KL(q || p), element by element.
Tensor kl_divergence(const Laplace& q, const Laplace& p);
Tensor kl_divergence(const Cauchy& q, const Cauchy& p);

}  // namespace credence
