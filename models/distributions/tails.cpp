#include "credence/models/distributions/tails.h"

namespace credence {
namespace {

constexpr int kFractionTerms = 48;
/// This stands for a probability of zero where an infinity would make a gradient NaN.
constexpr double kLogOfNothing = -1e30;

/// Returns both tails from the log of one, which is the lower where `is_below` holds.
Tails from_one_tail(const Tensor& tail, const Tensor& is_below) {
  const Tensor other = (-tail.exp()).log1p();
  return {at::where(is_below, tail, other), at::where(is_below, other, tail)};
}

/// Returns the tails where x is `inside` the support, and elsewhere those of an x before it.
Tails unless_before(const Tensor& inside, const Tails& tails) {
  return {at::where(inside, tails.below, kLogOfNothing), at::where(inside, tails.above, 0.0)};
}

Tails swapped(const Tails& tails) { return {tails.above, tails.below}; }
Tensor positive_or_one(const Tensor& x) { return at::where(x > 0, x, 1.0); }

/// The regularized incomplete beta function at x = sigmoid(logit), by its continued fraction (DLMF 8.17.22)
/// on the side where that converges quickly.
Tails beta_tails(const Tensor& alpha, const Tensor& beta, const Tensor& logit) {
  const Tensor is_below = logit < ((alpha + 1) / (beta + 1)).log();
  const Tensor a = at::where(is_below, alpha, beta), b = at::where(is_below, beta, alpha);
  const Tensor own = at::where(is_below, logit, -logit), x = own.sigmoid(), both = a + b;
  Tensor fraction = at::ones_like(x);
  for (int m = kFractionTerms; m >= 0; --m) {
    const Tensor even = a + 2 * m;
    fraction = 1 - (a + m) * (both + m) * x / (even * (even + 1) * fraction);
    if (m > 0) fraction = 1 + m * (b - m) * x / (even * (even - 1) * fraction);
  }
  const Tensor log_beta = alpha.lgamma() + beta.lgamma() - (alpha + beta).lgamma();
  return from_one_tail(a * at::log_sigmoid(own) + b * at::log_sigmoid(-own) - log_beta - (a * fraction).log(),
                       is_below);
}

/// The regularized incomplete gamma function, by the continued fraction of either tail (DLMF 8.9).
Tails gamma_tails(const Tensor& a, const Tensor& x) {
  const Tensor is_below = x < a + 1;
  // Each fraction gets a harmless argument where it is not chosen.
  const Tensor small = at::where(is_below, x, 0.0), excess = at::where(is_below, 1.0, x - a);
  Tensor lower = a + 2 * kFractionTerms + 2, upper = excess + 2 * kFractionTerms + 3;
  for (int m = kFractionTerms; m >= 0; --m) {
    lower = a + 2 * m - (a + m) * small / (a + (2 * m + 1) + (m + 1) * small / lower);
    upper = excess + (2 * m + 1) + (m + 1) * (a - (m + 1)) / upper;
  }
  return from_one_tail(a * x.log() - x - a.lgamma() - at::where(is_below, lower, upper).log(), is_below);
}

/// Returns the whole numbers at or below x, from 0 on.
Tensor count_at(const Tensor& x, const Tensor& like) { return x.type_as(like).floor().clamp_min(0); }

}  // namespace

Tails log_tails(const Normal& distribution, const Tensor& x) {
  const Tensor z = (x - distribution.mean()) * (-distribution.log_std()).exp();
  return {standard_log_cdf(z), standard_log_cdf(-z)};
}

Tails log_tails(const LogNormal& distribution, const Tensor& x) {
  const Normal of_log{distribution.location(), log_stddev(distribution.log_std())};
  return unless_before(x > 0, log_tails(of_log, positive_or_one(x).log()));
}

Tails log_tails(const Exponential& distribution, const Tensor& x) {
  const Tensor above = -distribution.rate() * positive_or_one(x);
  return unless_before(x > 0, {(-above.expm1()).log(), above});
}

Tails log_tails(const Laplace& distribution, const Tensor& x) {
  const Tensor z = (x - distribution.location()) / distribution.scale();
  return from_one_tail(at::where(z < 0, z, -z) - M_LN2, z < 0);
}

Tails log_tails(const Cauchy& distribution, const Tensor& x) {
  const Tensor z = (x - distribution.location()) / distribution.scale(), size = at::where(z < 0, -z, z);
  const Tensor angle = at::where(size > 1, size.clamp_min(1).reciprocal().atan(), M_PI / 2 - size.atan());
  return from_one_tail((angle / M_PI).log(), z < 0);
}

Tails log_tails(const StudentT& distribution, const Tensor& x) {
  const Tensor z = (x - distribution.location()) / distribution.scale(), &degrees = distribution.degrees();
  // The shift keeps the log finite at the centre, and the gradient there right.
  const Tensor size = at::where(z < 0, -z, z) + 1e-12;
  const Tensor both =
      beta_tails(degrees / 2, at::full_like(degrees, 0.5), degrees.log() - 2 * size.log()).below;
  return from_one_tail(both - M_LN2, z < 0);
}

Tails log_tails(const Gamma& distribution, const Tensor& x) {
  return unless_before(x > 0, gamma_tails(distribution.shape(), distribution.rate() * positive_or_one(x)));
}

Tails log_tails(const Beta& distribution, const Tensor& x) {
  const Tensor logit = at::where(is_proper_fraction(x), x, 0.5).logit();
  const Tails tails = unless_before(x > 0, beta_tails(distribution.alpha(), distribution.beta(), logit));
  return swapped(unless_before(x < 1, swapped(tails)));
}

Tails log_tails(const Poisson& distribution, const Tensor& x) {
  return unless_before(x >= 0,
                       swapped(gamma_tails(count_at(x, distribution.rate()) + 1, distribution.rate())));
}

Tails log_tails(const Binomial& distribution, const Tensor& x) {
  const Tensor k = count_at(x, distribution.logit()), failures = distribution.trials() - k;
  const Tails tails =
      unless_before(failures > 0, beta_tails(k + 1, positive_or_one(failures), distribution.logit()));
  return unless_before(x >= 0, swapped(tails));
}

Tails log_tails(const NegativeBinomial& distribution, const Tensor& x) {
  const Tensor &shape = distribution.shape(), &mean = distribution.mean();
  return unless_before(x >= 0, beta_tails(shape, count_at(x, mean) + 1, shape.log() - mean.log()));
}

}  // namespace credence
