#include "credence/models/bnn/network_posterior.h"

namespace credence {

NetworkPosterior::NetworkPosterior(NetworkShape shape, const Likelihood::Options& likelihood, Rng& rng)
    : shape_(std::move(shape)),
      likelihood_(register_module("likelihood", std::make_shared<Likelihood>(likelihood, rng))) {
  if (shape_.prior_std != 0 && !(shape_.prior_std >= 1e-6 && shape_.prior_std <= 1e6)) {
    throw std::invalid_argument(
        c10::str("the prior's standard deviation must lie between 1e-6 and 1e6, but is ", shape_.prior_std));
  }
}

Tensor NetworkPosterior::penalty() const {
  const Tensor of_weights = weight_penalty();
  const Tensor of_noise = likelihood_->noise_penalty(informs_noise());
  if (!of_weights.defined()) return of_noise.defined() ? of_noise / shape_.rows : of_noise;
  return (of_noise.defined() ? of_weights + of_noise : of_weights) / shape_.rows;
}

void NetworkPosterior::become_prior(double rows, double kept) {
  remember_weights(kept);
  likelihood_->become_prior(kept * std::exchange(shape_.rows, rows));
  updating_ = true;
}

double NetworkPosterior::prior_std(const DenseStackImpl::Layer& layer) const {
  return shape_.prior_std > 0 ? shape_.prior_std : 4 / std::sqrt(layer.weight.size(-1));
}

kernels::WeightPrior NetworkPosterior::plan_prior(const DenseStackImpl::Layer& layer, bool variances) const {
  return {static_cast<float>(std::pow(prior_std(layer), -2)), 1 / static_cast<float>(shape_.rows), variances};
}

Tensor NetworkPosterior::register_draws(const std::string& name, std::int64_t units, Rng& rng) {
  const Tensor all = rng.parameter({kDraws, 1, units}, 0);
  if (!all.is_meta()) {
    const Tensor half = rng.normal_like(all.narrow(0, 0, kDraws / 2));
    all.copy_(at::cat({half, -half}) * half.square().mean(0).rsqrt());
  }
  return register_buffer(name, all);
}

}  // namespace credence
