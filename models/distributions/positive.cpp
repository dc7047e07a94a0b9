#include "credence/models/distributions/positive.h"

#include "credence/models/distributions/real_line.h"

namespace credence {
namespace {

Normal normal_of(const auto& distribution) {
  return {distribution.location(), log_stddev(distribution.log_std())};
}
Normal centered(const HalfNormal& half) {
  return {at::zeros_like(half.log_std()), log_stddev(half.log_std())};
}
Cauchy centered(const HalfCauchy& half) { return {0, half.scale()}; }
StudentT centered(const HalfStudentT& half) { return {half.degrees(), 0, half.scale()}; }
Gamma gamma_of(const InverseGamma& inverse) { return {inverse.shape(), rate(inverse.scale())}; }

/// Replaces what is not positive by 1. The result there is not used, but zero times a NaN gradient would
/// still be NaN.
Tensor or_one(const Tensor& x) { return at::where(x > 0, x, 1.0); }

}  // namespace

Tensor FoldNormal::log_prob(const Tensor& value) const {
  const Tensor x = checked(value);
  // The softplus adds the density at -x, as log(1 + its ratio to the density at x).
  return only_where(
      x >= 0, normal_of(*this).log_prob(x) + at::softplus(-2 * x * location() * (-2 * log_std()).exp()));
}

Tensor FoldNormal::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return normal_of(*this).sample(rng, sample_shape).abs();
}

Tensor FoldNormal::mean() const {
  const Tensor z = location() * (-log_std()).exp() / M_SQRT2;
  return std::sqrt(2 / M_PI) * (log_std() - z * z).exp() + location() * z.erf();
}

Tensor HalfNormal::log_prob(const Tensor& value) const {
  return only_where(value >= 0, centered(*this).log_prob(checked(value)) + M_LN2);
}

Tensor HalfNormal::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return centered(*this).sample(rng, sample_shape).abs();
}

Tensor kl_divergence(const HalfNormal& q, const HalfNormal& p) {
  return kl_divergence(centered(q), centered(p));
}

Tensor HalfCauchy::log_prob(const Tensor& value) const {
  return only_where(value >= 0, centered(*this).log_prob(value) + M_LN2);
}

Tensor HalfCauchy::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return centered(*this).sample(rng, sample_shape).abs();
}

Tensor kl_divergence(const HalfCauchy& q, const HalfCauchy& p) {
  return kl_divergence(centered(q), centered(p));
}

Tensor HalfStudentT::log_prob(const Tensor& value) const {
  return only_where(value >= 0, centered(*this).log_prob(value) + M_LN2);
}

Tensor HalfStudentT::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return centered(*this).sample(rng, sample_shape).abs();
}

Tensor LogNormal::log_prob(const Tensor& value) const {
  const Tensor log = or_one(checked(value)).log();
  return only_where(value > 0, normal_of(*this).log_prob(log) - log);
}

Tensor LogNormal::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return normal_of(*this).sample(rng, sample_shape).exp();
}

Tensor kl_divergence(const LogNormal& q, const LogNormal& p) {
  return kl_divergence(normal_of(q), normal_of(p));
}

Tensor Exponential::log_prob(const Tensor& value) const {
  return only_where(value >= 0, rate().log() - rate() * checked(value));
}

Tensor Exponential::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return -rng.uniform_like(for_draws(sample_shape)).log() / rate();
}

Tensor kl_divergence(const Exponential& q, const Exponential& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  const Tensor ratio = p.rate() / q.rate();
  return ratio - ratio.log() - 1;
}

Tensor Gamma::log_prob(const Tensor& value) const {
  const Tensor x = checked(value);
  const Tensor power = at::xlogy(shape() - 1, at::where(x < 0, 1.0, x));
  return only_where(x >= 0, shape() * rate().log() - shape().lgamma() + power - rate() * x);
}

Tensor Gamma::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return draw_gamma(for_draws(sample_shape), rng) / rate();
}

Tensor Gamma::entropy() const {
  return shape() - rate().log() + shape().lgamma() + (1 - shape()) * shape().digamma();
}

Tensor kl_divergence(const Gamma& q, const Gamma& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  return (q.shape() - p.shape()) * q.shape().digamma() - q.shape().lgamma() + p.shape().lgamma() +
         p.shape() * (q.rate() / p.rate()).log() + q.shape() * (p.rate() / q.rate() - 1);
}

Tensor InverseGamma::log_prob(const Tensor& value) const {
  const Tensor x = or_one(checked(value));
  return only_where(value > 0,
                    shape() * scale().log() - shape().lgamma() - (shape() + 1) * x.log() - scale() / x);
}

Tensor InverseGamma::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return gamma_of(*this).sample(rng, sample_shape).reciprocal();
}

Tensor InverseGamma::entropy() const {
  return shape() + scale().log() + shape().lgamma() - (1 + shape()) * shape().digamma();
}

Tensor kl_divergence(const InverseGamma& q, const InverseGamma& p) {
  return kl_divergence(gamma_of(q), gamma_of(p));
}

}  // namespace credence
