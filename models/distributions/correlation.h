#pragma once

#include "credence/models/distributions/univariate.h"

namespace credence {

/// The distribution of the lower Cholesky factor L [size, size] of a correlation matrix, whose own density is
/// proportional to its determinant to the power shape - 1 (Lewandowski, Kurowicka and Joe, 2009). A shape of
/// 1 is uniform, and a larger one favours weak correlations. `scales.unsqueeze(-1) * L` factors a covariance.
class LkjCholesky : public Univariate {
 public:
  static constexpr bool kReparameterized = true;

  LkjCholesky(std::int64_t size, const Parameter& shape);

  [[nodiscard]] Shape event_shape() const { return {size_, size_}; }
  [[nodiscard]] static Support support() { return {Support::Kind::correlation_factor}; }
  /// The density is over the elements below the diagonal.
  [[nodiscard]] Tensor log_prob(const Tensor& value) const;
  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape = {}) const;

  [[nodiscard]] const Tensor& shape() const { return parameter(0); }

 private:
  std::int64_t size_;
};

}  // namespace credence
