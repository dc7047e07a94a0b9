#include "credence/training/pipeline/task.h"

namespace credence {

Column number_column(std::string name, const Tensor& values) {
  const Tensor dense = values.to(at::kCPU, at::kDouble).contiguous();
  const auto* first = dense.const_data_ptr<double>();
  return {std::move(name), {first, first + dense.numel()}};
}

}  // namespace credence
