#pragma once

#include <torch/nn/pimpl.h>

#include "credence/models/fused.h"

namespace credence {

/// Dense layers, with an activation after each but the last. Maps [..., inputs] to [..., outputs].
/// Under `torch::NoGradGuard`, float32 inputs on the CPU run fused.
class DenseStackImpl final : public torch::nn::Module {
 public:
  /// Weights start uniform within 1 / sqrt(fan-in), and biases at zero.
  DenseStackImpl(std::int64_t inputs, const std::vector<std::int64_t>& hidden, std::int64_t outputs,
                 Activation activation, Rng& rng);

  [[nodiscard]] Tensor forward(const Tensor& x) const;
  /// Adds the layers to a plan and returns their output.
  kernels::Slot plan(PlanBuilder& builder, kernels::Slot in) const;

  struct Layer {
    Tensor weight;  ///< [out, in]
    Tensor bias;
    Activation activation;
  };
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }

 private:
  [[nodiscard]] Tensor fused_forward(const Tensor& x) const;

  std::vector<Layer> layers_;
};
TORCH_MODULE(DenseStack);

}  // namespace credence
