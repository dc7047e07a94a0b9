#pragma once
// Small networks: one launch takes many steps, with the weights and the workspace in shared memory.
//
// A step has two phases, with a barrier across the thread blocks after each. First each thread block takes a
// few rows forward and back, and publishes what the weights' gradients need. Then each warp finds the
// gradient of a tile of weights from all the rows, and updates it. Nothing is added atomically, so a run
// repeats exactly.

#include "credence/models/kernels/cuda/device.cuh"

namespace credence::kernels::cuda {

/// Null if the plan does not fit.
std::unique_ptr<Strategy> make_resident(const Plan& plan, const Buffers& buffers, const Rows& rows, int batch,
                                        cudaStream_t stream);

}  // namespace credence::kernels::cuda
