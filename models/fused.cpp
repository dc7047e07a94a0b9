#include "credence/models/fused.h"

#include <algorithm>
#include <stdexcept>

#include <torch/csrc/jit/frontend/tracer.h>

namespace credence {

using kernels::Slot;

PlanBuilder::PlanBuilder(const torch::nn::Module& module) : parameters_(module.parameters()) {
  for (const Tensor& parameter : parameters_) plan_.parameters += parameter.numel();
}

Slot PlanBuilder::input(std::int64_t width) { return plan_.inputs.emplace_back(slot(width)); }

Slot PlanBuilder::slot(std::int64_t width) {
  const Slot fresh{plan_.features, static_cast<int>(width)};
  plan_.features += fresh.width;
  return fresh;
}

Slot PlanBuilder::dense(Slot in, const Tensor& weight, const Tensor& bias, Activation activation) {
  const Slot out = slot(bias.numel());
  const bool is_data = std::ranges::any_of(plan_.inputs, [&](Slot data) { return data.first == in.first; });
  add(kernels::Dense{in, out, offset_of(weight), offset_of(bias), activation, !is_data});
  return out;
}

std::int64_t PlanBuilder::offset_of(const Tensor& parameter) const {
  std::int64_t offset = 0;
  for (const Tensor& candidate : parameters_) {
    if (candidate.is_same(parameter)) return offset;
    offset += candidate.numel();
  }
  throw std::logic_error("a plan uses a tensor that is not a parameter of its module");
}

bool runs_fused(const Tensor& input) {
  return input.is_cpu() && input.scalar_type() == at::kFloat && input.numel() > 0 &&
         !at::GradMode::is_enabled() && !torch::jit::tracer::isTracing();
}

Tensor flatten(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> parts;
  parts.reserve(tensors.size());
  for (const Tensor& tensor : tensors) parts.push_back(tensor.detach().reshape(-1));
  return at::cat(parts);
}

void unflatten(const Tensor& flat, const std::vector<Tensor>& tensors) {
  const at::NoGradGuard no_grad;
  std::vector<Tensor> parts;
  std::int64_t offset = 0;
  for (const Tensor& tensor : tensors) {
    parts.push_back(flat.narrow(0, offset, tensor.numel()).view(tensor.sizes()));
    offset += tensor.numel();
  }
  at::_foreach_copy_(tensors, parts);
}

kernels::Rows rows_of(const Batch& data, const kernels::Plan& plan) {
  kernels::Rows rows{.count = data.at(0).size(0)};
  for (std::size_t i = 0; i < plan.inputs.size(); ++i) {
    const Tensor& input = data.at(i);
    if (!input.is_contiguous() || input.numel() != rows.count * plan.inputs[i].width) {
      throw std::invalid_argument(c10::str("expected contiguous data of shape [", rows.count, ", ",
                                           plan.inputs[i].width, "], got ", input.sizes()));
    }
    rows.inputs.at(i) = input.const_data_ptr<float>();
  }
  return rows;
}

}  // namespace credence
