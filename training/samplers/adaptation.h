#pragma once
// The adaptation of the step size, and the plan of the warm-up. Not part of the public interface.

#include "credence/training/samplers/log_density.h"

namespace credence::samplers {

/// Adapts the step size so that the mean acceptance probability reaches a target, by dual averaging (Hoffman
/// and Gelman, 2014).
class StepSize {
 public:
  /// Starts from the step size `first`.
  explicit StepSize(double first) : center_(std::log(first)), log_step_(center_), log_mean_(center_) {}

  /// Takes in how far the acceptance probability of the latest transition fell short of the target.
  void observe(double shortfall);
  /// Returns the step size for the next transition of the warm-up.
  [[nodiscard]] double current() const { return std::exp(log_step_); }
  /// Returns the weighted geometric mean of the step sizes so far, which is the one to use after the warm-up.
  [[nodiscard]] double settled() const { return std::exp(log_mean_); }

 private:
  double center_, log_step_, log_mean_;
  double count_ = 0;
  double shortfall_ = 0;
};

/// Returns the steps of the warm-up after which the metric is estimated anew. They come often at first, when
/// each estimate saves the most, and end early enough for the step size to settle. A warm-up of under 20
/// steps has none.
std::vector<std::int64_t> metric_updates(std::int64_t warmup);

}  // namespace credence::samplers
