#pragma once
// What a model says of data: before it has seen them, afterwards, and with each observation left out. Each
// function takes a `Problem` that was made from a model, or a model with its observations.

#include "credence/training/inference/inference.h"

namespace credence {

/// Draws every node from the model alone, as [draws, shape...]. The observations only give their nodes'
/// shapes. A flat prior or an added term has no draws, and throws `std::invalid_argument`.
Observations prior_predictive(const Conditioned& problem, std::int64_t draws = 1000, std::uint64_t seed = 0);

/// For each of the posterior's draws, draws the nodes that it lacks, as [draws, shape...]. Those are the
/// observed ones, and any new latents. The model may be one for new rows, and then needs no observations.
Observations posterior_predictive(const Conditioned& problem, const Posterior& posterior,
                                  std::uint64_t seed = 0);

/// Returns each observed node's log densities under each draw, as float64 [draws, shape...]. `group_ndims`
/// says what counts as one observation.
Observations log_likelihood(const Conditioned& problem, const Posterior& posterior);

/// Estimates by PSIS-LOO how well the model predicts each observation from the others. The observed nodes
/// come in the order of their names.
Loo loo(const Conditioned& problem, const Posterior& posterior);

}  // namespace credence
