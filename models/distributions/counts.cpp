#include "credence/models/distributions/counts.h"

#include "credence/models/distributions/discrete.h"

namespace credence {
namespace {

Tensor draw_poisson(const Tensor& rate, Rng& rng) {
  return at::poisson(rate.detach(), rng.generator(rate.device()));
}

}  // namespace

Tensor Poisson::log_prob(const Tensor& value) const {
  const Tensor k = checked(value).clamp_min(0);
  const Tensor power = log_rate_.defined() ? k * log_rate_ : at::xlogy(k, rate());
  return only_where(is_count(checked(value)), power - rate() - (k + 1).lgamma());
}

Tensor Poisson::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return draw_poisson(for_draws(sample_shape), rng);
}

Tensor kl_divergence(const Poisson& q, const Poisson& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  return at::xlogy(q.rate(), q.rate() / p.rate()) + p.rate() - q.rate();
}

Tensor Binomial::in_support(const Tensor& value, Latents latents) const {
  if (latents.discrete && !trials_are_number_) return is_count(value);
  return is_count(value).logical_and(checked(value) <= trials());
}

Tensor Binomial::log_prob(const Tensor& value) const {
  const Tensor inside = in_support(checked(value), {});
  const Tensor k = at::where(inside, checked(value), 0.0);
  const Tensor failures = trials() - k;
  return only_where(inside, (trials() + 1).lgamma() - (k + 1).lgamma() - (failures + 1).lgamma() +
                                k * at::log_sigmoid(logit()) + failures * at::log_sigmoid(-logit()));
}

Tensor Binomial::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  const Tensor count = for_draws(sample_shape).detach().contiguous();
  return at::binomial(count, for_draws(sample_shape, 1).detach().sigmoid(), rng.generator(count.device()));
}

Tensor kl_divergence(const Binomial& q, const Binomial& p) {
  check_broadcast("kl_divergence", q.batch_shape(), p.batch_shape());
  // The divergence has a closed form only if the numbers of trials are equal.
  const Tensor each = kl_divergence(Bernoulli{logits(q.logit())}, Bernoulli{logits(p.logit())});
  return at::where(q.trials() == p.trials(), q.trials() * each, NAN);
}

Tensor NegativeBinomial::log_prob(const Tensor& value) const {
  const Tensor k = checked(value).clamp_min(0);
  const Tensor log_coefficient = (k + shape()).lgamma() - shape().lgamma() - (k + 1).lgamma();
  if (log_mean_.defined()) {
    const Tensor logit = log_mean_ - shape().log();
    return only_where(is_count(checked(value)),
                      log_coefficient + k * logit + (k + shape()) * at::log_sigmoid(-logit));
  }
  return only_where(is_count(checked(value)), log_coefficient + at::xlogy(k, mean() / (mean() + shape())) -
                                                  shape() * (mean() / shape()).log1p());
}

Tensor NegativeBinomial::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return draw_poisson(draw_gamma(for_draws(sample_shape, 1), rng) * mean() / shape(), rng);
}

}  // namespace credence
