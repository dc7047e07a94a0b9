#pragma once
// Training one member of the ensemble by a recipe.

#include "credence/training/pipeline/auto/trees.h"
#include "credence/training/pipeline/tasks/table_model.h"

namespace credence::automatic {

/// A trained network, and what its training took.
template <class Model>
struct TrainedMember {
  Ensemble<Model>::Member member;  ///< On the CPU.
  std::int64_t steps = 0;
  double work = 0;  ///< In the units of `cost_of`.
  double lateness =
      0;  ///< The share of the run after which the held-out loss was least, or 0 if it was not watched.
  std::string path{};
  Check best{};
};

/// Trains networks on the data and for the length that all the runs of a search share.
struct MemberTrainer {
  const RowSource& data;
  Sizes sizes;
  Tensor continuous;  ///< Which inputs take many values.
  double epochs;      ///< Those of a recipe whose length is 1.
  const TrainingRun& run;
  Forests forests{};

  [[nodiscard]] std::int64_t epochs_of(const Recipe& recipe) const;
  /// The work of a run that does not stop early.
  [[nodiscard]] double most_work(const Recipe& recipe) const;

  /// Trains one network on the training rows of a fold, with one thread. It calls `on_work` with the work
  /// that it has done since the last call. If it is interrupted, the result has no model.
  template <class Model>
  [[nodiscard]] TrainedMember<Model> train(const Recipe& recipe, const Fold& fold, std::size_t number,
                                           std::uint64_t seed,
                                           const std::function<void(double)>& on_work) const;

  /// Makes the network that turns the forests' sums into answers. For classes they are the logits already.
  /// For numbers it learns from each fold's held-out rows, whose sums are as wrong as those of new rows will
  /// be.
  template <class Model>
  [[nodiscard]] Ensemble<Model>::Member train_after_trees(const Recipe& recipe,
                                                          std::span<const Fold> folds) const;

 private:
  void fit_view(InputView& view, const Recipe& recipe, const RowSource& training, std::size_t fold) const;
};

}  // namespace credence::automatic
