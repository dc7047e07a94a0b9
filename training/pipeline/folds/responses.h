#pragma once

#include "credence/datasets/encoding/feature_encoder.h"

namespace credence {

/// A rough view of a table's targets before any model is trained: a few numbers of unit scale for each row,
/// and what a ridge regression on the plain features leaves of them. Groups are found by it, and levels
/// embedded.
class Responses {
 public:
  /// The table and `rows`, which have their targets, must outlive it. It fits nothing until it is asked.
  Responses(const Table& table, std::vector<const Column*> features, std::vector<const Column*> targets,
            bool are_classes, RowNumbers rows);

  /// float32 [rows, k]: the first few targets after their warps, or indicators of the commonest classes.
  [[nodiscard]] at::Tensor values(RowNumbers rows) const;
  /// The same, less the regression.
  [[nodiscard]] at::Tensor residuals(RowNumbers rows) const;

 private:
  /// One response, as a function of a cell of its column.
  struct Response {
    const Column* column;
    std::function<double(double)> of;
  };
  void choose_responses() const;
  void fit_regression() const;
  [[nodiscard]] at::Tensor design(RowNumbers rows) const;

  const Table& table_;
  std::vector<const Column*> features_, targets_;
  bool are_classes_;
  std::vector<std::int64_t> sample_;
  mutable std::vector<Response> responses_;
  mutable std::unique_ptr<FeatureEncoder> encoder_;
  mutable at::Tensor weights_;  // [inputs + 1, k]
};

}  // namespace credence
