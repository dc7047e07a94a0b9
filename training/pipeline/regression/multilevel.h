#pragma once
// A generalized linear model with varying and smooth terms, written as a `BayesianNet`.

#include "credence/training/inference/inference.h"
#include "credence/training/pipeline/regression/response.h"

namespace credence {

/// What a regression learns from. Each tensor is [rows].
struct RegressionData {
  DesignMatrices design;
  Tensor y;  ///< The target in float64, or a class's position.
  /// These three are undefined if they were not given. For a binomial, the exposure is the number of trials.
  Tensor exposure{}, weight{}, censored{};
};

/// Returns the posterior's problem, which reports its draws as `layout` orders them. The priors are those of
/// docs/regression.md. It runs a short pilot fit, with that seed.
Problem multilevel_problem(const Design& design, Response family, const CoefficientLayout& layout,
                           RegressionData data, std::uint64_t seed);

}  // namespace credence
