#pragma once

#include <optional>
#include <stdexcept>

#include "credence/training/ranks.h"
#include "credence/training/samplers/draws.h"

namespace credence {

/// The settings of NUTS and HMC.
struct McmcOptions {
  std::int64_t chains = 4;
  /// Each chain first takes this many transitions to adapt the step size and the mass matrix. They are not
  /// kept.
  std::int64_t warmup = 400;
  /// Each chain keeps this many draws.
  std::int64_t draws = 1000;
  /// The step size adapts to this mean acceptance probability. A higher one gives smaller steps, which can
  /// enter narrower regions. A chain raises it by itself if the warm-up meets such regions.
  double target_acceptance = 0.8;
  /// NUTS takes fewer than 2^max_depth leapfrog steps in a transition.
  int max_depth = 10;
  /// If set, the sampler is plain HMC with this many leapfrog steps in a transition.
  std::optional<int> leapfrogs{};
  /// The mass matrix always adapts to the strong correlations. If this is true it takes in the weak ones too.
  bool dense_mass = false;
  std::uint64_t seed = 0;
  /// Every chain starts at this unconstrained vector, which `Problem::start_at` makes from named values.
  /// Where it is NaN, or if it is empty, each chain draws its own between -2 and 2.
  Vector start{};
  /// This is called before each transition, from the chain's thread. If it returns false the run stops, and
  /// gives the draws so far.
  std::function<bool(std::int64_t chain, std::int64_t step)> on_step{};
  /// The ranks divide the chains among them, and each receives all the results.
  const Ranks* ranks = &Ranks::alone();
  /// If false, a model is sampled only in the form in which it was written, however poorly.
  bool recenters = true;

  /// Throws `std::invalid_argument`, naming the option, unless the settings suit a density of `size` numbers.
  void validate(std::int64_t size) const;
};

/// The error that is thrown when `McmcOptions::on_step` stops a run that has no draws yet.
struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Runs chain `number` of NUTS or HMC on a density of `size` numbers. The result depends only on these
/// arguments.
Chain run_chain(const LogDensity& density, std::int64_t size, const McmcOptions& options,
                std::int64_t number = 0);

namespace samplers {

/// The error that is thrown when a density is not finite at any start. `last` is the last one that was tried.
struct NoStart : std::invalid_argument {
  explicit NoStart(
      Vector tried,
      const std::string& cause = "look for data outside a node's support, or a scale that is not positive")
      : std::invalid_argument("the log density or its gradient is not finite at any start: " + cause),
        last(std::move(tried)) {}

  Vector last;
};

/// Returns a point where the density and its gradient are finite: `start`, with whatever it leaves open drawn
/// between -2 and 2. It takes the best of a few draws, since a wild start is slow to leave. Throws `NoStart`.
Vector find_start(const LogDensity& density, std::int64_t size, const Vector& start, Random& random);

}  // namespace samplers
}  // namespace credence
