#pragma once
// The two tails of the distributions of single numbers, in logs and with gradients. Truncation and censoring
// rest on them.

#include "credence/models/distributions/bounded.h"
#include "credence/models/distributions/counts.h"
#include "credence/models/distributions/positive.h"
#include "credence/models/distributions/real_line.h"

namespace credence {

/// The logs of P(X <= x) and of P(X > x).
struct Tails {
  Tensor below, above;
};

Tails log_tails(const Normal& distribution, const Tensor& x);
Tails log_tails(const LogNormal& distribution, const Tensor& x);
Tails log_tails(const Exponential& distribution, const Tensor& x);
Tails log_tails(const Laplace& distribution, const Tensor& x);
Tails log_tails(const Cauchy& distribution, const Tensor& x);
/// These take a fixed number of terms of a continued fraction. They are within 1e-6 for shapes and counts up
/// to 1,000.
Tails log_tails(const StudentT& distribution, const Tensor& x);
Tails log_tails(const Gamma& distribution, const Tensor& x);
Tails log_tails(const Beta& distribution, const Tensor& x);
Tails log_tails(const Poisson& distribution, const Tensor& x);
Tails log_tails(const Binomial& distribution, const Tensor& x);
Tails log_tails(const NegativeBinomial& distribution, const Tensor& x);

/// A distribution of your own has tails if a function `log_tails` for it stands in its namespace.
template <class D>
concept HasTails = Distribution<D> && requires(const D distribution, const Tensor& x) {
  { log_tails(distribution, x) } -> std::same_as<Tails>;
};

}  // namespace credence
