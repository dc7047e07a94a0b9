#pragma once

#include "credence/training/pipeline/answers/observed.h"
#include "credence/training/pipeline/inputs/inputs.h"
#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// Targets of numbers. A model need only give its inputs, and its answer for them.
class NumberTask : public Task {
 public:
  Table predict(const Table& table, RowNumbers rows, const PredictOptions& options) const final;
  Table sample(const Table& table, RowNumbers rows, std::int64_t count, Rng& rng) const final;
  Table score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options, Rng& rng) const final;
  Scores evaluate(const AddUp& add_up, const EvaluateOptions& options) const final;

 protected:
  explicit NumberTask(const Description& description);

  [[nodiscard]] virtual const Inputs& inputs() const = 0;
  /// `dtype` is the precision that the caller needs.
  [[nodiscard]] virtual std::unique_ptr<Observed> answer(const ImputedInputs& imputed,
                                                         at::ScalarType dtype) const = 0;
  /// Gives the moments that are reported for that answer.
  [[nodiscard]] virtual Observed::Summary moments(const Observed& answer, const ImputedInputs& /*imputed*/,
                                                  at::ScalarType /*dtype*/) const {
    return answer.moments();
  }
  /// By default a row is served by tensor operations.
  [[nodiscard]] virtual RowQuantiles serve_rows(const std::vector<double>& levels) const;
  /// Gives the targets' means, as an `Inputs::Method`.
  [[nodiscard]] Batch mean_of(const ImputedInputs& imputed, const Batch& arguments) const;

  std::shared_ptr<TargetEncoder> targets_;
  RowRoles row_roles_;

 private:
  /// The sums that `evaluate` needs. "by_target" is [1, 5, targets]: the coverage, and then the four errors.
  [[nodiscard]] NamedTensors add_up_rows(const Table& table, RowNumbers rows) const;
  [[nodiscard]] Tensor risk_of(const Observed& own, const Tensor& like) const;
  [[nodiscard]] std::vector<ScriptMethod> script_methods() const;
};

}  // namespace credence
