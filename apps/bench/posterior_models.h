#pragma once

#include <nlohmann/json.hpp>

#include "credence/models/bayesian_net/latent_space.h"

namespace credence::apps {

/// Returns the model of a benchmark's posterior, with its data. Throws `std::invalid_argument` if there is none
/// of that name.
Conditioned posterior_named(const std::string& name, const nlohmann::json& data);

}  // namespace credence::apps
