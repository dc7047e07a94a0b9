#pragma once
// A model's description and scores, in words for a terminal.

#include "credence/datasets/encoding/columns.h"

namespace credence::apps {

/// How each column is read, and what was found in the targets.
std::string describe_columns(const Json& info);
/// The model and how it was trained.
std::string describe_model(const Json& info);
/// What training found doubtful in the data or the fit.
std::vector<std::string> warnings_of(const Json& info);
std::string describe_warnings(const Json& info);
/// Empty if the model has none.
std::string describe_coefficients(const Json& info);
/// With the level that it is compared with, if it is a category's.
std::string coefficient_name(const Json& coefficient);
std::string describe_scores(const Json& scores);

}  // namespace credence::apps
