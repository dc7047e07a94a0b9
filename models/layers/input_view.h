#pragma once

#include "credence/models/layers/dense_stack.h"

namespace credence {

/// A fixed transform of a network's inputs.
class InputMap : public torch::nn::Module {
 public:
  [[nodiscard]] virtual std::int64_t inputs() const = 0;
  /// Maps x [rows, inputs] to what the network takes. It can be traced.
  [[nodiscard]] virtual Tensor forward(const Tensor& x) const = 0;
  /// Adds the same to a plan of prediction, and returns the slot for `DenseStackImpl::plan`.
  virtual kernels::Slot plan(PlanBuilder& builder, kernels::Slot x) const = 0;
};

/// Gives a linear map of all the inputs, followed by the ranks of some, which `Ramps` expands.
class InputView final : public InputMap {
 public:
  /// Returns the indices of the columns of x [rows, inputs] that have at least so many different values, and
  /// so are worth ranking or whitening.
  static Tensor continuous_inputs(const Tensor& x, std::int64_t least_values = 8);

  /// The linear map starts as the identity. It is a full matrix if `mixes`, as `whiten` needs, and otherwise
  /// diagonal.
  InputView(std::int64_t inputs, bool mixes, Ramps ramps, Rng& rng);

  std::int64_t inputs() const override { return map_.size(0); }
  /// Maps x [rows, inputs] to [rows, inputs + ranked inputs]. Each rank lies between 0 and 1.
  Tensor forward(const Tensor& x) const override;
  /// Goes straight from the inputs to their ramps.
  kernels::Slot plan(PlanBuilder& builder, kernels::Slot x) const override;

  /// Fits the ranks of the columns `which` of x. Each bin gets an equal share of the rows, but no one value
  /// counts for more than a bin.
  void fit_ranks(const Tensor& x, const Tensor& which);
  /// Moves the inner edges of the `j`-th ranked input's bins to the quantiles of `places`. Where many of
  /// those are equal, a ramp becomes a step.
  void move_edges(std::int64_t j, const Tensor& places);
  /// Sets the linear map to give the columns `which` of x unit covariance, while moving them as little as
  /// possible (ZCA whitening).
  void whiten(const Tensor& x, const Tensor& which);
  /// Returns the factor for each input, [inputs], of a view that does not mix. Writing to it changes the
  /// view.
  [[nodiscard]] const Tensor& scale() const { return map_; }

 private:
  // The linear map is [inputs] or [inputs, inputs].
  Tensor map_;
  // These are the indices of the ranked inputs, [ranked].
  Tensor ranked_;
  // These are the edges of their bins, [ranked, bins + 1].
  Tensor knots_;
};

}  // namespace credence
