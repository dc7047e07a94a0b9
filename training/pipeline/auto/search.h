#pragma once

#include "credence/training/pipeline/auto/stacking.h"

namespace credence::automatic {

/// What a search chose. If it was interrupted, that is the best so far, which may be nothing.
template <class Model>
struct Found {
  std::vector<Candidate<Model>> chosen;  ///< The heaviest first, with the calibration in their scales.
  std::size_t folds = 0;                 ///< They all have networks for the first so many folds.
  /// For each candidate, the networks that the model keeps.
  std::vector<std::vector<typename Ensemble<Model>::Member>> kept;
  double tail = 0;
  std::optional<SearchRecord> record;  ///< An interrupted search has none.
  TrainSummary summary;
  TrainState state;  ///< For a checkpoint.
};

/// Grows trees, races the recipes on the first folds, trains those that earn weight in a mixture on the rest,
/// and calibrates that mixture. The work is a function of the data and `effort`, and each run has one thread,
/// so the result depends on the seed alone. `groups` is from `groups_of_inputs`.
template <class Model>
Found<Model> search(const RowSource& data, const Sizes& sizes, const Tensor& groups, std::vector<Fold> folds,
                    double effort, const TrainingRun& run);

}  // namespace credence::automatic
