#pragma once

#include <nlohmann/json.hpp>

#include "credence/models/bayesian_net/latent_space.h"

namespace credence::apps {

/// Returns the model of a benchmark's posterior, with its data. Throws `std::invalid_argument` if there is
/// none of that name.
Conditioned posterior_named(const std::string& name, const nlohmann::json& data);

/// Returns a regression on one number with an intercept for each of 200 groups, and that many made-up rows.
Conditioned varying_intercepts(std::int64_t rows);

}  // namespace credence::apps
