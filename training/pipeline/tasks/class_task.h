#pragma once

#include "credence/datasets/encoding/labels.h"
#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// A target of classes. A model need only give its answer for a table's rows and for an export's tensor.
class ClassTask : public Task {
 public:
  [[nodiscard]] std::vector<ColumnRequest> targets() const final { return {{labels_.name, labels_.read_as}}; }
  [[nodiscard]] Table predict(const Table& table, RowNumbers rows, const PredictOptions& options) const final;
  [[nodiscard]] Table sample(const Table& table, RowNumbers rows, std::int64_t count, Rng& rng) const final;
  [[nodiscard]] NamedTensors score(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                                   Rng& rng) const final;
  [[nodiscard]] Table score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                                 Rng& rng) const final;
  [[nodiscard]] Json scores(const NamedTensors& sums, std::int64_t rows) const final;
  [[nodiscard]] std::vector<ScriptMethod> script_methods() const final;

 protected:
  struct Answer {
    Tensor log_probs;  ///< float64 [rows, classes]
    /// [rows], between the class and the weights, if it was asked for and the model has a posterior.
    Tensor mutual_information{};
  };

  explicit ClassTask(const Json& description) : labels_(description.at("targets").at(0).get<Labels>()) {}

  [[nodiscard]] virtual Answer answer(const Table& table, RowNumbers rows, bool with_information) const = 0;
  /// An export's method that takes the features and `more`, and gives `body` the answer and those.
  using ScriptBody = std::function<Tensor(const Answer&, const Batch& more)>;
  [[nodiscard]] virtual ScriptMethod script(std::string name, std::vector<ScriptArgument> more,
                                            const ScriptBody& body) const = 0;
  [[nodiscard]] virtual bool has_mutual_information() const = 0;

  Labels labels_;

 private:
  [[nodiscard]] Column class_column(std::string name, const Tensor& codes) const;
};

/// The "targets" of a description, with the classes of validation rows too. Throws `std::invalid_argument`
/// unless there is just one.
Json describe_labels(const std::vector<const Column*>& targets);

}  // namespace credence
