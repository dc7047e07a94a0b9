#pragma once

#include "credence/training/trainer.h"

namespace credence::automatic {

/// Some rows that are held out, and the others.
struct Fold {
  Tensor training_rows;
  Batch held_out;
  /// How much to keep of a log scale that is fitted to those rows. It is under 1 if they are far from
  /// independent.
  double trust = 1;
};

/// Counts the held-out rows.
inline double rows_in(std::span<const Fold> folds) {
  double rows = 0;
  for (const Fold& fold : folds) rows += static_cast<double>(fold.held_out[0].size(0));
  return rows;
}

inline bool is_interrupted(const Callbacks& callbacks) {
  return callbacks.interrupt != nullptr && *callbacks.interrupt;
}

}  // namespace credence::automatic
