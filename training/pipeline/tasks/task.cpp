#include "credence/training/pipeline/tasks/task.h"

namespace credence {

TrainSummary Session::train(Trainable& model, const Split& split,
                            const std::function<Batch(RowNumbers)>& encode) const {
  Trainer trainer(model, options, callbacks);
  if (resumed) trainer.resume(*resumed);
  return trainer.fit(encode(split.training), split.validation.empty() ? Batch{} : encode(split.validation));
}

void Task::update(const Table& /*table*/, RowNumbers /*rows*/) {
  throw std::invalid_argument(
      "this model cannot be updated, as naive-bayes can: train it again on all the rows");
}

Table Task::decode(const Table& /*latents*/, RowNumbers /*rows*/) const {
  throw std::invalid_argument("only a model of images has latents to decode");
}

Column number_column(std::string name, const Tensor& values) {
  const Tensor dense = values.to(at::kCPU, at::kDouble).contiguous();
  const auto* first = dense.const_data_ptr<double>();
  return {std::move(name), {first, first + dense.numel()}};
}

}  // namespace credence
