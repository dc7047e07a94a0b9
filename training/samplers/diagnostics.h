#pragma once
// Checks of whether draws from a posterior can be trusted.

#include <optional>

#include "credence/training/samplers/draws.h"
#include "credence/training/samplers/importance.h"

namespace credence {

/// The summary of one number's draws. R-hat and the effective sample sizes follow Vehtari et al. (2021), and
/// are NaN for a constant or for chains of under 4 draws.
struct Marginal {
  std::string name;
  double mean, std;
  /// This is the rank-normalized split R-hat: the larger of that of the values and that of their distances
  /// from the median. It nears 1 as the chains agree.
  double r_hat;
  /// This many independent draws would tell as much about the centre of the distribution.
  double ess_bulk;
  /// This many would tell as much about the 5% or the 95% quantile, whichever is the fewer.
  double ess_tail;
};

/// The summaries of all the numbers in some draws, and what is wrong with them.
struct Diagnostics {
  std::vector<Marginal> marginals;
  /// This is the largest R-hat of any marginal.
  double worst_r_hat = NAN;
  /// This is the smallest effective sample size of any marginal, bulk or tail.
  double least_ess = NAN;
  /// This counts the divergent transitions after the warm-up.
  std::int64_t divergences = 0;
  /// This is the least E-BFMI of any chain. Well under 1, the momenta explore the energy slowly.
  double least_bfmi = NAN;
  /// This counts the chains that failed or were stuck in the warm-up, and so began again where another stood.
  std::int64_t restarts = 0;
  /// This is true if the draws are from a second run, in which a hierarchy was nearer to its non-centred
  /// form.
  bool recentered = false;
  /// Only a variational fit has a Pareto k.
  std::optional<double> pareto_k{};
  /// Each warning says in plain words what is wrong, and what to try.
  std::vector<std::string> warnings{};

  /// Sets `pareto_k` from log p - log q at a variational fit's draws, and adds a warning if it is over 0.7.
  void add_pareto_k(Vector log_ratios);

  /// Returns a table of the first 60 marginals, followed by the warnings.
  [[nodiscard]] std::string text() const;
};

/// Summarizes and checks the draws. `independent` draws, such as a variational posterior's, get no warnings
/// about their mixing. If `names` are given, they replace the draws' own.
Diagnostics diagnose(const Draws& draws, bool independent = false, std::vector<std::string> names = {});

}  // namespace credence
