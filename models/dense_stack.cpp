#include "credence/models/dense_stack.h"

#include <stdexcept>

namespace credence {
namespace {

constexpr std::size_t kMaxLayers = 100;
constexpr std::int64_t kMaxWidth = 1'000'000;
constexpr std::int64_t kMaxWeights = 1'000'000'000;

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::relu:
      return x.relu();
    case Activation::tanh:
      return x.tanh();
    case Activation::elu:
      return at::elu(x);
    default:
      return x;
  }
}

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

DenseStackImpl::DenseStackImpl(std::int64_t inputs, const std::vector<std::int64_t>& hidden,
                               std::int64_t outputs, Activation activation, Rng& rng) {
  std::vector<std::int64_t> widths = hidden;
  widths.insert(widths.begin(), inputs);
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
  const Tensor& first = layers_.front().weight;
  if (x.dim() == 0 || x.sizes().back() != first.size(1)) {
    throw std::invalid_argument(c10::str("expected inputs [..., ", first.size(1), "], got ", x.sizes()));
  }
  if (runs_fused(x) && runs_fused(first)) return fused_forward(x);
  Tensor h = x;
  for (const Layer& layer : layers_) h = activate(layer.activation, at::linear(h, layer.weight, layer.bias));
  return h.type_as(x);  // Autocast may have lowered it.
}

Tensor DenseStackImpl::fused_forward(const Tensor& x) const {
  PlanBuilder builder(*this);
  const kernels::Slot out = plan(builder, builder.input(x.size(-1)));
  std::vector<std::int64_t> shape = x.sizes().vec();
  shape.back() = out.width;
  return FusedForward(*this, builder.plan())({x.reshape({-1, x.size(-1)})}, out).view(shape);
}

kernels::Slot DenseStackImpl::plan(PlanBuilder& builder, kernels::Slot in) const {
  for (const Layer& layer : layers_) in = builder.dense(in, layer.weight, layer.bias, layer.activation);
  return in;
}

}  // namespace credence
