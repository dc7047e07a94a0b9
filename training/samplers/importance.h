#pragma once
// Pareto-smoothed importance sampling (Vehtari et al., 2024), and cross-validation by it.

#include <string>

#include "credence/training/samplers/log_density.h"

namespace credence {

/// Returns the shape k of a generalized Pareto distribution fitted to the largest importance ratios p / q,
/// given their logs. Below 0.5 q is close to p, and above 0.7 it misses part of p. Throws
/// `std::invalid_argument` for under 100 draws.
double pareto_k(Vector log_ratios);

/// How well a model predicts each observation from all the others (Vehtari, Gelman and Gabry, 2017).
struct Loo {
  /// This is the expected log predictive density, summed over the observations, in nats. Higher is better.
  double elpd = 0;
  double standard_error = 0;
  /// This is the effective number of parameters: how much better the observations score when they are left
  /// in.
  double parameters = 0;
  /// These have an entry for each observation. Its estimate is unreliable if its k is over 0.7.
  Vector pointwise{}, pareto_k{};
  std::vector<std::string> warnings{};
};

/// Estimates it from the log likelihoods [draws, observations], in row-major order. Throws
/// `std::invalid_argument` for under 100 draws.
Loo psis_loo(std::span<const double> log_likelihoods, std::size_t draws);

}  // namespace credence
