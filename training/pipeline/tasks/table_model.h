#pragma once

#include "credence/training/pipeline/answers/calibrator.h"
#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// Gives a task the capabilities that follow from its inputs, which must outlive it. `mean` gives the
/// targets' means or the classes' probabilities.
void attach(Capabilities& can, const Inputs& inputs, std::int64_t rows_at_once, const Inputs::Method& mean);

/// A `DensityModel` or a `ClassModel` with the stages that all such models share: the inputs before it, and
/// the calibration after it. A model that is not simply handed to the trainer overrides `train_model` or
/// `learn_more`.
template <class Model>
class TableModel : public torch::nn::Module {
 public:
  /// `linear_range` is that of a `FeatureEncoder`, and the model takes inputs of that `dtype`.
  TableModel(const Description& description, const Rng& rng, double linear_range = 4,
             at::ScalarType dtype = at::kFloat);
  /// Sets the model, which must take `inputs().width()` inputs, before anything else is called.
  void set_model(std::shared_ptr<Model> model) { model_ = register_module("model", std::move(model)); }

  /// These give the three stages, and the dtype of the model's inputs.
  [[nodiscard]] const Inputs& inputs() const { return *inputs_; }
  [[nodiscard]] const Model& model() const { return *model_; }
  [[nodiscard]] const Calibration& calibration() const { return *calibration_; }
  [[nodiscard]] at::ScalarType dtype() const { return dtype_; }
  /// The model's tensors and those that the inputs learn.
  [[nodiscard]] NamedTensors saved() const;

  /// Fits the inputs, trains the model and, unless it is of images or was cut short, calibrates it, and
  /// records all that in the description. If there is an `adjust`, it is called before the calibrated model
  /// is scored on the held-out rows.
  TrainSummary fit(const TrainingRun& run, Description& description,
                   const std::function<void()>& adjust = {});

  /// Draws targets from the model's own answers for inputs [rows, width], as the rest of a batch.
  using TargetsSampler = std::function<Batch(const Tensor& x, Rng&)>;
  /// Takes the task's functions that encode and draw targets, and gives it the capabilities that follow from
  /// the inputs and the model alone. Those refer to this object. `mean` gives the targets' means or the
  /// classes' probabilities. Without a `sample`, the model cannot be updated.
  void attach(Capabilities& can, TargetsEncoder encode, TargetsSampler sample, const Inputs::Method& mean);

 protected:
  /// Trains the model, and adds to `folds` what the calibration is to be measured on.
  virtual TrainSummary train_model(const TrainingRun& run, const BatchEncoder& encoder,
                                   std::vector<FoldModel<Model>>& folds, Description& description);
  /// Whether `learn_more` can be called.
  [[nodiscard]] virtual bool has_posterior() const { return !model_->posteriors().empty(); }
  /// Learns from new rows, with the posterior as their prior.
  virtual void learn_more(Batch data, std::uint64_t seed, Description& description);

  /// Hands the model to the trainer.
  TrainSummary run_trainer(TrainingRun run, const BatchEncoder& encoder);

  std::shared_ptr<Inputs> inputs_;
  std::shared_ptr<Model> model_;
  /// If `train_model` sets this, its model is usable even if it was cut short. `fit` then calibrates it, and
  /// writes the last checkpoint.
  std::optional<TrainState> last_state_;
  /// Adam's first rate in `learn_more`.
  double update_rate_ = std::is_same_v<Model, DensityModel> ? 5e-3 : 3e-3;

 private:
  /// Encodes all the rows of an update as one batch, and makes them familiar to the screen.
  Batch collect(const EachBatch& each);

  RowRoles row_roles_;
  TargetsEncoder encode_targets_;
  TargetsSampler sample_targets_;
  std::int64_t outputs_;  // targets or logits
  at::ScalarType dtype_;
  std::shared_ptr<Calibration> calibration_;
};

/// The task of a model of numbers, or of classes.
std::shared_ptr<Task> make_task(const Description& description,
                                std::shared_ptr<TableModel<DensityModel>> model);
std::shared_ptr<Task> make_task(const Description& description,
                                std::shared_ptr<TableModel<ClassModel>> model);

/// The task of a model that is simply handed to the trainer. `make_model` makes it for so many inputs.
template <class Model>
std::shared_ptr<Task> make_task(const Description& description, const Rng& rng, const auto& make_model) {
  const auto stages = std::make_shared<TableModel<Model>>(description, rng);
  stages->set_model(make_model(stages->inputs().width()));
  return make_task(description, stages);
}

}  // namespace credence
