#pragma once

#include "credence/models/density_model.h"

namespace credence {

/// The mixture of answers of any kind, whose weights add up to 1. Its modes are its members' own, joined
/// where they lie within half a standard deviation.
std::unique_ptr<Predictive> pool(std::vector<std::unique_ptr<Predictive>> answers,
                                 std::vector<double> weights);

/// For each vector along the last axis, that of one of the `draws`, chosen by `weights`.
Tensor choose_among(const std::vector<Tensor>& draws, const std::vector<double>& weights, Rng& rng);

}  // namespace credence
