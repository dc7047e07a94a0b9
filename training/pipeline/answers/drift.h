#pragma once

#include "credence/datasets/encoding/columns.h"

namespace credence {

/// How a model's error grows, h days outside its training period, for each of its k targets or logits. The
/// error has the mean `slope` h, plus `offset` after the period, and the variance `constant` + `linear` |h| +
/// `quadratic` h^2, in the model's units.
struct Drift {
  std::vector<double> offset, slope, constant, linear, quadratic;

  /// Takes the `errors` [rows, k] that the model makes on the rows of those `days` [rows] when it is told
  /// that they are all of the last. Their means over time are read as a random walk with a trend, by their
  /// variogram. `years` is how many the model had to learn the seasons from, or 0 if it has none.
  /// Each of the `keys` [rows] numbers some sets of rows, such as the shops, that may also walk on their own.
  static Drift fit(const at::Tensor& days, const at::Tensor& errors, double first_day, double last_day,
                   double years, const std::vector<at::Tensor>& keys = {});

  [[nodiscard]] bool is_none() const;
};

void to_json(Json& json, const Drift& drift);
void from_json(const Json& json, Drift& drift);

}  // namespace credence
