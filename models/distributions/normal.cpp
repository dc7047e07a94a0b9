#include "credence/models/distributions/normal.h"

#include <numbers>

namespace credence {
namespace {

constexpr double kSqrtHalf = std::numbers::sqrt2 / 2;

Tensor standard_cdf(const Tensor& z) { return 0.5 * at::erfc(-kSqrtHalf * z); }
/// Works in place, so that many rows need little memory.
Tensor log_density_of_square(const Tensor& square) { return square.mul_(-0.5).sub_(kHalfLog2Pi); }
Tensor standard_log_density(const Tensor& z) { return log_density_of_square(z * z); }

}  // namespace

// It is computed from the scaled complementary error function. `special_log_ndtr` has the same values,
// but its gradient overflows far in the tail.
Tensor standard_log_cdf(const Tensor& z) {
  return density_node("credence::log_normal_cdf", {z}, [&] {
    const Tensor log_tail =
        (0.5 * at::special_erfcx(kSqrtHalf * at::where(z < 0, -z, z))).log() - 0.5 * z * z;
    return at::where(z < 0, log_tail, at::log1p(-log_tail.exp()));
  });
}

Normal::Normal(const Tensor& mean, const Scale& scale) {
  check_broadcast("Normal's mean and scale", mean.sizes(), scale.log_std.sizes());
  Tensor log_std = scale.log_std;
  // A number from `stddev` follows the mean's device and dtype.
  if (log_std.dim() == 0 && log_std.is_cpu())
    log_std = (mean.is_cpu() ? log_std : at::zeros_like(mean) + log_std).type_as(mean);
  const std::vector<Tensor> both = at::broadcast_tensors({mean, log_std});
  mean_ = both[0];
  log_std_ = both[1];
  given_log_std_ = log_std;
}

Tensor Normal::standardize(const Tensor& value) const {
  check_broadcast("Normal's value and batch", value.sizes(), mean_.sizes());
  return (value - mean_) * (-given_log_std_).exp_();
}

Tensor Normal::log_prob(const Tensor& value) const {
  return density_node("credence::normal", {value, mean_, log_std_},
                      [&] { return log_density_of_square(standardize(value).square_()).sub_(log_std_); });
}

Tensor Normal::log_prob_between(const Tensor& lower, const Tensor& upper) const {
  check_broadcast("Normal's bounds", lower.sizes(), upper.sizes());
  const Tensor open_above = upper.isinf();
  const Tensor open_below = lower.isinf();
  const Tensor low = at::where(open_below, upper, lower);
  const Tensor high = at::where(open_above, lower, upper);
  const Tensor middle = standardize(0.5 * (low + high)).to(at::kDouble);
  const Tensor half = (0.5 * (high - low) * (-log_std_).exp()).to(at::kDouble);

  // Each branch gets harmless inputs where it is not chosen, since 0 times its NaN gradient would still be
  // NaN.
  const Tensor narrow = half < 1e-5;
  // The cell is mirrored into the lower tail, and its mass is cdf(top) (1 - cdf(bottom) / cdf(top)), in logs.
  // For a very narrow cell that would lose its digits, so the density at the middle is used.
  const Tensor center = at::where(narrow, 0.0, -middle.abs());
  const Tensor half_width = at::where(narrow, 1.0, half);
  const Tensor top = standard_log_cdf(center + half_width);
  const Tensor share = -at::expm1(standard_log_cdf(center - half_width) - top);
  const Tensor density =
      at::where(narrow, standard_log_density(middle), top + (share / (2 * half_width)).log());
  const Tensor tail = standard_log_cdf(at::where(open_above, -middle, middle));
  return at::where(open_above.logical_or(open_below), tail, density - log_std_).type_as(mean_);
}

Tensor Normal::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  return mean_ + log_std_.exp() * rng.normal_like(with_sample_axes(mean_, sample_shape));
}

Tensor Normal::cdf(const Tensor& value) const { return standard_cdf(standardize(value)); }

Tensor Normal::quantile(const Tensor& level) const {
  check_broadcast("Normal's level and batch", level.sizes(), mean_.sizes());
  return mean_ + log_std_.exp() * at::special_ndtri(level);
}

Moments Normal::clamped_moments(const Tensor& lower, const Tensor& upper) const {
  // Each moment adds the masses at the two bounds to the integral between them. They are taken about the
  // clamped mean, so that nothing cancels when the mass lies far past a bound.
  const Tensor pivot = at::minimum(at::maximum(mean_, lower), upper);
  const Tensor origin = standardize(pivot);
  const Tensor a = standardize(lower);
  const Tensor b = standardize(upper);
  const Tensor below = standard_cdf(a);
  const Tensor above = standard_cdf(-b);
  const Tensor inside = at::where(a > 0, standard_cdf(-a) - above, standard_cdf(b) - below);
  const Tensor at_a = standard_log_density(a).exp();
  const Tensor at_b = standard_log_density(b).exp();
  const Tensor first = below * (a - origin) + above * (b - origin) + at_a - at_b - origin * inside;
  const Tensor second = below * (a - origin).square() + above * (b - origin).square() +
                        (1 + origin.square()) * inside + (a - 2 * origin) * at_a - (b - 2 * origin) * at_b;
  return {pivot + log_std_.exp() * first, variance() * (second - first.square()).clamp_min(0)};
}

Tensor kl_divergence(const Normal& q, const Normal& p) {
  check_broadcast("kl_divergence", q.mean().sizes(), p.mean().sizes());
  const Tensor log_ratio = q.log_std() - p.log_std();
  return 0.5 * (at::expm1(2 * log_ratio) + (q.mean() - p.mean()).square() / p.variance()) - log_ratio;
}

}  // namespace credence
