#pragma once

#include <string>

#include "credence/training/samplers/log_density.h"

namespace credence {

/// What a Hamiltonian sampler reports of one step.
struct Transition {
  double log_density = 0;
  double acceptance = 0;
  double step_size = 0;
  double energy = 0;
  int depth = 0;
  int leapfrogs = 0;
  bool divergent = false;
  bool cut_short = false;  ///< By the limit on the depth.
};

struct Chain {
  Vector values;                          ///< [draws, numbers]
  std::vector<Transition> transitions{};  ///< One for each draw, or none.
  std::int64_t gradients = 0;             ///< Evaluated, the warm-up included.
};

/// A named part of a draw.
struct Variable {
  std::string name;
  std::vector<std::int64_t> shape;

  [[nodiscard]] std::int64_t size() const {
    return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
  }
};

/// Chains of equal length. A draw holds each variable's numbers in turn, in row-major order.
struct Draws {
  std::vector<Variable> variables;
  std::vector<Chain> chains;

  [[nodiscard]] std::int64_t width() const;
  [[nodiscard]] std::int64_t length() const {
    return chains.empty() ? 0 : std::ssize(chains[0].values) / width();
  }
  /// Of each number, with indices from 1: "mu", "theta[1]", "w[2,1]".
  [[nodiscard]] std::vector<std::string> names() const;
  /// One chain in CmdStan's format, which ArviZ reads. What a name has besides letters and digits becomes
  /// "_".
  [[nodiscard]] std::string stan_csv(std::size_t chain) const;
};

}  // namespace credence
