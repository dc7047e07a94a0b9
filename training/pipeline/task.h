#pragma once

#include "credence/training/pipeline/options.h"
#include "credence/training/pipeline/torchscript.h"

namespace credence {

/// A model between its encodings: what it says about one kind of target, in the user's units.
/// `Pipeline` calls it with a few thousand rows at a time and no gradient.
class Task : public torch::nn::Module {
 public:
  /// The part whose tensors are learned and saved. All else is rebuilt from the description.
  [[nodiscard]] virtual Trainable& model() const = 0;
  [[nodiscard]] virtual std::vector<ColumnRequest> features() const = 0;
  [[nodiscard]] virtual std::vector<ColumnRequest> targets() const = 0;

  /// The rows as the model trains on them.
  [[nodiscard]] virtual Batch encode(const Table& table, RowNumbers rows) const = 0;

  [[nodiscard]] virtual Table predict(const Table& table, RowNumbers rows,
                                      const PredictOptions& options) const = 0;
  /// `count` draws for the first row, then for the second, and so on.
  [[nodiscard]] virtual Table sample(const Table& table, RowNumbers rows, std::int64_t count,
                                     Rng& rng) const = 0;
  /// Sums over the rows, and the scores that follow from such sums.
  [[nodiscard]] virtual NamedTensors score(const Table& table, RowNumbers rows) const = 0;
  [[nodiscard]] virtual Json scores(const NamedTensors& sums, std::int64_t rows) const = 0;

  [[nodiscard]] virtual std::vector<ScriptMethod> script_methods() const = 0;
};

/// A column of numbers from a vector.
Column number_column(std::string name, const Tensor& values);

}  // namespace credence
