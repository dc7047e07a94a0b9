#pragma once

#include "credence/models/distributions/support.h"

namespace credence {

/// An invertible map. Its log-determinant has an element for each number, or one for each vector if it mixes
/// them.
template <class B>
concept Bijector = requires(const B bijector, const Tensor& x) {
  { bijector.forward(x) } -> std::same_as<Mapped>;
  { bijector.inverse(x) } -> std::same_as<Mapped>;
};

/// y = bijector(x), for x from `base`. A bijector that mixes a vector's numbers needs a base of vectors.
/// The support is the bijector's `range(the base's support)`, if it has that method, and otherwise
/// everything.
template <Distribution Base, Bijector Map>
class Transformed {
 public:
  static constexpr bool kReparameterized = Base::kReparameterized;

  Transformed(Base base, Map bijector) : base_(std::move(base)), bijector_(std::move(bijector)) {}

  [[nodiscard]] Shape batch_shape() const { return base_.batch_shape(); }
  [[nodiscard]] Shape event_shape() const { return base_.event_shape(); }

  [[nodiscard]] Support support() const {
    const Support before = support_of(base_);
    if constexpr (requires { bijector_.range(before); }) return bijector_.range(before);
    return {before.kind == Support::Kind::discrete ? before.kind : Support::Kind::real};
  }
  [[nodiscard]] Tensor in_support(const Tensor& value, Latents latents) const {
    // A map with parameters may follow a latent, and its inverse may be costly, so its range must do if it
    // can.
    if (!std::is_empty_v<Map> && (latents.any || support_of(base_).kind == Support::Kind::real))
      return support().contains(value, latents);
    return credence::in_support(base_, bijector_.inverse(value).value, latents);
  }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    const auto [x, log_det] = value.is_same(drawn_) ? way_back_ : bijector_.inverse(value);
    Tensor log_base = base_.log_prob(x);
    if (support_of(base_).kind == Support::Kind::discrete) return log_base;
    const Tensor log_prob = log_base + sum_trailing(log_det, log_det.dim() - log_base.dim());
    return at::where(log_prob.isnan(), -HUGE_VAL, log_prob);  // outside the bijector's range
  }

  /// It remembers its latest draw, whose density then needs no inverse. So one value is not for several
  /// threads.
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const {
    const Tensor x = base_.sample(rng, sample_shape);
    const auto [y, log_det] = bijector_.forward(x);
    way_back_ = {x, -log_det};
    return drawn_ = y;
  }

 private:
  Base base_;
  Map bijector_;
  mutable Tensor drawn_;
  mutable Mapped way_back_;
};

/// y = exp(x).
struct Exp {
  [[nodiscard]] static Mapped forward(const Tensor& x) { return {x.exp(), x}; }
  [[nodiscard]] static Mapped inverse(const Tensor& y) { return {y.log(), -y.log()}; }
  [[nodiscard]] static Support range(const Support& /*of*/) { return {Support::Kind::positive}; }
};

/// y = 1 / (1 + exp(-x)).
struct Sigmoid {
  [[nodiscard]] static Mapped forward(const Tensor& x) { return {x.sigmoid(), 2 * at::log_sigmoid(x) - x}; }
  [[nodiscard]] static Mapped inverse(const Tensor& y) {
    return {y.log() - (-y).log1p(), -y.log() - (-y).log1p()};
  }
  [[nodiscard]] static Support range(const Support& /*of*/) {
    return {Support::Kind::interval, at::scalar_tensor(0), at::scalar_tensor(1)};
  }
};

}  // namespace credence
