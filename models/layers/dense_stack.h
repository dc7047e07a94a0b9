#pragma once

#include <torch/nn/pimpl.h>

#include "credence/models/layers/cached.h"
#include "credence/models/layers/prediction_plan.h"

namespace credence {

/// No network or ensemble may have more weights than this.
inline constexpr std::int64_t kMaxWeights = 1'000'000'000;

/// A piecewise-linear embedding of numbers (Gorishniy et al., 2022): each of a network's last `inputs` inputs
/// lies between 0 and 1, and becomes `bins` ramps.
struct Ramps {
  std::int64_t inputs = 0;
  std::int64_t bins = 1;
};

/// Applies the activation to each element.
Tensor activate(Activation activation, const Tensor& x);

/// Dense layers, with an activation after each but the last.
/// Under `torch::NoGradGuard`, float32 inputs on the CPU run fused.
class DenseStackImpl final : public torch::nn::Module {
 public:
  /// Weights start uniform within 1 / sqrt(fan-in), and biases at zero.
  DenseStackImpl(std::int64_t inputs, const std::vector<std::int64_t>& hidden, std::int64_t outputs,
                 Activation activation, Rng& rng, Ramps ramps = {});

  /// Maps [..., inputs] to [..., outputs].
  [[nodiscard]] Tensor forward(const Tensor& x) const;
  /// Gives the first layer's inputs: x, with its ramps in place of the inputs that have some.
  [[nodiscard]] Tensor expand(const Tensor& x) const;

  /// One layer: activation(x weight' + bias).
  struct Layer {
    Tensor weight;  ///< [out, in]
    Tensor bias;
    Activation activation;
  };
  [[nodiscard]] const std::vector<Layer>& layers() const { return layers_; }
  [[nodiscard]] std::int64_t inputs() const { return inputs_; }

  /// Adds the layers to a plan and returns their output. With ramps, `in` must be data, or else hold the
  /// ramps already.
  kernels::Slot plan(PlanBuilder& builder, kernels::Slot in,
                     const std::function<kernels::WeightPrior(const Layer&)>& prior = {}) const;

 private:
  [[nodiscard]] Tensor fused_forward(const Tensor& x) const;

  std::int64_t inputs_;
  Ramps ramps_;
  std::vector<Layer> layers_;
  Cached<PredictionPlan> predictor_;
};
TORCH_MODULE(DenseStack);

}  // namespace credence
