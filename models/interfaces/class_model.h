#pragma once
// What the pipeline asks of any model of classes.

#include "credence/models/distributions/discrete.h"
#include "credence/models/interfaces/trainable.h"

namespace credence {

/// The log likelihood [..., rows] of class indices [rows] under logits [..., rows, units]. Two classes have
/// one unit, for the second.
inline Tensor class_log_prob(const Tensor& values, const Tensor& classes) {
  return values.size(-1) == 1 ? Bernoulli{logits(values.squeeze(-1))}.log_prob(classes)
                              : Categorical{logits(values)}.log_prob(classes);
}

/// Throws `std::invalid_argument` unless the batch is {x, y}, or {x, y, weight} with a weight for each row.
inline void check_labelled_rows(const Batch& batch, std::int64_t inputs) {
  batch.size() == 3 ? check_widths(batch, {inputs, 1, 1}) : check_widths(batch, {inputs, 1});
}

/// The logits of some rows under a posterior or an ensemble, as weighted cases.
struct LogitCases {
  Tensor logits;      ///< [rows, cases, units]. Two classes have one unit, for the second.
  Tensor log_weight;  ///< [cases]

  /// The classes' log probabilities in each case, [rows, cases, classes].
  [[nodiscard]] Tensor log_probs() const {
    if (logits.sizes().back() > 1) return logits.log_softmax(-1);
    const Tensor small = at::log1p((-logits.abs()).exp());
    return at::cat({-logits.clamp_min(0) - small, logits.clamp_max(0) - small}, -1);
  }
};

class DenseStackImpl;

/// A model of P(class | x), for inputs of about unit scale. It trains on {x, y}, with class indices y [rows,
/// 1].
class ClassModel : public Trainable {
 public:
  /// Gives the answer for inputs [rows, inputs].
  [[nodiscard]] virtual LogitCases forward(const Tensor& x) const = 0;
  /// How many rows `forward` takes at a time with its tensors still in the cache.
  [[nodiscard]] virtual std::int64_t rows_at_once() const { return 4096; }
  /// The network whose outputs are the logits, if the model is no more than that. It can then be part of a
  /// plan of prediction.
  [[nodiscard]] virtual const DenseStackImpl* as_network() const { return nullptr; }
};

}  // namespace credence
