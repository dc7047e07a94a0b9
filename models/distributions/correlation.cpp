#include "credence/models/distributions/correlation.h"

namespace credence {

LkjCholesky::LkjCholesky(std::int64_t size, const Parameter& shape)
    : Univariate{shape.positive("a shape")}, size_(size) {
  if (size < 2) throw std::invalid_argument("a correlation matrix needs a size of 2 or more");
}

Tensor LkjCholesky::log_prob(const Tensor& value) const {
  if (value.dim() < 2 || value.sizes().slice(value.dim() - 2) != at::IntArrayRef(event_shape()))
    throw std::invalid_argument(c10::str("expected matrices of size ", size_, ", got ", value.sizes()));
  // Each row after the first has a term of the density, and one of the normalizer.
  const Tensor row = at::arange(1, size_, shape().options()), eta = shape().unsqueeze(-1);
  const Tensor own = eta + (size_ - 1 - row) / 2;
  const Tensor log_normalizer = row / 2 * std::log(M_PI) + own.lgamma() - (own + row / 2).lgamma();
  return ((2 * own - 2) * value.diagonal(0, -2, -1).slice(-1, 1).log() - log_normalizer).sum(-1);
}

Tensor LkjCholesky::sample(Rng& rng, at::IntArrayRef sample_shape) const {
  // The partial correlations are independent, and symmetric beta with a shape that depends on their column.
  const Tensor column = at::tril_indices(size_, size_, -1, shape().options().dtype(at::kLong))[1];
  const Tensor own = for_draws(sample_shape).unsqueeze(-1) + (size_ - 2 - column).type_as(shape()) / 2;
  const Tensor first = draw_gamma(own, rng);
  return support().constrain((first / draw_gamma(own, rng)).log() / 2).value;
}

}  // namespace credence
