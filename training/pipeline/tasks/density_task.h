#pragma once

#include "credence/datasets/encoding/target_encoder.h"
#include "credence/models/density_model.h"
#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// Numeric targets, by any `DensityModel`.
class DensityTask : public Task {
 public:
  using Maker = std::function<std::shared_ptr<DensityModel>(std::int64_t inputs, std::int64_t targets)>;

  /// `description` has "features" and "targets".
  DensityTask(const Json& description, const Maker& make_model, Rng& rng, bool has_posterior = false);

  [[nodiscard]] torch::nn::Module& model() const override { return *model_; }

  [[nodiscard]] std::vector<ColumnRequest> targets() const override { return targets_->columns(); }
  [[nodiscard]] std::int64_t rows_at_once() const override { return model_->rows_at_once(); }

  TrainSummary fit(const Table& table, const Split& split, Session session) override;
  void update(const EachBatch& each, std::uint64_t seed) override;
  [[nodiscard]] Table predict(const Table& table, RowNumbers rows,
                              const PredictOptions& options) const override;
  [[nodiscard]] Table sample(const Table& table, RowNumbers rows, std::int64_t count,
                             Rng& rng) const override;
  [[nodiscard]] NamedTensors score(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                                   Rng& rng) const override;
  [[nodiscard]] RowQuantiles row_quantiles(const std::vector<double>& levels) const override;
  [[nodiscard]] Table score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                                 Rng& rng) const override;
  [[nodiscard]] Json scores(const NamedTensors& sums, std::int64_t rows) const override;
  [[nodiscard]] std::vector<ScriptMethod> script_methods() const override;

 protected:
  [[nodiscard]] Batch encode_targets(const Table& table, RowNumbers rows) const override;

 private:
  /// The standard deviations and the mean; `epistemic` may be undefined.
  struct Spread {
    Tensor mean, std, epistemic;
  };

  // The tool and the export share these. All take and give float64 in the user's units.
  [[nodiscard]] Tensor log_prob(const Predictive& answer, const Tensor& y) const;
  [[nodiscard]] Spread spread(const Predictive& answer) const;
  [[nodiscard]] Tensor quantile(const Predictive& answer, const Tensor& levels) const;
  [[nodiscard]] Modes modes(const Predictive& answer) const;

  [[nodiscard]] Tensor crps(const Predictive& answer, const Tensor& y) const;

  std::shared_ptr<TargetEncoder> targets_;
  std::shared_ptr<DensityModel> model_;
  bool has_posterior_;
};

}  // namespace credence
