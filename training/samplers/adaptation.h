#pragma once
// What a warm-up learns. Not part of the public interface.

#include "credence/training/samplers/log_density.h"

namespace credence::samplers {

/// Steers the step size to a mean acceptance, by dual averaging (Hoffman and Gelman, 2014).
class StepSize {
 public:
  StepSize(double first, double target)
      : target_(target), center_(std::log(10 * first)), log_step_(std::log(first)), log_mean_(log_step_) {}

  void observe(double acceptance);
  [[nodiscard]] double current() const { return std::exp(log_step_); }
  [[nodiscard]] double settled() const { return std::exp(log_mean_); }

 private:
  double target_, center_, log_step_, log_mean_;
  double count_ = 0;
  double shortfall_ = 0;
};

/// The Cholesky factor of the covariance of `draws`, as `Hamiltonian::set_root` takes it. Few draws shrink
/// the correlations, and no scale falls far below its `earlier` one, where a chain has stuck.
Vector root_of_covariance(const std::vector<Vector>& draws, bool dense, const Vector& earlier);

/// Where the windows of a warm-up begin and end, over each of which the mass is estimated: after 75 steps,
/// each twice as long as the one before, until 50 are left. A short warm-up has one, or none.
std::vector<std::int64_t> window_edges(std::int64_t warmup);

}  // namespace credence::samplers
