#pragma once
// What the two CUDA strategies share.

#include "credence/models/kernels/blocks/activation.h"
#include "credence/models/kernels/blocks/all.h"
#include "credence/models/kernels/cuda/runtime.cuh"
#include "credence/models/kernels/executor.h"

namespace credence::kernels::cuda {

inline constexpr int kWarp = 32;
inline constexpr unsigned kAllLanes = 0xffffffffU;

/// The flat buffers, each in the order of the module's parameters. A step writes `gradient` only if it cannot
/// update a parameter at once: because it clips, or because the gradient is all that is wanted.
struct Buffers {
  float* weights;
  float* moment1;
  float* moment2;
  float* average;
  float* gradient;
};

/// One parameter's state in registers. Loading it early hides the wait behind other work.
struct Parameter {
  Parameter() = default;
  __device__ Parameter(const Buffers& buffers, std::int64_t i, bool averages)
      : weight(buffers.weights[i]),
        moment1(buffers.moment1[i]),
        moment2(buffers.moment2[i]),
        average(averages ? buffers.average[i] : 0) {}

  __device__ void step(const AdamStep& adam, float gradient) {
    adam_update(adam, gradient, weight, moment1, moment2);
    average_update(adam, weight, average);
  }
  __device__ void store(const Buffers& buffers, std::int64_t i, bool averages) const {
    buffers.weights[i] = weight;
    buffers.moment1[i] = moment1;
    buffers.moment2[i] = moment2;
    if (averages) buffers.average[i] = average;
  }
  __device__ void update(const Buffers& buffers, std::int64_t i, bool averages, const AdamStep& adam,
                         float gradient) {
    step(adam, gradient);
    store(buffers, i, averages);
  }

  float weight, moment1, moment2, average;
};

/// The slots of a plan's inputs, in a form that a kernel can take by value.
struct Inputs {
  explicit Inputs(const Plan& plan)
      : count(static_cast<int>(plan.inputs.size())), is_weighted(plan.is_weighted()) {
    for (int i = 0; i < count; ++i) slots[i] = plan.inputs[i];
  }

  int count;
  bool is_weighted;
  Slot slots[Plan::kMaxInputs];
};

/// `std::visit`, which the device lacks. It bisects, since each branch taken stalls a warp.
template <std::size_t First = 0, std::size_t Last = kBlocksOfTraining, class Visitor>
__device__ __forceinline__ void visit_block(const Block& block, const Visitor& visitor) {
  constexpr std::size_t kMiddle = (First + Last) / 2;
  if constexpr (First + 1 == Last) {
    __builtin_assume(block.index() == First);
    visitor(*std::get_if<First>(&block));
  } else if (block.index() < kMiddle) {
    visit_block<First, kMiddle>(block, visitor);
  } else {
    visit_block<kMiddle, Last>(block, visitor);
  }
}

/// Every lane of the warp gets the sum.
template <class T>
__device__ __forceinline__ T warp_sum(T value) {
  for (int distance = kWarp / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(kAllLanes, value, distance);
  return value;
}

/// Every thread of the thread block gets the sum, added in a fixed order.
template <class T>
__device__ T thread_block_sum(T value) {
  __shared__ T of_warp[kWarp];
  value = warp_sum(value);
  __syncthreads();
  if (threadIdx.x % kWarp == 0) of_warp[threadIdx.x / kWarp] = value;
  __syncthreads();
  return warp_sum(threadIdx.x % kWarp < blockDim.x / kWarp ? of_warp[threadIdx.x % kWarp] : T{});
}

/// Every thread of the thread block gets the sum of an array that another kernel or phase wrote.
__device__ inline float thread_block_total(const float* values, int count) {
  float sum = 0;
  for (int i = threadIdx.x; i < count; i += blockDim.x) sum += values[i];
  return thread_block_sum(sum);
}

}  // namespace credence::kernels::cuda
