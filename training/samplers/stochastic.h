#pragma once
// Samplers that take noisy gradients, as from minibatches, and never reject. Their error shrinks with the
// step size.

#include "credence/training/ranks.h"
#include "credence/training/samplers/draws.h"

namespace credence {

enum class Dynamics : std::uint8_t {
  sgld,   ///< Langevin (Welling and Teh, 2011).
  psgld,  ///< The same, with RMSprop's scales from the warm-up (Li et al., 2016).
  sghmc,  ///< With momentum and friction (Chen et al., 2014).
  sgnht,  ///< With a thermostat that absorbs the gradients' noise (Ding et al., 2014).
};

struct StochasticOptions {
  Dynamics dynamics = Dynamics::sgnht;
  /// A step moves x by about this times the gradient. A hundredth of the least posterior variance is a fair
  /// start; for `psgld`, of the least standard deviation.
  double step_size = 1e-4;
  double friction = 0.05;  ///< The share of the momentum that a step renews.
  std::int64_t chains = 4;
  std::int64_t warmup = 2000;
  std::int64_t draws = 1000;
  std::int64_t thin = 10;  ///< Steps for each draw.
  std::uint64_t seed = 0;
  Vector start{};                        ///< By default each chain's is drawn between -2 and 2.
  const Ranks* ranks = &Ranks::alone();  ///< They share out the chains, and each gets them all.
};

/// Chain `number`. It needs only an unbiased gradient from `density`, and throws `std::runtime_error` if it
/// blows up.
Chain run_stochastic_chain(const LogDensity& density, std::int64_t size, const StochasticOptions& options,
                           std::int64_t number = 0);

}  // namespace credence
