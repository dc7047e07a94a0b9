#pragma once

#include "credence/models/interfaces/density_model.h"
#include "credence/models/layers/input_view.h"
#include "credence/models/layers/prediction_plan.h"

namespace credence {

/// The mixture of some networks' normals, as one plan. A tile of rows passes through all the networks while
/// it is in the cache.
class PlannedNormals {
 public:
  /// One network, as `Ensemble::Member` describes it. The weights add up to 1 less the tail's.
  struct Part {
    NormalNetwork network;
    const InputMap* view = nullptr;
    double weight = 1, log_scale = 0, log_widest = kLogScaleBound;
  };
  /// A normal with the mean of the others, and so many times their spread. It is left out if it has no
  /// weight.
  struct Tail {
    double weight, width;
  };
  PlannedNormals(std::span<const Part> parts, Tail tail);

  /// These do what those of `DensityModel` do.
  [[nodiscard]] std::unique_ptr<Predictive> predictive(const Tensor& x, at::ScalarType dtype) const;
  [[nodiscard]] RowPath row_path(const std::vector<double>& levels) const;

 private:
  std::vector<std::int64_t> cases_;  // each network's components
  int components_ = 0, targets_ = 0;
  std::unique_ptr<PredictionPlan> predictor_;
};

}  // namespace credence
