#pragma once

#include "credence/datasets/encoding/feature_encoder.h"
#include "credence/models/logistic.h"
#include "credence/training/inference/inference.h"

namespace credence {

/// A logistic regression's weights in the data's units.
class Coefficients {
 public:
  Coefficients(std::vector<FeatureEncoder::Input> inputs, const LogisticImpl& model,
               std::vector<std::string> classes);

  /// From flattened weights [..., weights].
  [[nodiscard]] Tensor of(const Tensor& weights) const;
  /// Back again, for draws [draws, coefficients].
  [[nodiscard]] Tensor weights_of(const Tensor& coefficients) const;
  [[nodiscard]] std::vector<std::string> names() const;

  /// Each one's name, mean, std and 95% interval: under the model's normal posterior, or by draws of the
  /// variable "coefficients".
  [[nodiscard]] Json describe() const;
  [[nodiscard]] Json describe(const Posterior& posterior) const;

 private:
  [[nodiscard]] Json rows(const std::vector<std::pair<const char*, Tensor>>& columns) const;

  std::vector<FeatureEncoder::Input> inputs_;
  const LogisticImpl& model_;
  std::vector<std::string> classes_;
  Tensor scale_, to_intercept_;  // [width]
};

}  // namespace credence
