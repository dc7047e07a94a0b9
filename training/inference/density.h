#pragma once
// Turns a log density that is written with tensors into the plain function that samplers take.

#include <ATen/ATen.h>

#include "credence/models/interfaces/rng.h"
#include "credence/training/samplers/log_density.h"

namespace credence {

/// A log density as a function from a float64 vector [size] to a scalar tensor.
using TensorDensity = std::function<Tensor(const Tensor&)>;
/// A function from such a vector to any number of tensors.
using TensorFunction = std::function<std::vector<Tensor>(const Tensor&)>;
/// A function on plain numbers, whose result lasts until its next call. Each thread needs its own copy.
using VectorFunction = std::function<std::span<const double>(std::span<const double>)>;

/// Returns a `LogDensity` that runs the function and autograd at every call. It gives -inf where a matrix
/// cannot be factored.
LogDensity differentiate(TensorDensity function);

/// A log density, with a note of how its gradient is computed.
struct Compiled {
  LogDensity density;
  /// This is "tape" if it is compiled, followed by any operations that call LibTorch. Otherwise it is
  /// "autograd" and the reason.
  std::string path;
  /// This gives the elements of the function's other results, one after another.
  VectorFunction values{};
};

/// Records the function's operations once, and compiles them. If they cannot be recorded, or the result
/// disagrees with the function at other points, it falls back on `differentiate`. The function must give the
/// same result whenever it is given the same point.
Compiled compile(const TensorDensity& function, std::int64_t size);
/// Does the same for a function whose first result is the log density.
Compiled compile_with_values(const TensorFunction& function, std::int64_t size);
/// Does the same for values alone. They are recorded at `first`, and checked at `second`.
VectorFunction compile_values(const TensorFunction& function, const Vector& first, const Vector& second);

/// Copies numbers into a float64 vector on the CPU.
inline Tensor tensor_of(std::span<const double> values) {
  return at::tensor(at::ArrayRef(values.data(), values.size()), at::kDouble);
}

/// Copies a tensor's elements into a `Vector`, in row-major order.
inline Vector vector_of(const Tensor& tensor) {
  const Tensor dense = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
  return {dense.const_data_ptr<double>(), dense.const_data_ptr<double>() + dense.numel()};
}

}  // namespace credence
