#pragma once
// One chain of NUTS or HMC, in two parts, so that chains can be compared in between. Not part of the public
// interface.

#include "credence/training/samplers/adaptation.h"
#include "credence/training/samplers/hamiltonian.h"
#include "credence/training/samplers/mcmc.h"

namespace credence::samplers {

/// Where a chain has got to.
struct Standing {
  /// This estimates the log of the probability around the chain, up to a constant: its mean log density plus
  /// the log of the volume that it moves in. It is -inf if the chain has failed.
  double log_mass = -HUGE_VAL;
  /// This is the standard deviation of its log density.
  double spread = 0;
};

/// Returns for each chain its own number, or if it has failed or is stuck where there is next to no
/// probability, that of a chain which is not.
std::vector<std::size_t> choose_rescuers(const std::vector<Standing>& standings, std::int64_t size);

class Runner {
 public:
  /// `options` must outlive it.
  Runner(const LogDensity& density, std::int64_t size, const McmcOptions& options, std::int64_t number);

  /// Starts at `start`, as `McmcOptions` describes it, and takes the first half of the warm-up. It may be
  /// called again, to start afresh. Throws `std::invalid_argument` if the chain cannot move.
  Standing settle(const Vector& start);
  /// Takes the rest of the warm-up, and the draws. If `on_step` has stopped the chain, they are fewer.
  Chain finish();

  [[nodiscard]] const Vector& position() const { return point_.x; }
  [[nodiscard]] bool was_stopped() const { return stopped_; }

 private:
  std::optional<Transition> transition(double step, int max_depth);
  void heed_errors();
  void warm_up(std::int64_t until);

  const McmcOptions& options_;
  std::int64_t number_;
  Random random_;
  Hamiltonian system_;
  Point point_;
  StepSize step_{1};
  double target_ = 0;  // The acceptance probability that the step size adapts to.
  std::vector<std::int64_t> updates_;
  std::vector<Visit> visits_;
  Vector log_densities_;  // There is one for each step of the warm-up so far.
  std::int64_t steps_ = 0;
  bool stopped_ = false;
};

}  // namespace credence::samplers
