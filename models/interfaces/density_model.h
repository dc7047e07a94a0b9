#pragma once
// What the pipeline asks of any model of numeric targets.

#include <functional>
#include <memory>
#include <span>

#include "credence/models/distributions/modes.h"
#include "credence/models/interfaces/trainable.h"
#include "credence/models/kernels/plan.h"

namespace credence {

/// How the targets are observed, as far as their moments depend on it. By default they are seen as they are.
struct Observation {
  /// Finite bounds, [d] or [rows, 1, d]. Without a `map`, a value past one of them is seen as that bound.
  Tensor lower{}, upper{};
  /// With a `map`, such a value is seen as these.
  Tensor below{}, above{};
  /// A smooth function of the values [..., rows, any, d] that lie between the bounds.
  std::function<Tensor(const Tensor&)> map{};
};

/// The moments of each row's targets, each [rows, d].
struct Uncertainty {
  Tensor mean, variance;
  /// The part of the variance that is disagreement between a posterior's or an ensemble's cases. It is
  /// undefined for a single network.
  Tensor epistemic{};
};

class MixturePredictive;

/// A model's answer for some rows: a distribution of d targets for each.
class Predictive {
 public:
  virtual ~Predictive() = default;

  /// The log density [rows] of values [rows, d].
  [[nodiscard]] virtual Tensor log_prob(const Tensor& y) const = 0;
  /// The score [rows] of boxes [rows, d], as `Normal::log_prob_between` defines it.
  [[nodiscard]] virtual Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const = 0;
  /// Whether `log_prob_between` has a closed form.
  [[nodiscard]] virtual bool integrates_exactly() const = 0;
  /// Each target's marginal distribution function, at values [..., rows, d] and of that shape.
  [[nodiscard]] virtual Tensor cdf(const Tensor& y) const = 0;
  /// Each target's marginal quantiles, [rows, d, levels].
  [[nodiscard]] virtual Tensor quantile(const Tensor& levels) const = 0;
  /// The moments of the targets as they are `seen`.
  [[nodiscard]] virtual Uncertainty moments(const Observation& seen) const = 0;
  /// The local maxima of the density times the `jacobian`.
  [[nodiscard]] virtual Peaks peaks(const WarpJacobian& jacobian) const = 0;
  /// Draws [sample..., rows, d].
  [[nodiscard]] virtual Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const = 0;

  /// Says that the answer is one of so many in an ensemble. One that rests on sampled points may then use
  /// fewer.
  virtual void join(std::int64_t /*member*/, std::int64_t /*members*/) {}

  /// The answer as a mixture of normals, if it is one. Those are pooled and widened in closed form, and all
  /// others through the functions above.
  [[nodiscard]] virtual const MixturePredictive* as_normals() const { return nullptr; }
};

class DenseStackImpl;

/// A dense network whose outputs are a mixture of independent normals, at these places among them.
struct NormalNetwork {
  const DenseStackImpl* stack;
  kernels::NormalSlots outputs;

  [[nodiscard]] int components() const { return std::max(outputs.log_weights.width, 1); }
  [[nodiscard]] int targets() const { return outputs.means.width / components(); }
};

/// A function from one row's inputs to its quantiles [d, levels], after a `Widening` by these two numbers.
/// The result lasts until the next call.
using RowPath =
    std::function<std::span<const float>(std::span<const float> inputs, float log_scale, float variance)>;

/// The chance that a level, drawn at random between these two, lies between 5% and 95%.
inline Tensor share_covered(const Tensor& from, const Tensor& to) {
  return at::where(to - from > 1e-9, (to.clamp(0.05, 0.95) - from.clamp(0.05, 0.95)) / (to - from),
                   from == from.clamp(0.05, 0.95));
}

/// The same for a PIT, drawn at random within each interval.
inline Tensor covered(const Predictive& answer, const Tensor& lower, const Tensor& upper) {
  return share_covered(answer.cdf(lower), answer.cdf(upper));
}

/// Whether a `DensityModel`'s batch is of rates, and whether those are counts.
inline bool has_rates(const Batch& batch) { return batch.size() == 4; }
inline bool has_counts(const Batch& batch) { return has_rates(batch) && batch[1].size(-1) == 1; }

/// A model of p(y | x), for inputs and targets of about unit scale.
///
/// It trains on {x, y}, or on {x, lower, upper} where a target is known only to lie in an interval: a finite
/// one is a cell, over which the value is spread, and an infinite one is everything past a cap, or past
/// where it was censored.
///
/// A model of one target whose answers are normals may also train on rates: {x, count, amount, log exposure},
/// where one of the middle two is [rows, 1] and the other [rows, 0]. See predictives/rate_likelihood.h.
class DensityModel : public Trainable {
 public:
  /// Gives the answer for inputs [rows, inputs]. The network runs in its own dtype, and the answer has
  /// `dtype`.
  [[nodiscard]] virtual std::unique_ptr<Predictive> predictive(const Tensor& x,
                                                               at::ScalarType dtype) const = 0;
  /// How many rows `predictive` takes at a time with its tensors still in the cache.
  [[nodiscard]] virtual std::int64_t rows_at_once() const { return 4096; }
  /// Says so if the model is such a network and no more. It can then be part of a plan of prediction.
  [[nodiscard]] virtual std::optional<NormalNetwork> as_network() const { return std::nullopt; }
  /// Gives a way to answer for one row with no tensor operation, if the model has one, as those do that are
  /// `as_network`. It keeps a copy of the weights, and working memory, so each thread needs its own.
  [[nodiscard]] virtual RowPath row_path(const std::vector<double>& levels) const;

 protected:
  /// Throws `std::invalid_argument` unless the batch has one of the two forms, or that of rates if it
  /// `takes_rates`.
  static void check_batch(const Batch& batch, std::int64_t inputs, std::int64_t targets,
                          bool takes_rates = false) {
    if (has_rates(batch) && takes_rates && targets == 1) {
      check_widths(batch, {inputs, has_counts(batch) ? 1 : 0, has_counts(batch) ? 0 : 1, 1});
    } else if (batch.size() == 3) {
      check_widths(batch, {inputs, targets, targets});
    } else {
      check_widths(batch, {inputs, targets});
    }
  }
};

/// Whether any target of a `DensityModel`'s batch lies past a cap.
inline bool has_open_intervals(const Batch& batch) {
  return batch.size() == 3 && (batch[2] - batch[1]).isinf().any().item<bool>();
}

/// The log density of a `DensityModel`'s batch, with each cell's value drawn as `kernels::DrawInInterval`
/// draws it.
Tensor log_prob_of_batch(const auto& distribution, const Batch& batch, Rng& rng) {
  if (batch.size() == 2) return distribution.log_prob(batch[1]);
  const Tensor width = batch[2] - batch[1];
  const Tensor spread = batch[1] + width * rng.uniform_like(width);
  // A shortcut, which a GPU would have to wait for.
  if (width.is_cpu() && !has_open_intervals(batch)) return distribution.log_prob(spread);
  const auto or_spread = [&](const Tensor& end) { return at::where(width.isinf(), end, spread); };
  return distribution.log_prob_between(or_spread(batch[1]), or_spread(batch[2]));
}

}  // namespace credence
