#pragma once

#include "credence/training/pipeline/families/sampling.h"
#include "credence/training/pipeline/regression/response.h"

namespace credence {

/// The model's own options.
struct RegressionChoices {
  std::string formula{};
  Response family = Response::automatic;
  std::string order{};
  McmcOptions nuts{.target_acceptance = 0.9};

  void visit(auto&& option) {
    option("formula", formula, "The model, as in \"y ~ x + (x | group)\"");
    option("family", family,
           "normal, student-t, lognormal, gamma, poisson, negative-binomial, binomial, bernoulli or ordinal; "
           "auto "
           "chooses from the target");
    option("order", order,
           "For an ordinal target of words: its classes from the lowest, as in low,medium,high");
    visit_sampler(nuts, option);
  }
};

/// Builds the task of a regression's description. Its `fit` samples the posterior.
std::shared_ptr<Task> make_regression_task(const Description& description, const Rng& rng);

/// Returns the formula of a description.
Formula formula_of(const Description& description);

}  // namespace credence
