#pragma once
// A model's description and scores, in words for a terminal.

#include "credence/training/pipeline/scores.h"

namespace credence::apps {

/// Says how each column is read, and what was found in the targets.
std::string describe_columns(const Description& model);
/// Says what the model is and how it was trained.
std::string describe_model(const Description& model);
/// Lists what training found doubtful in the data or the fit.
std::vector<std::string> warnings_of(const Description& model);
std::string describe_warnings(const Description& model);
/// Names what a regression's coefficients add up to, as in "Logit of y = 1".
std::string predictor_name(const Description& model);
/// Whether a coefficient is a term of that, and not a standard deviation, a correlation or a shape.
bool is_effect(const Description& model, const Coefficient& own);
/// Gives a table of the coefficients, which is empty if the model has none.
std::string describe_coefficients(const Description& model);
/// Names a coefficient, with the level that it is compared with if it is a category's.
std::string coefficient_name(const Coefficient& coefficient);
/// Gives the lines of `evaluate --json` as plain text.
std::string describe_scores(const Json& scores);

}  // namespace credence::apps
