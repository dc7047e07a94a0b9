#include "credence/models/distributions/discrete.h"

#include <stdexcept>

namespace credence {
namespace {

Tensor indices_like(const Tensor& log_probs) { return at::ones_like(log_probs).cumsum(-1) - 1; }

}  // namespace

Tensor Bernoulli::log_prob(const Tensor& value) const {
  check_broadcast("Bernoulli's value and batch", value.sizes(), logits_.sizes());
  return density_node("credence::bernoulli", {logits_, value},
                      [&] { return at::log_sigmoid(logits_) - (1 - value.type_as(logits_)) * logits_; });
}

Tensor Bernoulli::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return (rng.uniform_like(with_sample_axes(logits_, sample_shape)) < mean()).type_as(logits_);
}

Categorical::Categorical(const Logits& logits) {
  const Tensor& values = logits.values;
  if (values.dim() == 0 || values.sizes().back() == 0) {
    throw std::invalid_argument(c10::str("Categorical: expected logits [batch..., K], got ", values.sizes()));
  }
  // Along a short last axis LibTorch's kernel is several times slower than along the first.
  const bool transposes =
      values.dim() == 2 && values.sizes()[1] < 16 && values.is_cpu() && !at::GradMode::is_enabled();
  log_probs_ = transposes ? values.t().log_softmax(0).t() : values.log_softmax(-1);
}

Tensor Categorical::log_prob(const Tensor& value) const {
  check_broadcast("Categorical's value and batch", value.sizes(), batch_shape());
  const std::vector<Tensor> both = at::broadcast_tensors({log_probs_, value.to(at::kLong).unsqueeze(-1)});
  return both[0].gather(-1, both[1].narrow(-1, 0, 1)).squeeze(-1);
}

Tensor Categorical::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  const Tensor cumulative = probs().detach().cumsum(-1);
  // The uniform draw is scaled by the rounded total, so that it never lands on a last class of probability
  // zero.
  const Tensor total = with_sample_axes(cumulative.narrow(-1, -1, 1), sample_shape);
  return (cumulative < total * rng.uniform_like(total)).sum(-1);
}

Tensor Categorical::mean() const { return (probs() * indices_like(log_probs_)).sum(-1); }

Tensor Categorical::variance() const {
  return (probs() * (indices_like(log_probs_) - mean().unsqueeze(-1)).square()).sum(-1);
}

Tensor Categorical::entropy() const { return -(probs() * log_probs_.clamp_min(-1e30)).sum(-1); }

OrderedLogistic::OrderedLogistic(Tensor location, Tensor cutpoints)
    : location_(std::move(location)), cutpoints_(std::move(cutpoints)) {
  if (cutpoints_.dim() != 1 || cutpoints_.numel() == 0)
    throw std::invalid_argument(
        c10::str("OrderedLogistic: expected cutpoints [K - 1], got ", cutpoints_.sizes()));
}

Tensor OrderedLogistic::log_prob(const Tensor& value) const {
  constexpr double kFar = 1e30;
  check_broadcast("OrderedLogistic's value and batch", value.sizes(), location_.sizes());
  const Tensor lower = at::constant_pad_nd(cutpoints_, {1, 0}, -kFar),
               upper = at::constant_pad_nd(cutpoints_, {0, 1}, kFar);
  const Tensor k = value.to(at::kLong);
  // The difference of two sigmoids is a product, which loses no digits in the tails.
  return at::log_sigmoid(upper.take(k) - location_) + at::log_sigmoid(location_ - lower.take(k)) +
         (-(lower - upper).expm1()).log().take(k);
}

Tensor OrderedLogistic::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  const Tensor latent = location_ + rng.uniform_like(with_sample_axes(location_, sample_shape)).logit();
  return (latent.unsqueeze(-1) > cutpoints_).sum(-1);
}

Tensor kl_divergence(const Bernoulli& q, const Bernoulli& p) { return -q.entropy() - p.log_prob(q.mean()); }

Tensor kl_divergence(const Categorical& q, const Categorical& p) {
  check_broadcast("kl_divergence", q.log_probs().sizes(), p.log_probs().sizes());
  return at::where(q.probs() > 0, q.probs() * (q.log_probs().clamp_min(-1e30) - p.log_probs()), 0.0).sum(-1);
}

}  // namespace credence
