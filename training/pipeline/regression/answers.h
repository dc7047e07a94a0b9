#pragma once
// A regression's posterior predictive distribution of a number.

#include "credence/training/pipeline/answers/observed.h"
#include "credence/training/pipeline/regression/response.h"

namespace credence {

/// A posterior's draws, as far as some rows' answers depend on them. All are float64.
struct PredictorDraws {
  Tensor predictor;  ///< The linear predictor, [rows, draws], with any exposure that is an offset.
  /// These are [draws], or undefined if the family lacks them. `spread` is sigma or the shape.
  Tensor spread{}, degrees{};
  Tensor trials{};  ///< For a binomial, [rows, 1].
};

/// Returns 0, 1, ..., count - 1 with the dtype and device of `like`, which a trace then follows.
inline Tensor count_like(const Tensor& like, std::int64_t count) {
  return like.new_ones({count}).cumsum(0) - 1;
}

/// Observes the mixture of the family's distributions over the draws, whose number must be a multiple of 32.
std::unique_ptr<Observed> observe(Response family, const PredictorDraws& draws);

}  // namespace credence
