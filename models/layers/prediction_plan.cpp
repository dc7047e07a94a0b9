#include "credence/models/layers/prediction_plan.h"

#include <ATen/Parallel.h>

namespace credence {

PredictionPlan::PredictionPlan(PlanBuilder builder, kernels::Slot output)
    : builder_(std::move(builder)), output_(output), weights_(builder_.weights()) {}

std::unique_ptr<kernels::Executor> PredictionPlan::make_executor(int threads) const {
  auto executor = kernels::make_cpu_executor(builder_.plan(), threads);
  executor->write(kernels::Buffer::weights, weights_.const_data_ptr<float>());
  return executor;
}

Tensor PredictionPlan::operator()(const Tensor& x) const {
  const Batch dense{x.contiguous()};
  const kernels::Rows rows = rows_of(dense, builder_.plan());
  const int threads = at::in_parallel_region() ? 1 : at::get_num_threads();
  std::unique_lock lock(mutex_);
  auto idle = idle_.extract(threads);
  lock.unlock();
  auto executor = idle ? std::move(idle.mapped()) : make_executor(threads);
  Tensor result = at::empty({rows.count, output_.width}, at::kFloat);
  executor->forward(rows, {.output = output_, .to = result.data_ptr<float>()});
  lock.lock();
  idle_.emplace(threads, std::move(executor));
  return result;
}

PredictionPlan::OneRow PredictionPlan::one_row() const {
  for (const kernels::Block& block : builder_.plan().blocks) {
    if (!std::visit([]<class B>(const B&) { return kernels::Predicts<B>; }, block))
      throw std::logic_error("this plan has a block that cannot take a single row");
  }
  // The copy of the builder keeps the blocks' tables alive.
  return [builder = builder_, executor = std::shared_ptr(make_executor(1)), output = output_,
          found = std::vector<float>(output_.width)](std::span<const float> inputs) mutable {
    if (std::ssize(inputs) != builder.plan().inputs[0].width)
      throw std::invalid_argument("a row has the wrong number of inputs");
    executor->forward({1, {inputs.data()}}, {.output = output, .to = found.data(), .across_units = true});
    return std::span<const float>(found);
  };
}

}  // namespace credence
