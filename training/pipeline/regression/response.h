#pragma once
// The likelihoods of a regression, which its users call families, and the layout of its coefficients.

#include "credence/training/pipeline/regression/design.h"

namespace credence {

enum class Response : std::uint8_t {
  automatic,
  normal,
  student_t,
  lognormal,
  gamma,
  poisson,
  negative_binomial,
  binomial,
  bernoulli,
  ordinal
};
constexpr auto option_names(Response /*kind*/) {
  return std::array{"auto",      "normal",  "student-t",         "lognormal",
                    "gamma",     "poisson", "negative-binomial", "binomial",
                    "bernoulli", "ordinal"};
}

/// Whether its linear predictor is a location, of the target or of its log, with a scale `sigma`.
constexpr bool has_sigma(Response family) { return family <= Response::lognormal; }
constexpr bool has_shape(Response family) {
  return family == Response::gamma || family == Response::negative_binomial;
}
constexpr bool has_log_link(Response family) {
  return family >= Response::lognormal && family <= Response::negative_binomial;
}
constexpr bool is_of_counts(Response family) {
  return family >= Response::poisson && family <= Response::binomial;
}
constexpr bool is_of_classes(Response family) { return family >= Response::bernoulli; }

/// Chooses the family that suits a target's values in those rows.
Response choose_response(const Column& target, RowNumbers rows, const RowRoles& roles);

/// Where each part stands within one draw of a regression. All are in the data's own units.
struct CoefficientLayout {
  CoefficientLayout(const Design& design, Response family, const std::optional<Labels>& labels);

  /// The coefficients that are reported come first, with the fixed ones at the front.
  std::vector<Design::Column> reported;
  /// These are positions, or -1 for what the model lacks. `spread` is sigma or the shape.
  std::int64_t intercept = -1, cutpoints = -1, spread = -1, degrees = -1;
  /// For each varying term: its standard deviations, followed by any correlations, row by row.
  std::vector<std::int64_t> deviations;
  /// After them come each varying term's effects [groups, columns], and each smooth term's weights.
  std::vector<std::int64_t> effects, weights;
  std::int64_t width = 0;
};

}  // namespace credence
