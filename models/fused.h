#pragma once
// The bridge from modules and tensors to plans and executors.

#include <torch/nn/module.h>

#include "credence/models/kernels/executor.h"
#include "credence/models/trainable.h"

namespace credence {

class PlanBuilder {
 public:
  explicit PlanBuilder(const torch::nn::Module& module);

  /// The slot of the next tensor of a batch.
  kernels::Slot input(std::int64_t width);
  kernels::Slot slot(std::int64_t width);
  /// Reserves `count` random draws for each row, and returns the first one's number.
  int draws(int count) { return std::exchange(draws_, draws_ + count); }
  /// Adds a dense layer, whose tensors are parameters of the module, and returns its output.
  kernels::Slot dense(kernels::Slot in, const Tensor& weight, const Tensor& bias, Activation activation);
  void add(const kernels::Block& block) { plan_.blocks.push_back(block); }

  [[nodiscard]] const kernels::Plan& plan() const { return plan_; }

 private:
  [[nodiscard]] std::int64_t offset_of(const Tensor& parameter) const;

  std::vector<Tensor> parameters_;
  kernels::Plan plan_;
  int draws_ = 0;
};

/// Whether a kernel may stand in for tensor operations on `input`: float32 on the CPU, with no gradient and
/// no trace.
bool runs_fused(const Tensor& input);

/// The tensors end to end, as a new vector.
Tensor flatten(const std::vector<Tensor>& tensors);
/// Copies the parts of `flat` back into the tensors.
void unflatten(const Tensor& flat, const std::vector<Tensor>& tensors);

/// A view of contiguous float32 tensors, after checking their widths against the plan.
kernels::Rows rows_of(const Batch& data, const kernels::Plan& plan);

}  // namespace credence
