#pragma once

#include "credence/training/pipeline/folds/folds.h"

namespace credence {

/// Fits the features of a table, and gives an `Embedding` to its group's key and to each category with many
/// levels. A level's effect is the posterior mean of a random intercept, so it shrinks to zero without
/// evidence.
///
/// A row must not learn its own target from its level's effect. So a training row sees only the rows that
/// come before it in a random order (Prokhorenkova et al., 2018), and a few see none, which teaches the
/// answer for a new level. A held-out row sees all the others, unless its whole group is held out.
class FittedFeatures {
 public:
  /// `folds` must outlive it.
  FittedFeatures(const std::vector<const Column*>& columns, const Folds& folds, RowNumbers training,
                 const Responses& responses);

  [[nodiscard]] const std::vector<Feature>& features() const { return features_; }
  [[nodiscard]] const Folds& folds() const { return folds_; }

  /// The inputs of those rows, perhaps packed. For held-out rows, `unseen` says which groups are held out
  /// whole.
  [[nodiscard]] Tensor encode(const FeatureEncoder& encoder, const Table& table, RowNumbers rows, bool packed,
                              const std::vector<bool>* unseen = nullptr) const;

 private:
  /// What each row sees of its level, [rows of the folds, width], in training and when it is held out.
  struct Evidence {
    std::int64_t feature;
    Tensor ordered, left_out;
  };

  void embed(const Column& column, RowNumbers training, const Tensor& residuals);

  const Folds& folds_;
  std::vector<Feature> features_;
  std::vector<Evidence> evidence_;
};

}  // namespace credence
