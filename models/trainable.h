#pragma once

#include <optional>
#include <vector>

#include <torch/nn/module.h>

#include "credence/models/kernels/plan.h"
#include "credence/models/rng.h"

namespace credence {

/// Tensors with one row for each example, such as {x, y}. A data set has the same form as a minibatch.
using Batch = std::vector<Tensor>;

/// Throws `std::invalid_argument` unless the batch is matrices of these widths.
void check_widths(const Batch& batch, at::IntArrayRef widths);

/// A module that knows its own loss.
class Trainable : public torch::nn::Module {
 public:
  /// The loss of each row, [rows]: the reference path.
  virtual Tensor loss(const Batch& batch, Rng& rng) = 0;

  /// The same loss on batches from `data`, for the fused path. Nothing, if the blocks do not cover it.
  [[nodiscard]] virtual std::optional<kernels::Plan> plan(const Batch& /*data*/) const {
    return std::nullopt;
  }

  /// Whether `loss` on such batches may be captured as a CUDA graph: see `TrainOptions::capture`.
  [[nodiscard]] virtual bool capturable(const Batch& /*data*/) const { return false; }
};

}  // namespace credence
