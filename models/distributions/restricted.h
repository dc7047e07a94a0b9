#pragma once
// Priors and likelihoods that are known only in part: flat, truncated, censored or ordered.

#include "credence/models/distributions/tails.h"

namespace credence {

/// The ends of a range. Each is a number or a tensor, which may depend on latents. An infinite number leaves
/// its end open.
struct Range {
  Parameter lower = -HUGE_VAL, upper = HUGE_VAL;

  /// Returns the support between the ends, which take the shape, dtype and device of `like`.
  [[nodiscard]] Support support(const Tensor& like) const;
  /// Returns whether each value lies in the range, ends included.
  [[nodiscard]] Tensor contains(const Tensor& value, Latents latents = {}) const;
  /// Returns the part of it that is within a distribution's own support.
  [[nodiscard]] Range within(const Support& own) const;
  [[nodiscard]] bool has_lower() const { return !lower.is_number() || std::isfinite(lower.number); }
  [[nodiscard]] bool has_upper() const { return !upper.is_number() || std::isfinite(upper.number); }
};

/// An improper prior, whose density is 1 throughout its range. It has no draws.
class Flat {
 public:
  static constexpr bool kReparameterized = false;

  /// Its values have the shape, dtype and device of `like`.
  explicit Flat(const Tensor& like, Range range = {})
      : zeros_(at::zeros_like(like)), range_(std::move(range)) {}

  [[nodiscard]] Shape batch_shape() const { return zeros_.sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] Support support() const { return range_.support(zeros_); }
  [[nodiscard]] Tensor example(Rng& /*rng*/) const { return zeros_; }
  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    return only_where(range_.contains(value), zeros_);
  }
  [[nodiscard]] static Tensor sample(Rng& /*rng*/, at::IntArrayRef /*sample_shape*/ = {}) {
    throw std::invalid_argument("a flat prior has no draws");
  }

 private:
  Tensor zeros_;
  Range range_;
};

/// What `Truncated` does with any base, given its tails.
namespace truncation {
using TailsAt = c10::function_ref<Tails(const Tensor&)>;
/// Returns the log of the probability of the range.
Tensor log_mass(TailsAt tails, const Range& range, bool is_discrete, const Tensor& like);
/// Returns the quantiles within the range at those levels.
Tensor quantile(TailsAt tails, const Range& range, bool is_discrete, const Tensor& level);
}  // namespace truncation

/// A distribution given that its value lies in a range, ends included.
template <HasTails Base>
class Truncated {
 public:
  static constexpr bool kReparameterized = false;

  Truncated(Base base, Range range) : base_(std::move(base)), range_(std::move(range)) {}

  [[nodiscard]] Shape batch_shape() const { return like().sizes().vec(); }
  [[nodiscard]] static Shape event_shape() { return {}; }
  [[nodiscard]] Support support() const {
    return is_discrete() ? support_of(base_) : range_.within(support_of(base_)).support(like());
  }
  [[nodiscard]] Tensor in_support(const Tensor& value, Latents latents) const {
    return credence::in_support(base_, value, latents).logical_and(range_.contains(value, latents));
  }
  [[nodiscard]] Tensor example(Rng& /*rng*/) const { return like(); }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    const auto tails = [this](const Tensor& x) { return log_tails(base_, x); };
    return only_where(range_.contains(value),
                      base_.log_prob(value) - truncation::log_mass(tails, range_, is_discrete(), like()));
  }
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const {
    const auto tails = [this](const Tensor& x) { return log_tails(base_, x); };
    return truncation::quantile(tails, range_, is_discrete(),
                                rng.uniform_like(with_sample_axes(like(), sample_shape)));
  }

 private:
  [[nodiscard]] bool is_discrete() const { return support_of(base_).kind == Support::Kind::discrete; }
  /// Returns zeros of the batch's shape, dtype and device.
  [[nodiscard]] Tensor like() const {
    Tensor zeros = at::zeros_like(base_.log_prob(at::ones({}, at::kLong)));
    for (const Parameter* end : {&range_.lower, &range_.upper}) {
      if (!end->is_number()) zeros = zeros + at::zeros_like(end->tensor, zeros.options());
    }
    return zeros;
  }

  Base base_;
  Range range_;
};

/// Which of the observed values are only bounds. Each is a mask, or undefined for none.
struct Censoring {
  Tensor above{};  ///< The true value is larger, as for a patient who outlived the study.
  Tensor below{};  ///< The true value is at most this, as for a reading under the limit of detection.
};

/// A likelihood for values of which some are only bounds. Its draws are the true values.
template <HasTails Base>
class Censored : public Base {
 public:
  Censored(Base base, Censoring censoring) : Base(std::move(base)), censoring_(std::move(censoring)) {}

  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    Tensor found = Base::log_prob(value);
    const auto [below, above] = log_tails(static_cast<const Base&>(*this), value);
    if (censoring_.above.defined()) found = at::where(censoring_.above.to(at::kBool), above, found);
    if (censoring_.below.defined()) found = at::where(censoring_.below.to(at::kBool), below, found);
    return found;
  }

 private:
  Censoring censoring_;
};

/// Vectors of the base's draws along its last batch axis, given that they increase. The base must take any
/// real number, or any positive one. If its draws are not alike, the density is right only up to a factor
/// that depends on its parameters, as in Stan.
template <Distribution Base>
class Ordered {
 public:
  static constexpr bool kReparameterized = false;

  explicit Ordered(Base base) : base_(std::move(base)) {
    using enum Support::Kind;
    const Support::Kind kind = support_of(base_).kind;
    if (base_.batch_shape().empty() || !base_.event_shape().empty() || (kind != real && kind != positive))
      throw std::invalid_argument("Ordered needs a vector of real or of positive numbers");
  }

  [[nodiscard]] Shape batch_shape() const {
    const Shape all = base_.batch_shape();
    return {all.begin(), all.end() - 1};
  }
  [[nodiscard]] Shape event_shape() const { return {base_.batch_shape().back()}; }
  [[nodiscard]] Support support() const {
    return {support_of(base_).kind == Support::Kind::real ? Support::Kind::ordered
                                                          : Support::Kind::positive_ordered};
  }
  [[nodiscard]] Tensor example(Rng& rng) const { return example_of(base_, rng); }

  [[nodiscard]] Tensor log_prob(const Tensor& value) const {
    const double log_orders = std::lgamma(static_cast<double>(event_shape()[0] + 1));
    return only_where(increases(value), base_.log_prob(value).sum(-1) + log_orders);
  }
  /// Draws that are alike need only be sorted. Others are drawn again until they are in order.
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const {
    Tensor draws = base_.sample(rng, sample_shape);
    Tensor sorted = std::get<0>(draws.sort(-1));
    if (base_.log_prob(sorted).sum(-1).allclose(base_.log_prob(sorted.roll(1, -1)).sum(-1))) return sorted;
    for (int attempt = 0; attempt < 10'000; ++attempt) {
      const Tensor kept = increases(draws);
      if (kept.all().template item<bool>()) return draws;
      draws = at::where(kept.unsqueeze(-1), draws, base_.sample(rng, sample_shape));
    }
    throw std::invalid_argument("the base's draws are almost never in order");
  }

 private:
  Base base_;
};

}  // namespace credence
