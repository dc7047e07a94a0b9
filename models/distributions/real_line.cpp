#include "credence/models/distributions/real_line.h"

namespace credence {

Tensor Laplace::log_prob(const Tensor& value) const {
  return -(checked(value) - location()).abs() / scale() - (2 * scale()).log();
}

Tensor Laplace::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  const Tensor level = rng.uniform_like(for_draws(sample_shape));
  return location() + scale() * at::where(level < 0.5, (2 * level).log(), -(2 - 2 * level).log());
}

Tensor kl_divergence(const Laplace& q, const Laplace& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  const Tensor apart = (q.location() - p.location()).abs();
  return (q.scale() * (-apart / q.scale()).exp() + apart) / p.scale() + (p.scale() / q.scale()).log() - 1;
}

Tensor Cauchy::log_prob(const Tensor& value) const {
  return -((checked(value) - location()) / scale()).square().log1p() - (M_PI * scale()).log();
}

Tensor Cauchy::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return location() + scale() * (M_PI * (rng.uniform_like(for_draws(sample_shape)) - 0.5)).tan();
}

Tensor kl_divergence(const Cauchy& q, const Cauchy& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  return (((q.scale() + p.scale()).square() + (q.location() - p.location()).square()) /
          (4 * q.scale() * p.scale()))
      .log();
}

Tensor StudentT::log_prob(const Tensor& value) const {
  const Tensor half = (degrees() + 1) / 2;
  return half.lgamma() - (degrees() / 2).lgamma() - 0.5 * (M_PI * degrees()).log() - scale().log() -
         half * (((checked(value) - location()) / scale()).square() / degrees()).log1p();
}

Tensor StudentT::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  const Tensor half = for_draws(sample_shape) / 2;
  const Tensor precision = draw_gamma(half, rng) / half;
  return location() + scale() * rng.normal_like(half) * precision.rsqrt();
}

Tensor StudentT::variance() const {
  return at::where(degrees() > 1, scale().square() * degrees() / (degrees() - 2).clamp_min(0), NAN);
}

Tensor StudentT::entropy() const {
  const Tensor half = (degrees() + 1) / 2;
  return half * (half.digamma() - (degrees() / 2).digamma()) - log_prob(location());
}

}  // namespace credence
