#pragma once

#include <string>

#include "credence/training/samplers/log_density.h"

namespace credence {

/// The statistics of one transition of a Hamiltonian sampler.
struct Transition {
  /// This is the log density at the draw.
  double log_density = 0;
  /// This is the Metropolis acceptance probability. For NUTS it is the mean over the trajectory.
  double acceptance = 0;
  double step_size = 0;
  /// This is the Hamiltonian at the draw: the kinetic energy less the log density.
  double energy = 0;
  /// This is how many times NUTS doubled the trajectory.
  int depth = 0;
  /// This counts the leapfrog steps, each of which takes one gradient.
  int leapfrogs = 0;
  /// This is true if the energy rose by over 1,000, so that the trajectory was abandoned.
  bool divergent = false;
  /// This is true if NUTS reached its limit on the depth before the trajectory turned back.
  bool cut_short = false;
};

/// The draws of one chain after its warm-up.
struct Chain {
  /// The draws are [draws, numbers], in row-major order.
  Vector values;
  /// A Hamiltonian sampler gives one for each draw, and other methods give none.
  std::vector<Transition> transitions{};
  /// This counts the gradients that were evaluated, including those of the warm-up.
  std::int64_t gradients = 0;
};

/// A named part of a draw.
struct Variable {
  std::string name;
  std::vector<std::int64_t> shape;

  /// Returns how many numbers it holds.
  [[nodiscard]] std::int64_t size() const {
    return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
  }
};

/// Chains of equal length. A draw holds each variable's numbers in turn, in row-major order.
struct Draws {
  std::vector<Variable> variables;
  std::vector<Chain> chains;

  /// Returns how many numbers a draw holds.
  [[nodiscard]] std::int64_t width() const;
  /// Returns how many draws each chain holds.
  [[nodiscard]] std::int64_t length() const {
    return chains.empty() ? 0 : std::ssize(chains[0].values) / width();
  }
  /// Returns the name of each number, with indices from 1, such as "mu", "theta[1]" and "w[2,1]".
  [[nodiscard]] std::vector<std::string> names() const;
  /// Returns one chain in CmdStan's CSV format, where a matrix's first index changes fastest. ASCII
  /// characters in a name other than letters and digits become "_".
  [[nodiscard]] std::string stan_csv(std::size_t chain) const;
};

}  // namespace credence
