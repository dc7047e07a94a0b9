#pragma once

#include <stdexcept>

#include "credence/models/distributions/discrete.h"

namespace credence {

/// Finds the quantiles [batch..., Q] of a mixture at `levels` [Q], by bisection between the least and the
/// greatest of its components' `own` quantiles [K, batch..., Q]. `cdf` takes and gives [Q, batch...].
Tensor mixture_quantile(const Tensor& own, const Tensor& levels, int halvings, const auto& cdf) {
  Tensor low = own.amin(0).movedim(-1, 0);
  Tensor width = own.amax(0).movedim(-1, 0) - low;
  const Tensor level = levels.expand_as(own.select(0, 0)).movedim(-1, 0);
  for (int i = 0; i < halvings; ++i) {
    width = 0.5 * width;
    const Tensor middle = low + width;
    low = at::where(cdf(middle) < level, middle, low);
  }
  return (low + 0.5 * width).movedim(0, -1);
}

/// A mixture, p(y) = sum over k of weight_k p_k(y). The components' last batch axis is k.
template <Distribution Component>
class Mixture {
 public:
  static constexpr bool kReparameterized = false;

  Mixture(Categorical weights, Component components)
      : weights_(std::move(weights)), components_(std::move(components)) {
    if (const Shape batch = components_.batch_shape();
        weights_.log_probs().sizes() != at::IntArrayRef(batch)) {
      throw std::invalid_argument(c10::str("Mixture: the weights have shape ", weights_.log_probs().sizes(),
                                           " but the components have batch shape ", at::IntArrayRef(batch)));
    }
  }

  [[nodiscard]] Shape batch_shape() const { return weights_.batch_shape(); }
  [[nodiscard]] Shape event_shape() const { return components_.event_shape(); }
  /// Components on intervals of their own are bounded by the widest.
  [[nodiscard]] Support support() const {
    Support each = support_of(components_);
    if (each.lower.defined() && each.lower.dim() > 0) each.lower = each.lower.amin(axis());
    if (each.upper.defined() && each.upper.dim() > 0) each.upper = each.upper.amax(axis());
    return {each.kind, each.lower, each.upper};
  }
  [[nodiscard]] Tensor in_support(const Tensor& value, Latents latents) const {
    return credence::in_support(components_, for_each(value), latents).any(axis());
  }
  [[nodiscard]] const Categorical& weights() const { return weights_; }
  [[nodiscard]] const Component& components() const { return components_; }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const { return log_joint(value).logsumexp(-1); }
  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const {
    return (weights_.log_probs() + components_.log_prob_between(for_each(lower), for_each(upper)))
        .logsumexp(-1);
  }
  /// Gives P(k | value), as [sample..., batch..., K].
  [[nodiscard]] Tensor responsibilities(const Tensor& value) const { return log_joint(value).softmax(-1); }
  [[nodiscard]] Tensor cdf(const Tensor& value) const { return average(components_.cdf(for_each(value))); }

  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const {
    const Tensor chosen = for_events(weights_.sample(rng, sample_shape).unsqueeze(-1));
    const Tensor draws = components_.sample(rng, sample_shape);
    return draws.gather(axis(), chosen.expand_as(draws.narrow(axis(), 0, 1))).squeeze(axis());
  }

  [[nodiscard]] Tensor mean() const { return average(components_.mean()); }
  [[nodiscard]] Tensor variance() const {
    return combine({components_.mean(), components_.variance()}).variance;
  }
  /// The mixture's moments from its components', by the law of total variance.
  [[nodiscard]] Moments combine(const Moments& parts) const {
    const Tensor center = average(parts.mean);
    return {center, average(parts.variance + (parts.mean - center.unsqueeze(axis())).square())};
  }

 private:
  /// The axis of k in a component's value.
  [[nodiscard]] std::int64_t axis() const { return -1 - std::ssize(event_shape()); }

  [[nodiscard]] Tensor for_each(const Tensor& value) const {
    Shape own = batch_shape();
    for (const std::int64_t size : event_shape()) own.push_back(size);
    check_broadcast("Mixture's value and its own shape", value.sizes(), own);
    return with_axis(value, axis(), weights_.classes());
  }
  [[nodiscard]] Tensor for_events(Tensor by_component) const {
    for (std::int64_t i = axis(); i < -1; ++i) by_component = by_component.unsqueeze(-1);
    return by_component;
  }
  [[nodiscard]] Tensor average(const Tensor& parts) const {
    return (for_events(weights_.probs()) * parts).sum(axis());
  }
  [[nodiscard]] Tensor log_joint(const Tensor& value) const {
    return weights_.log_probs() + components_.log_prob(for_each(value));
  }

  Categorical weights_;
  Component components_;
};

}  // namespace credence
