#pragma once
// The bridge from modules and tensors to plans and executors.

#include <functional>

#include <torch/nn/module.h>

#include "credence/models/interfaces/trainable.h"
#include "credence/models/kernels/executor.h"

namespace credence {

/// Builds the plan of a module, block by block. It hands out slots and random draws, finds the parameters'
/// offsets, and tracks which features are data, so that no gradient is computed for them.
class PlanBuilder {
 public:
  explicit PlanBuilder(const torch::nn::Module& module);
  /// Starts a plan of prediction, for a `PredictionPlan`. It has no backward pass, and takes any tensor as a
  /// weight.
  PlanBuilder() : predicts_(true) {}

  /// Returns a fresh slot, which the executor fills from the next tensor of a batch, [rows, width].
  kernels::Slot input(std::int64_t width) { return fill_from_batch(slot(width)); }
  /// Returns a fresh slot of `width` features.
  kernels::Slot slot(std::int64_t width);
  /// Returns a fresh slot that a block will fill from data alone.
  kernels::Slot data_slot(std::int64_t width);
  /// Has the executor fill an existing slot from the next tensor of a batch, and returns that slot.
  kernels::Slot fill_from_batch(kernels::Slot data);
  /// Reserves `count` random draws for each row, and returns the first one's number.
  int draws(int count) { return std::exchange(draws_, draws_ + count); }
  /// Adds a dense layer and returns its output. `weight` [outputs, in.width] and `bias` [outputs] are
  /// parameters of the module. A layer without an activation may have an undefined `bias`.
  kernels::Slot dense(kernels::Slot in, const Tensor& weight, const Tensor& bias, Activation activation,
                      kernels::WeightPrior prior = {});
  /// Returns a slot that holds the flattened parameter in every row.
  kernels::Slot broadcast(const Tensor& parameter) { return dense({}, {}, parameter, Activation::identity); }
  /// Copies every `step`th feature of `from` into `to`.
  void copy(kernels::Slot from, kernels::Slot to, int step = 1, bool is_last_use = false);
  /// Appends a block to the plan.
  void add(const kernels::Block& block) { plan_.blocks.push_back(block); }
  /// The offset of a parameter among the module's flattened ones. Throws `std::logic_error` for any other
  /// tensor.
  [[nodiscard]] std::int64_t offset_of(const Tensor& parameter) const;

  /// For a plan of prediction: keeps a copy of a tensor, for a block to point to. Indices must be below
  /// `count`, or this throws `std::invalid_argument`.
  const float* table(const Tensor& values);
  const std::int64_t* indices(const Tensor& values, std::int64_t count);
  /// For a plan of prediction: calls `add_blocks`, and then frees the slots that it took for later blocks.
  void with_scratch(const std::function<void()>& add_blocks);

  /// All the weights, in the order of the plan's offsets, as float32 on the CPU.
  [[nodiscard]] Tensor weights() const;
  /// The plan so far.
  [[nodiscard]] const kernels::Plan& plan() const { return plan_; }

 private:
  [[nodiscard]] bool is_data(kernels::Slot slot) const;

  bool predicts_ = false;
  std::vector<Tensor> parameters_, tables_;
  std::vector<bool> is_data_;  // for each feature: whether it depends on no parameter
  kernels::Plan plan_;
  int draws_ = 0;
  int next_feature_ = plan_.features;
};

/// Runs a module's plan forward on the CPU, as often as needed.
class FusedForward {
 public:
  /// Copies the module's float32 weights, so later changes to them are not seen.
  FusedForward(const torch::nn::Module& module, kernels::Plan plan);

  /// Returns the values of `output` for each row of `data`, as [rows, output.width]. The same key gives the
  /// same noise.
  Tensor operator()(const Batch& data, kernels::Slot output, std::uint64_t noise_key = 0);

 private:
  kernels::Plan plan_;
  std::unique_ptr<kernels::Executor> executor_;
};

/// Whether a kernel may stand in for tensor operations on `input`: float32 on the CPU, with no gradient and
/// no trace.
bool runs_fused(const Tensor& input);

/// Returns the tensors' elements end to end, as a new vector with no gradient.
Tensor flatten(const std::vector<Tensor>& tensors);
/// Copies the parts of `flat` back into the tensors.
void unflatten(const Tensor& flat, const std::vector<Tensor>& tensors);

/// Returns a view of contiguous float32 tensors. Throws `std::invalid_argument` unless their widths are those
/// of the plan's inputs.
kernels::Rows rows_of(const Batch& data, const kernels::Plan& plan);

}  // namespace credence
