#pragma once

#include <optional>
#include <stdexcept>

#include "credence/training/ranks.h"
#include "credence/training/samplers/draws.h"

namespace credence {

struct McmcOptions {
  std::int64_t chains = 4;
  std::int64_t warmup = 1000;  ///< Steps that adapt the step size and the mass, and are not kept.
  std::int64_t draws = 1000;   ///< Of each chain.
  /// Higher takes smaller steps, which get into narrower places.
  double target_acceptance = 0.8;
  int max_depth = 10;              ///< NUTS takes at most 2 to this power leapfrogs in a step.
  std::optional<int> leapfrogs{};  ///< If set, plain HMC with so many.
  bool dense_mass = false;  ///< Adapts to correlations too, at a cost that grows with the square of the size.
  std::uint64_t seed = 0;
  Vector start{};  ///< By default each chain's is drawn between -2 and 2.
  /// Called after each step, from the chain's thread. Returning false throws `Interrupted`.
  std::function<bool(std::int64_t chain, std::int64_t step)> on_step{};
  const Ranks* ranks = &Ranks::alone();  ///< They share out the chains, and each gets them all.

  /// Throws `std::invalid_argument`, naming the option.
  void validate(std::int64_t size) const;
};

struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

/// Chain `number` of NUTS or HMC, for a density of `size` numbers. It depends on nothing but these arguments.
Chain run_chain(const LogDensity& density, std::int64_t size, const McmcOptions& options,
                std::int64_t number = 0);

namespace samplers {

/// `start`, or else a place between -2 and 2, where the density and its gradient are finite.
Vector find_start(const LogDensity& density, std::int64_t size, const Vector& start, Random& random);

}  // namespace samplers
}  // namespace credence
