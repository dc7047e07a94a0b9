#pragma once

#include "credence/models/layers/input_view.h"

namespace credence {

/// Boosted oblivious trees, as a map from inputs to the sums of their leaves. The trees ask about *columns*.
/// A column is one input, or else the indicators of a category, each times a factor that puts the levels in
/// order.
class Forest final : public InputMap {
 public:
  /// The tensors of `kernels::TreeSums`.
  struct Parts {
    Tensor groups, factors;      ///< [inputs]: each input's column, and its factor there.
    Tensor columns, thresholds;  ///< [trees, depth]
    Tensor leaves;               ///< [trees, leaves, outputs]
  };
  explicit Forest(const Parts& parts);
  /// Makes one of that size, to be filled from a file.
  Forest(std::int64_t inputs, std::int64_t trees, std::int64_t outputs, Rng& rng);

  /// The columns of x [rows, inputs], as [columns, rows].
  static Tensor columns_of(const Tensor& x, const Tensor& groups, const Tensor& factors,
                           std::int64_t columns);

  [[nodiscard]] std::int64_t trees() const { return parts_.leaves.size(0); }
  std::int64_t inputs() const override { return parts_.groups.size(0); }
  Tensor forward(const Tensor& x) const override;
  kernels::Slot plan(PlanBuilder& builder, kernels::Slot x) const override;

 private:
  Parts parts_;
};

}  // namespace credence
