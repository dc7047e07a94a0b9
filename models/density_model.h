#pragma once
// What the pipeline asks of any model of numeric targets.

#include <memory>

#include "credence/models/distributions/modes.h"
#include "credence/models/trainable.h"

namespace credence {

/// A model's answer for some rows: a distribution of d targets for each.
class Predictive {
 public:
  virtual ~Predictive() = default;

  /// [rows, d] to [rows].
  [[nodiscard]] virtual Tensor log_prob(const Tensor& y) const = 0;
  /// As `Normal::log_prob_between`, for boxes [rows, d].
  [[nodiscard]] virtual Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const = 0;
  /// Whether `log_prob_between` has a closed form.
  [[nodiscard]] virtual bool integrates_exactly() const = 0;
  /// Of each target on its own, [rows, d].
  [[nodiscard]] virtual Tensor cdf(const Tensor& y) const = 0;
  /// Of each target on its own, [rows, d, levels].
  [[nodiscard]] virtual Tensor quantile(const Tensor& levels) const = 0;
  /// Each [rows, d]. If the bounds [d] are given, of the targets clamped to them.
  [[nodiscard]] virtual Moments moments(const Tensor& lower, const Tensor& upper) const = 0;
  [[nodiscard]] virtual Peaks peaks() const = 0;
  /// [sample..., rows, d].
  [[nodiscard]] virtual Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const = 0;
};

/// A model of p(y | x), for inputs and targets of about unit scale.
///
/// It trains on {x, y}, or on {x, lower, upper} where a target is known only to lie in an interval: a finite
/// one is a cell, over which the value is spread, and an infinite one is everything past a cap.
class DensityModel : public Trainable {
 public:
  /// The network runs in its own dtype, and the answer has `dtype`.
  [[nodiscard]] virtual std::unique_ptr<Predictive> predictive(const Tensor& x,
                                                               at::ScalarType dtype) const = 0;
  /// How many rows `predictive` takes at a time with its tensors still in the cache.
  [[nodiscard]] virtual std::int64_t rows_at_once() const { return 4096; }

 protected:
  /// Throws `std::invalid_argument` unless the batch has one of the two forms.
  static void check_batch(const Batch& batch, std::int64_t inputs, std::int64_t targets) {
    if (batch.size() == 3) {
      check_widths(batch, {inputs, targets, targets});
    } else {
      check_widths(batch, {inputs, targets});
    }
  }
};

}  // namespace credence
