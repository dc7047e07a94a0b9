#pragma once

#include "credence/training/pipeline/answers/observed.h"

namespace credence {

/// A model's answer for some inputs, in that dtype.
using Answerer = std::function<std::shared_ptr<const Predictive>(const Tensor& x, at::ScalarType dtype)>;

/// Training rows to match moments on.
struct MomentRows {
  Tensor x, y;   ///< The inputs and the observed targets of some,
  Tensor all_y;  ///< and the targets of many more, or of all.
  std::int64_t at_once;
};

/// The targets, with the `MomentCorrection` under which the answers' means average to each target's mean over
/// the training rows, and their variances to no more than its variance.
///
/// Likelihood is fitted on the warped scale, where a tail that hardly counts can hold most of the mean. So
/// only a target with a warp or a cap is corrected, and only if it is clearly off. Its answers are reshaped
/// until together they have the data's quantiles, unless that costs likelihood. What remains is put right in
/// the reported moments.
std::vector<Target> match_moments(std::vector<Target> targets, const MomentRows& rows,
                                  const Answerer& answer);

}  // namespace credence
