#pragma once
// Whether draws can be trusted.

#include <optional>

#include "credence/training/samplers/draws.h"

namespace credence {

/// Of one number. The last three follow Vehtari et al. (2021), and are NaN for a constant or for under 4
/// draws.
struct Marginal {
  std::string name;
  double mean, std;
  double r_hat;  ///< Rank-normalized and split: the worse of that of the values and of their distances from
                 ///< the median.
  double ess_bulk;  ///< The independent draws that would tell as much about the centre,
  double ess_tail;  ///< and about the 5% and 95% quantiles.
};

struct Diagnostics {
  std::vector<Marginal> marginals;
  double worst_r_hat = NAN;
  double least_ess = NAN;  ///< Bulk or tail.
  std::int64_t divergences = 0;
  std::optional<double> pareto_k{};  ///< Of a variational fit.
  /// A plain sentence for each thing that is wrong, with what to try.
  std::vector<std::string> warnings{};

  /// Adds a variational fit's, from log p - log q at its draws.
  void add_pareto_k(Vector log_ratios);

  /// A table of the first marginals, and then the warnings.
  [[nodiscard]] std::string text() const;
};

/// `independent` draws, such as a variational posterior's, get no warnings about their mixing. `names`
/// replace the draws' own.
Diagnostics diagnose(const Draws& draws, bool independent = false, std::vector<std::string> names = {});

/// The shape of the tail of the importance ratios (Vehtari et al., 2024). Below 0.5 q is close to p, and
/// above 0.7 it misses some of p. It needs 100 draws or more.
double pareto_k(Vector log_ratios);

}  // namespace credence
