#include "credence/models/distributions/restricted.h"

namespace credence {
namespace {

/// Returns log(exp(a) - exp(b)).
Tensor log_difference(const Tensor& a, const Tensor& b) { return a + (-(b - a).expm1()).log(); }

/// Returns the tails at the last value below the range.
Tails tails_before(truncation::TailsAt tails, const Range& range, bool is_discrete, const Tensor& like) {
  const Tensor lower = range.lower.or_like(like);
  return tails(is_discrete ? lower.ceil() - 1 : lower);
}

}  // namespace

Support Range::support(const Tensor& like) const {
  using enum Support::Kind;
  if (lower.is_number() && upper.is_number() && !(lower.number < upper.number))
    throw std::invalid_argument(c10::str("a range's end ", lower.number, " is not below ", upper.number));
  if (lower.is_number() && lower.number == 0 && !has_upper()) return {positive};
  if (!has_lower()) return has_upper() ? Support{below, {}, upper.or_like(like)} : Support{};
  return has_upper() ? Support{interval, lower.or_like(like), upper.or_like(like)}
                     : Support{above, lower.or_like(like)};
}

Tensor Range::contains(const Tensor& value, Latents latents) const {
  // An end that is a tensor may depend on a latent, and a value past it is then no mistake in the data.
  Tensor inside = at::ones_like(value, at::kBool);
  if (has_lower() && (lower.is_number() || !latents.any))
    inside = inside.logical_and(lower.is_number() ? value >= lower.number : value >= lower.tensor);
  if (has_upper() && (upper.is_number() || !latents.any))
    inside = inside.logical_and(upper.is_number() ? value <= upper.number : value <= upper.tensor);
  return inside;
}

Range Range::within(const Support& own) const {
  Range both = *this;
  if (own.kind == Support::Kind::positive)
    both.lower = lower.is_number() ? Parameter(std::max(lower.number, 0.0)) : lower.tensor.clamp_min(0);
  if (own.lower.defined()) both.lower = at::maximum(own.lower, lower.or_like(own.lower));
  if (own.upper.defined()) both.upper = at::minimum(own.upper, upper.or_like(own.upper));
  return both;
}

Tensor truncation::log_mass(TailsAt tails, const Range& range, bool is_discrete, const Tensor& like) {
  if (!range.has_lower()) return range.has_upper() ? tails(range.upper.or_like(like)).below : like;
  const Tails low = tails_before(tails, range, is_discrete, like);
  if (!range.has_upper()) return low.above;
  const Tails high = tails(range.upper.or_like(like));
  // The smaller tails keep their digits.
  const Tensor is_high = low.above < high.below;
  return log_difference(at::where(is_high, low.above, high.below), at::where(is_high, high.above, low.below));
}

Tensor truncation::quantile(TailsAt tails, const Range& range, bool is_discrete, const Tensor& level) {
  const at::NoGradGuard no_grad;
  const Tensor share = level.to(at::kDouble), none = at::full_like(share, -HUGE_VAL);
  const Tensor mass = log_mass(tails, range, is_discrete, at::zeros_like(share));
  const Tensor below = at::logaddexp(
      range.has_lower() ? tails_before(tails, range, is_discrete, share).below : none, mass + share.log());
  const Tensor above = at::logaddexp(range.has_upper() ? tails(range.upper.or_like(share)).above : none,
                                     mass + (-share).log1p());
  // Bisection on the scale of asinh reaches any size of number to the same relative precision.
  constexpr double kWidest = 80;
  const Tensor lower = range.lower.or_like(share), upper = range.upper.or_like(share);
  Tensor low = (is_discrete ? lower - 1 : lower).asinh().clamp_min(-kWidest),
         high = upper.asinh().clamp_max(kWidest);
  for (int i = 0; i < 56; ++i) {
    const Tensor middle = (low + high) / 2;
    const Tails there = tails(middle.sinh());
    const Tensor is_short = at::where(below < above, there.below<below, there.above> above);
    low = at::where(is_short, middle, low);
    high = at::where(is_short, high, middle);
  }
  return (is_discrete ? high.sinh().round() : high.sinh().clamp(lower, upper)).type_as(level);
}

}  // namespace credence
