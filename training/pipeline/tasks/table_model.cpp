#include "credence/training/pipeline/tasks/table_model.h"

#include "credence/training/loop/parallel.h"
#include "credence/training/pipeline/answers/step_calibration.h"

namespace credence {

void attach(Capabilities& can, const Inputs& inputs, std::int64_t rows_at_once, const Inputs::Method& mean) {
  if (inputs.clusters() != nullptr) {
    can.novelty = [&](const Table& table, RowNumbers rows) { return inputs.novelty(table, rows); };
    can.traced_novelty = [&](const Tensor& raw) { return inputs.novelty(raw); };
  }
  if (inputs.screen() == nullptr) return;
  can.answer_variants = [=, &inputs](const Table& table, RowNumbers rows, const ShapleyPlan& plan) {
    return inputs.answer_variants(table, rows, plan, rows_at_once, mean);
  };
}

template <class Model>
TableModel<Model>::TableModel(const Description& description, const Rng& rng, double linear_range,
                              at::ScalarType dtype)
    : inputs_(register_module("features", std::make_shared<Inputs>(description, rng, linear_range))),
      row_roles_(description.row_roles),
      outputs_(description.labels ? description.labels->logits() : std::ssize(description.targets)),
      dtype_(dtype),
      calibration_(register_module(
          "calibration", std::make_shared<Calibration>(
                             description.calibration.value_or(CalibrationSettings{}), *inputs_, outputs_))) {}

template <class Model>
NamedTensors TableModel<Model>::saved() const {
  NamedTensors all = named_tensors(*model_);
  all.merge(inputs_->saved());
  return all;
}

template <class Model>
TrainSummary TableModel<Model>::fit(const TrainingRun& run, Description& description,
                                    const std::function<void()>& adjust) {
  alone([&] { inputs_->fit(run.table, run.split.training, run.responses); });
  const BatchEncoder encoder{run.table, *inputs_, encode_targets_, row_roles_, &run.features};
  std::vector<FoldModel<Model>> folds;
  TrainSummary summary = train_model(run, encoder, folds, description);
  const std::optional<TrainState> state = std::exchange(last_state_, std::nullopt);
  if ((summary.outcome >= Outcome::interrupted && !state) || run.table.images) return summary;
  to(at::Device(at::kCPU));
  for (const Tensor& parameter : parameters()) parameter.set_requires_grad(false);
  alone([&] {
    const at::NoGradGuard no_grad;
    const Calibrator<Model> calibrator{encoder, folds, dtype_};
    CalibrationSettings& settings = description.calibration.emplace();
    if constexpr (std::is_same_v<Model, DensityModel>) {
      if (description.has_frame()) settings = calibrate_steps(calibrator, description.forecasting());
    }
    if (!description.has_frame()) settings = calibrator.fit(*model_);
    calibration_ = replace_module("calibration", std::make_shared<Calibration>(settings, *inputs_, outputs_));
    if (state && run.callbacks.on_checkpoint) run.callbacks.on_checkpoint(*state);
    if (adjust) adjust();
    // A forecast is scored by its backtest.
    if (!description.has_frame()) description.held_out = calibrator.scores(settings);
  });
  return summary;
}

template <class Model>
TrainSummary TableModel<Model>::train_model(const TrainingRun& run, const BatchEncoder& encoder,
                                            std::vector<FoldModel<Model>>& folds,
                                            Description& /*description*/) {
  folds = {{model_, run.split}};
  return run_trainer(run, encoder);
}

template <class Model>
TrainSummary TableModel<Model>::run_trainer(TrainingRun run, const BatchEncoder& encoder) {
  run.split = run.features.folds().balanced(std::move(run.split));
  return run.train(
      *model_, [&](RowNumbers rows) { return encoder.encode(rows); },
      [&](RowNumbers rows) { return encoder.encode_held_out(run.split, rows); });
}

template <class Model>
void TableModel<Model>::attach(Capabilities& can, TargetsEncoder encode, TargetsSampler sample,
                               const Inputs::Method& mean) {
  encode_targets_ = std::move(encode);
  sample_targets_ = std::move(sample);
  credence::attach(can, *inputs_, model_->rows_at_once(), mean);
  if (!has_posterior() || !sample_targets_) return;
  can.update = [this](const EachBatch& each, std::uint64_t seed, Description& description) {
    learn_more(collect(each), seed, description);
    if (inputs_->screen() != nullptr) description.calibration = calibration_->settings();
  };
}

template <class Model>
Batch TableModel<Model>::collect(const EachBatch& each) {
  std::vector<Batch> batches;
  each([&](const Table& table, RowNumbers rows) {
    if (rows.empty()) return;
    batches.push_back(BatchEncoder{table, *inputs_, encode_targets_, row_roles_}.encode(rows).all());
    if (inputs_->screen() == nullptr) return;
    inputs_->add(table, rows);
    calibration_->add_rows(static_cast<double>(rows.size()));
  });
  if (batches.empty())
    throw std::invalid_argument("no row has a value for the target, so there is nothing to learn");
  return concatenate(std::move(batches));
}

template <class Model>
void TableModel<Model>::learn_more(Batch data, std::uint64_t seed, Description& /*description*/) {
  constexpr std::int64_t kSteps = 1500;
  constexpr std::int64_t kBatch = 128;
  constexpr double kEnoughRows = 4000;
  const std::vector<Updatable*> posteriors = model_->posteriors();
  const Tensor fresh = data[0];
  const auto added = static_cast<double>(fresh.size(0));
  // Replay stands in for up to 90% of the earlier rows, and the prior for the rest.
  const double earlier = posteriors.at(0)->replays() && inputs_->clusters() != nullptr
                             ? inputs_->clusters()->imaginable_rows()
                             : 0;
  const double replayed = std::min(0.9 * earlier, 20 * added);
  if (replayed > 0) {
    // With few rows, each real one is repeated and each replayed one drawn as often, which averages out their
    // noise.
    const double copies = std::ceil(kEnoughRows / (replayed + added));
    const at::NoGradGuard no_grad;
    Rng rng(seed);
    const Tensor x = inputs_->clusters()->imagine(std::llround(copies * replayed + 0.5), rng);
    for (Tensor& tensor : data) tensor = tensor.repeat({std::llround(copies), 1});
    std::vector<Batch> batches{data};
    for (const Tensor& some : x.split(model_->rows_at_once())) {
      Batch& batch = batches.emplace_back(sample_targets_(some, rng));
      batch.insert(batch.begin(), some);
      if (row_roles_.weight) batch.push_back(data.back().mean().expand({some.size(0), 1}));
    }
    data = concatenate(std::move(batches));
  }
  inputs_->add(fresh);
  for (Updatable* posterior : posteriors)
    posterior->become_prior(added + replayed, replayed > 0 ? 1 - replayed / earlier : 1);
  // No rows are held out: the prior is what keeps the model from overfitting.
  TrainOptions options{.epochs = 5 + kSteps / (1 + (data[0].size(0) - 1) / kBatch),
                       .batch_size = kBatch,
                       .learning_rate = update_rate_,
                       .schedule = Schedule::cosine,
                       .validation = 0,
                       .seed = seed};
  options.weighted = row_roles_.weight.has_value();
  if (Trainer(*model_, options).fit(data).outcome == Outcome::diverged)
    throw Diverged("the update diverged; train again on all the rows");
}

template class TableModel<DensityModel>;
template class TableModel<ClassModel>;

}  // namespace credence
