#pragma once

#include "credence/training/pipeline/options.h"
#include "credence/training/pipeline/torchscript.h"

namespace credence {

/// How a task is to be trained.
struct Session {
  TrainOptions options;
  Callbacks callbacks;
  std::optional<TrainState> resumed{};

  /// Runs the trainer on the two parts of a split, as `encode` gives them.
  TrainSummary train(Trainable& model, const Split& split,
                     const std::function<Batch(RowNumbers)>& encode) const;
};

/// A model between its encodings: what it says about one kind of target, in the user's units.
/// `Pipeline` calls it with at most `rows_at_once` rows at a time, and no gradient.
class Task : public torch::nn::Module {
 public:
  /// The part whose tensors are learned and saved. All else is rebuilt from the description.
  [[nodiscard]] virtual torch::nn::Module& model() const = 0;
  [[nodiscard]] virtual std::vector<ColumnRequest> features() const = 0;
  [[nodiscard]] virtual std::vector<ColumnRequest> targets() const = 0;
  [[nodiscard]] virtual std::int64_t rows_at_once() const { return 4096; }

  virtual TrainSummary fit(const Table& table, const Split& split, Session session) = 0;
  /// Learns from more rows. Few models can.
  virtual void update(const Table& table, RowNumbers rows);
  /// What training adds to the description, or changes in it.
  [[nodiscard]] virtual Json learned() const { return Json::object(); }

  [[nodiscard]] virtual Table predict(const Table& table, RowNumbers rows,
                                      const PredictOptions& options) const = 0;
  /// `count` draws for the first row, then for the second, and so on.
  [[nodiscard]] virtual Table sample(const Table& table, RowNumbers rows, std::int64_t count,
                                     Rng& rng) const = 0;
  /// The images of latents. Only models of images have any.
  [[nodiscard]] virtual Table decode(const Table& latents, RowNumbers rows) const;

  /// Sums over the rows, and the scores that follow from such sums.
  [[nodiscard]] virtual NamedTensors score(const Table& table, RowNumbers rows,
                                           const EvaluateOptions& options, Rng& rng) const = 0;
  [[nodiscard]] virtual Json scores(const NamedTensors& sums, std::int64_t rows) const = 0;

  [[nodiscard]] virtual std::vector<ScriptMethod> script_methods() const = 0;
};

/// A column of numbers from a vector.
Column number_column(std::string name, const Tensor& values);

}  // namespace credence
