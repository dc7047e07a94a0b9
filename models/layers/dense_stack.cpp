#include "credence/models/layers/dense_stack.h"

#include <stdexcept>

namespace credence {
namespace {

constexpr std::size_t kMaxLayers = 100;
constexpr std::int64_t kMaxWidth = 1'000'000;

void check_layer_sizes(const std::vector<std::int64_t>& widths) {
  std::int64_t weights = 0;
  for (std::size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] < 1 || widths[i] > kMaxWidth) {
      throw std::invalid_argument(
          c10::str("a layer needs 1 to ", kMaxWidth, " units, but one has ", widths[i]));
    }
    if (i > 0) weights += widths[i - 1] * widths[i];
    if (i > kMaxLayers || weights > kMaxWeights) {
      throw std::invalid_argument(
          c10::str("a network may have at most ", kMaxLayers, " layers and ", kMaxWeights, " weights"));
    }
  }
}

}  // namespace

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::relu:
      return x.relu();
    case Activation::tanh:
      return x.tanh();
    case Activation::elu:
      return at::elu(x);
    case Activation::silu:
      return at::silu(x);
    default:
      return x;
  }
}

DenseStackImpl::DenseStackImpl(std::int64_t inputs, const std::vector<std::int64_t>& hidden,
                               std::int64_t outputs, Activation activation, Rng& rng, Ramps ramps)
    : inputs_(inputs), ramps_(ramps) {
  if (ramps.inputs < 0 || ramps.inputs > std::min(inputs, kMaxWidth) || ramps.bins < 1 ||
      ramps.bins > kMaxWidth)
    throw std::invalid_argument("ramps need a bin or more, and no more inputs than the network has");
  std::vector<std::int64_t> widths = hidden;
  widths.insert(widths.begin(), inputs + ramps.inputs * (ramps.bins - 1));
  widths.push_back(outputs);
  check_layer_sizes(widths);
  for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
    const double bound = 1 / std::sqrt(static_cast<double>(widths[i]));
    const Tensor weight = rng.parameter({widths[i + 1], widths[i]}, bound);
    layers_.push_back({register_parameter("weight" + std::to_string(i), weight),
                       register_parameter("bias" + std::to_string(i), weight.new_zeros({widths[i + 1]})),
                       i + 2 < widths.size() ? activation : Activation::identity});
  }
}

Tensor DenseStackImpl::forward(const Tensor& x) const {
  if (x.dim() == 0 || x.sizes().back() != inputs_) {
    throw std::invalid_argument(c10::str("expected inputs [..., ", inputs_, "], got ", x.sizes()));
  }
  if (runs_fused(x) && runs_fused(layers_.front().weight)) return fused_forward(x);
  Tensor h = expand(x);
  for (const Layer& layer : layers_) h = activate(layer.activation, at::linear(h, layer.weight, layer.bias));
  return h.type_as(x);  // Autocast may have lowered it.
}

Tensor DenseStackImpl::expand(const Tensor& x) const {
  if (ramps_.inputs == 0) return x;
  const Tensor place = x.narrow(-1, -ramps_.inputs, ramps_.inputs).unsqueeze(-1) * ramps_.bins;
  const Tensor middles = x.new_ones({ramps_.bins}).cumsum(0) - 0.5;
  return at::cat({x.narrow(-1, 0, inputs_ - ramps_.inputs), (place - middles).clamp(-0.5, 0.5).flatten(-2)},
                 -1);
}

Tensor DenseStackImpl::fused_forward(const Tensor& x) const {
  const auto make = [this] {
    PlanBuilder builder;
    const kernels::Slot out = plan(builder, builder.input(inputs_));
    return std::make_shared<PredictionPlan>(std::move(builder), out);
  };
  // Weights that are still being trained may change in ways that no version shows.
  const auto predictor =
      layers_.front().weight.requires_grad() ? make() : predictor_.get(parameters(/*recurse=*/false), make);
  if (x.dim() == 2) return (*predictor)(x);
  std::vector<std::int64_t> shape = x.sizes().vec();
  shape.back() = layers_.back().bias.size(0);
  return (*predictor)(x.reshape({-1, inputs_})).view(shape);
}

kernels::Slot DenseStackImpl::plan(PlanBuilder& builder, kernels::Slot in,
                                   const std::function<kernels::WeightPrior(const Layer&)>& prior) const {
  if (ramps_.inputs > 0 && in.width == inputs_) {
    const kernels::Slot wide = builder.data_slot(layers_.front().weight.size(1));
    builder.add(kernels::Ramps{std::exchange(in, wide), wide, static_cast<int>(inputs_ - ramps_.inputs),
                               static_cast<int>(ramps_.bins)});
  }
  for (const Layer& layer : layers_)
    in = builder.dense(in, layer.weight, layer.bias, layer.activation,
                       prior ? prior(layer) : kernels::WeightPrior{});
  return in;
}

}  // namespace credence
