#pragma once
// Distributions of positive numbers.

#include "credence/models/distributions/normal.h"
#include "credence/models/distributions/univariate.h"

namespace credence {

/// The folded normal distribution: that of |x|, for x normal with that location and standard deviation.
class FoldNormal : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  FoldNormal(const Parameter& location, const Scale& std) : Univariate{location, std.log_std} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const;
  [[nodiscard]] Tensor variance() const {
    return location().square() + (2 * log_std()).exp() - mean().square();
  }

  [[nodiscard]] const Tensor& location() const { return parameter(0); }
  [[nodiscard]] const Tensor& log_std() const { return parameter(1); }
};

/// The half-normal distribution: that of |x|, for x normal with mean 0 and that standard deviation.
class HalfNormal : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  explicit HalfNormal(const Scale& std) : Univariate{std.log_std} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return std::sqrt(2 / M_PI) * log_std().exp(); }
  [[nodiscard]] Tensor variance() const { return (1 - 2 / M_PI) * (2 * log_std()).exp(); }
  [[nodiscard]] Tensor entropy() const { return log_std() + (kHalfLog2Pi + 0.5 - M_LN2); }

  [[nodiscard]] const Tensor& log_std() const { return parameter(0); }
};

/// The half-Cauchy distribution, with density 2 / (pi scale (1 + (x / scale)^2)) for x >= 0.
class HalfCauchy : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  explicit HalfCauchy(const Parameter& scale) : Univariate{scale.positive("a scale")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return constant(INFINITY); }
  [[nodiscard]] Tensor variance() const { return constant(INFINITY); }
  [[nodiscard]] Tensor entropy() const { return (2 * M_PI * scale()).log(); }

  [[nodiscard]] const Tensor& scale() const { return parameter(0); }
};

/// The half-t distribution: that of |x|, for x Student's t with location 0.
class HalfStudentT : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  HalfStudentT(const Parameter& degrees, const Parameter& scale)
      : Univariate{degrees.positive("the degrees of freedom"), scale.positive("a scale")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  [[nodiscard]] const Tensor& degrees() const { return parameter(0); }
  [[nodiscard]] const Tensor& scale() const { return parameter(1); }
};

/// The log-normal distribution: that of exp(x), for x normal with that location and standard deviation.
class LogNormal : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  LogNormal(const Parameter& location, const Scale& std) : Univariate{location, std.log_std} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return is_positive(value);
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return (location() + (2 * log_std()).exp() / 2).exp(); }
  [[nodiscard]] Tensor variance() const { return (2 * log_std()).exp().expm1() * mean().square(); }
  [[nodiscard]] Tensor entropy() const { return location() + log_std() + (kHalfLog2Pi + 0.5); }

  [[nodiscard]] const Tensor& location() const { return parameter(0); }
  [[nodiscard]] const Tensor& log_std() const { return parameter(1); }
};

/// The exponential distribution, with density rate exp(-rate x) for x >= 0.
class Exponential : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  explicit Exponential(const Rate& rate) : Univariate{rate.value.positive("a rate")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return rate().reciprocal(); }
  [[nodiscard]] Tensor variance() const { return mean().square(); }
  [[nodiscard]] Tensor entropy() const { return 1 - rate().log(); }

  [[nodiscard]] const Tensor& rate() const { return parameter(0); }
};

/// The gamma distribution, with density proportional to x^(shape - 1) exp(-rate x) for x > 0.
class Gamma : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  Gamma(const Parameter& shape, const Rate& rate)
      : Univariate{shape.positive("a shape"), rate.value.positive("a rate")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return is_positive(value);
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return shape() / rate(); }
  [[nodiscard]] Tensor variance() const { return mean() / rate(); }
  [[nodiscard]] Tensor entropy() const;

  [[nodiscard]] const Tensor& shape() const { return parameter(0); }
  [[nodiscard]] const Tensor& rate() const { return parameter(1); }
};

/// The inverse gamma distribution, with density proportional to x^(-shape - 1) exp(-scale / x) for x > 0. It
/// is that of 1 / y, for y gamma with that shape and a rate of `scale`.
class InverseGamma : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  InverseGamma(const Parameter& shape, const Parameter& scale)
      : Univariate{shape.positive("a shape"), scale.positive("a scale")} {}

  [[nodiscard]] static Support support() { return {Support::Kind::positive}; }
  [[nodiscard]] static Tensor in_support(const Tensor& value, Latents /*latents*/) {
    return is_positive(value);
  }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;
  [[nodiscard]] Tensor mean() const { return scale() / (shape() - 1).clamp_min(0); }
  [[nodiscard]] Tensor variance() const { return mean().square() / (shape() - 2).clamp_min(0); }
  [[nodiscard]] Tensor entropy() const;

  [[nodiscard]] const Tensor& shape() const { return parameter(0); }
  [[nodiscard]] const Tensor& scale() const { return parameter(1); }
};

/// Each returns KL(q || p) in closed form, element by element.
Tensor kl_divergence(const HalfNormal& q, const HalfNormal& p);
Tensor kl_divergence(const HalfCauchy& q, const HalfCauchy& p);
Tensor kl_divergence(const LogNormal& q, const LogNormal& p);
Tensor kl_divergence(const Exponential& q, const Exponential& p);
Tensor kl_divergence(const Gamma& q, const Gamma& p);
Tensor kl_divergence(const InverseGamma& q, const InverseGamma& p);

}  // namespace credence
