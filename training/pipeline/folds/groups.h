#pragma once

#include "credence/training/pipeline/folds/copies.h"
#include "credence/training/pipeline/folds/responses.h"

namespace credence {

/// Rows that belong together, such as a customer's or a patient's.
struct Grouping {
  /// The columns whose cells the rows of a group share: one key, or all the features. Empty if there are no
  /// groups.
  std::vector<const Column*> columns{};
  /// The feature by which a model can tell a known group from a new one, if there is one.
  const Column* feature = nullptr;
};

/// Whether a column's name says that its cells stand for someone or something that has several rows.
bool named_like_a_key(const Column& column);

/// Finds the groups, if any, that share more of the target than the features explain, and that a model could
/// recognize. With those on both sides of a split, it would be praised for remembering them. The key may be
/// one of the `features` or of the `others`, which the model does not see. `rows` must hold no copies.
Grouping find_groups(const std::vector<const Column*>& features, const std::vector<const Column*>& others,
                     RowNumbers rows, const Responses& responses);

}  // namespace credence
