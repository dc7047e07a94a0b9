#include "credence/models/distributions/distribution.h"

#include <stdexcept>

#include <ATen/ExpandUtils.h>
#include <ATen/record_function.h>

namespace credence {

Scale stddev(double std) {
  if (!(std > 0))
    throw std::invalid_argument(c10::str("a standard deviation must be positive, but is ", std));
  return {at::scalar_tensor(std::log(std), at::kDouble)};
}

void check_broadcast(std::string_view who, at::IntArrayRef a, at::IntArrayRef b) {
  if (at::is_expandable_to(a, b) || at::is_expandable_to(b, a)) return;
  throw std::invalid_argument(
      c10::str(who, ": the shapes ", a, " and ", b, " do not match; one must broadcast to the other"));
}

// Both helpers expand with -1, since a size read here would be frozen into a trace.

Tensor with_sample_axes(const Tensor& tensor, at::IntArrayRef sample_shape) {
  if (sample_shape.empty()) return tensor;
  Shape shape = sample_shape.vec();
  shape.resize(shape.size() + tensor.dim(), -1);
  return tensor.expand(shape);
}

Tensor with_axis(const Tensor& tensor, std::int64_t axis, std::int64_t size) {
  Shape shape(tensor.dim() + 1, -1);
  shape.at(axis < 0 ? axis + tensor.dim() + 1 : axis) = size;
  return tensor.unsqueeze(axis).expand(shape);
}

// The first axis is a regular grid, and the others are a Kronecker sequence. The square roots of the primes
// have no rational relation, so no two axes line up.
Tensor even_points(const Tensor& like, std::int64_t count, std::int64_t dimensions) {
  const Tensor index = like.new_ones({count}, at::kDouble).cumsum(0) - 0.5;
  std::vector<Tensor> axes{index / count};
  std::vector<std::int64_t> primes;
  for (std::int64_t n = 2; std::ssize(axes) < dimensions; ++n) {
    if (std::ranges::any_of(primes, [n](std::int64_t prime) { return n % prime == 0; })) continue;
    axes.push_back((index * std::sqrt(primes.emplace_back(n))).frac());
  }
  return at::stack(axes, 1);
}

Tensor density_node(const char* name, std::initializer_list<Tensor> arguments,
                    c10::function_ref<Tensor()> compute) {
  at::RecordFunction guard(at::RecordScope::USER_SCOPE);
  if (!guard.isActive()) return compute();
  const std::vector<c10::IValue> inputs(arguments.begin(), arguments.end());
  guard.before(name, &inputs);
  Tensor result = compute();
  guard.setOutputs(std::vector<c10::IValue>{result});
  return result;
}

Tensor sum_trailing(const Tensor& tensor, std::int64_t count) {
  return count == 0 ? tensor : tensor.flatten(-count).sum(-1);
}

}  // namespace credence
