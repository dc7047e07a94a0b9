#pragma once
// Boosted trees serve `auto` twice: as a member, and to tell the networks which inputs and thresholds matter.

#include "credence/models/layers/forest.h"
#include "credence/training/pipeline/auto/fold.h"
#include "credence/training/pipeline/auto/recipes.h"
#include "credence/training/pipeline/tasks/table_model.h"

namespace credence::automatic {

/// What a fold's trees have found.
struct Advice {
  Tensor shares;               ///< [inputs]: the gain from each input's column, relative to the greatest.
  Tensor groups;               ///< [inputs]: each input's column.
  Tensor columns, thresholds;  ///< [questions]

  /// The thresholds that the trees chose for an input, each as often as they chose it.
  [[nodiscard]] Tensor thresholds_of(std::int64_t input) const {
    return thresholds.masked_select(columns == groups[input]);
  }
};

/// A forest for each fold, and one for all the rows. It is empty where trees do not suit the table.
struct Forests {
  std::vector<std::shared_ptr<Forest>> of_folds{};
  std::vector<Advice> advice{};
  std::shared_ptr<Forest> whole{};
};

/// For each input, the number of its column in a `Forest`: a category's indicators share one.
Tensor groups_of_inputs(const Inputs& inputs);

/// Grows all the forests side by side, until more trees no longer help the held-out rows. So no forest is
/// stopped by its own fold alone. It calls `on_progress` with a share from 0 to 1. If the run is interrupted,
/// it returns what it has.
Forests grow_forests(const RowSource& data, const Sizes& sizes, const Tensor& groups,
                     std::span<const Fold> folds, double effort, const TrainingRun& run, int threads,
                     const std::function<void(double)>& on_progress);

}  // namespace credence::automatic
