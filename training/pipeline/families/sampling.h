#pragma once
// What the models that are fitted by NUTS share.

#include "credence/training/inference/inference.h"
#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// Lists the sampler's settings among a model's options.
void visit_sampler(McmcOptions& nuts, auto&& option) {
  option("chains", nuts.chains, "The chains of NUTS");
  option("warmup", nuts.warmup, "The steps of each chain that only adapt");
  option("draws", nuts.draws, "The steps of each chain that are kept");
  option("target_acceptance", nuts.target_acceptance, "Higher takes smaller steps");
}

/// Calls `sample` with options that have the run's seed, ranks, progress and interrupt, and writes the draws
/// that it returns if the user asked for them.
TrainSummary sample_in(const TrainingRun& run, McmcOptions options,
                       const std::function<const Posterior&(const McmcOptions&)>& sample);

/// Returns what a model file keeps of the diagnostics, whose marginals must be those of the draws.
PosteriorChecks checks_of(const Draws& draws, const Diagnostics& found);

}  // namespace credence
