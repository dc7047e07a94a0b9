#pragma once
// Not part of the public interface.

#include "credence/training/inference/inference.h"

namespace credence::inference {

/// Runs the chains across threads and ranks, and gives every rank all of them.
std::vector<Chain> run_chains(const Problem& problem, const Ranks& ranks, std::int64_t count,
                              const std::function<Chain(std::int64_t)>& run);

/// Names the chains' draws, and diagnoses them.
Posterior posterior_of(const Problem& problem, std::vector<Chain> chains, bool independent = false);

/// Throws `std::invalid_argument` if the problem's density is estimated from minibatches.
void require_exact(const Problem& problem);

}  // namespace credence::inference
