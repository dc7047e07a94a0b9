#include "credence/models/layers/fused.h"

#include <algorithm>
#include <stdexcept>

#include <ATen/Parallel.h>
#include <torch/csrc/jit/frontend/tracer.h>

namespace credence {

using kernels::Slot;

PlanBuilder::PlanBuilder(const torch::nn::Module& module) : parameters_(module.parameters()) {
  for (const Tensor& parameter : parameters_) plan_.parameters += parameter.numel();
}

Slot PlanBuilder::fill_from_batch(Slot data) {
  plan_.inputs.push_back(data);
  std::fill_n(is_data_.begin() + data.first, data.width, true);
  return data;
}

Slot PlanBuilder::slot(std::int64_t width) {
  constexpr int kAlignment = 4;  // for a GPU's 16-byte loads
  const Slot fresh{(next_feature_ + kAlignment - 1) / kAlignment * kAlignment, static_cast<int>(width)};
  next_feature_ = fresh.first + fresh.width;
  plan_.features = std::max(plan_.features, next_feature_);
  is_data_.resize(plan_.features);
  return fresh;
}

Slot PlanBuilder::data_slot(std::int64_t width) {
  const Slot fresh = slot(width);
  std::fill_n(is_data_.begin() + fresh.first, fresh.width, true);
  return fresh;
}

Slot PlanBuilder::dense(Slot in, const Tensor& weight, const Tensor& bias, Activation activation,
                        kernels::WeightPrior prior) {
  const bool apart = activation == Activation::silu && !predicts_;
  const auto place = [&](const Tensor& parameter) {
    if (!predicts_) return offset_of(parameter);
    return std::exchange(plan_.parameters, plan_.parameters + parameters_.emplace_back(parameter).numel());
  };
  const Slot out = slot(bias.defined() ? bias.numel() : weight.size(0));
  add(kernels::Dense{in, out, in.width > 0 ? place(weight) : 0,
                     bias.defined() ? place(bias) : kernels::Dense::kNoBias,
                     apart ? Activation::identity : activation, !is_data(in), prior});
  if (!apart) return out;
  const Slot activated = slot(out.width);
  add(kernels::Units{out, {}, activated, {}, activation});
  return activated;
}

void PlanBuilder::copy(Slot from, Slot to, int step, bool is_last_use) {
  if (to.width == 0) return;
  add(kernels::Copy{from.first, step, to, !is_data(from), is_last_use});
  std::fill_n(is_data_.begin() + to.first, to.width, is_data(from));
}

const float* PlanBuilder::table(const Tensor& values) {
  return tables_.emplace_back(values.to(at::kCPU, at::kFloat).clone(at::MemoryFormat::Contiguous))
      .const_data_ptr<float>();
}

const std::int64_t* PlanBuilder::indices(const Tensor& values, std::int64_t count) {
  if ((values < 0).logical_or(values >= count).any().item<bool>())
    throw std::invalid_argument("the model refers to an input that it does not have");
  return tables_.emplace_back(values.cpu().clone(at::MemoryFormat::Contiguous))
      .const_data_ptr<std::int64_t>();
}

void PlanBuilder::with_scratch(const std::function<void()>& add_blocks) {
  const int before = next_feature_;
  add_blocks();
  next_feature_ = before;
}

Tensor PlanBuilder::weights() const {
  return parameters_.empty() ? at::empty({0}, at::kFloat) : flatten(parameters_).to(at::kCPU, at::kFloat);
}

bool PlanBuilder::is_data(Slot slot) const {
  return std::count(is_data_.begin() + slot.first, is_data_.begin() + slot[slot.width], true) == slot.width;
}

std::int64_t PlanBuilder::offset_of(const Tensor& parameter) const {
  std::int64_t offset = 0;
  for (const Tensor& candidate : parameters_) {
    if (candidate.is_same(parameter)) return offset;
    offset += candidate.numel();
  }
  throw std::logic_error("a plan uses a tensor that is not a parameter of its module");
}

FusedForward::FusedForward(const torch::nn::Module& module, kernels::Plan plan)
    : plan_(std::move(plan)),
      executor_(kernels::make_cpu_executor(plan_, at::in_parallel_region() ? 1 : at::get_num_threads())) {
  executor_->write(kernels::Buffer::weights, flatten(module.parameters()).const_data_ptr<float>());
}

Tensor FusedForward::operator()(const Batch& data, Slot output, std::uint64_t noise_key) {
  Batch dense = data;
  for (Tensor& tensor : dense) tensor = tensor.contiguous();
  Tensor result = at::empty({data.at(0).size(0), output.width}, at::kFloat);
  executor_->forward(rows_of(dense, plan_),
                     {.noise_key = noise_key, .output = output, .to = result.data_ptr<float>()});
  return result;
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
