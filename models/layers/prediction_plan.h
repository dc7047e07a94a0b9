#pragma once

#include <map>
#include <mutex>

#include "credence/models/layers/fused.h"

namespace credence {

/// Runs a plan of prediction, which has one input and one output, for any number of threads at once.
class PredictionPlan {
 public:
  /// Takes a finished builder. Later changes to the weights are not seen.
  PredictionPlan(PlanBuilder builder, kernels::Slot output);

  /// Maps float32 [rows, inputs] to [rows, outputs].
  [[nodiscard]] Tensor operator()(const Tensor& x) const;

  /// A function from one row's inputs to its outputs, with no tensor and no allocation. The result lasts
  /// until the next call, so each thread needs its own.
  using OneRow = std::function<std::span<const float>(std::span<const float>)>;
  [[nodiscard]] OneRow one_row() const;

 private:
  [[nodiscard]] std::unique_ptr<kernels::Executor> make_executor(int threads) const;

  PlanBuilder builder_;
  kernels::Slot output_;
  Tensor weights_;
  mutable std::mutex mutex_;
  // Executors that hold the weights already, by their threads. Each serves one caller at a time.
  mutable std::multimap<int, std::unique_ptr<kernels::Executor>> idle_;
};

}  // namespace credence
