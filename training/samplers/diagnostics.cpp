#include "credence/training/samplers/diagnostics.h"

#include <algorithm>
#include <stdexcept>

#include <fmt/format.h>

namespace credence {
namespace {

using samplers::mean_of;
using samplers::variance_of;

/// Each value with its position, in ascending order.
using Ranked = std::vector<std::pair<double, std::size_t>>;

CREDENCE_VECTORIZED double lagged_products(const Vector& values, std::size_t length, std::size_t lag) {
  double sum = 0;
  for (std::size_t first = 0; first < values.size(); first += length)
    sum += samplers::dot({&values[first], length - lag}, {&values[first + lag], length - lag});
  return sum;
}

/// Returns the point past which the standard normal has that probability, by Newton's method from `z`. The
/// log of the probability is concave, so it converges from any start.
double upper_quantile(double tail, double z) {
  double change = 1;
  while (std::abs(change) > 1e-5) {
    const double mass = 0.5 * std::erfc(z / M_SQRT2);
    change = std::log(mass / tail) * mass * std::sqrt(2 * M_PI) * std::exp(0.5 * z * z);
    z += change;
  }
  return z;
}

/// Computes the diagnostics of split chains. Its methods take one number's draws, with the two halves of each
/// chain laid end to end.
class SplitChains {
 public:
  SplitChains(std::size_t chains, std::size_t length)
      : count_(2 * chains), length_(length / 2), scores_(2 * count_ * length_) {
    const auto total = static_cast<double>(count_ * length_);
    double z = 3;
    for (std::size_t i = 0; i < scores_.size() / 2; ++i) {
      z = upper_quantile((0.5 * static_cast<double>(i) + 0.625) / (total + 0.25), z);
      scores_[i] = -z;
      scores_[scores_.size() - 2 - i] = z;
    }
  }

  /// Returns the normal scores of the values' ranks. Ties share their mean rank.
  [[nodiscard]] Vector normalized(const Ranked& sorted) const {
    Vector scores(sorted.size());
    for (std::size_t first = 0, end = 0; first < sorted.size(); first = end) {
      while (end < sorted.size() && sorted[end].first == sorted[first].first) ++end;
      for (std::size_t i = first; i < end; ++i) scores[sorted[i].second] = scores_[first + end - 1];
    }
    return scores;
  }

  [[nodiscard]] double r_hat(const Vector& values) const {
    const auto [within, total] = variances(values);
    return std::sqrt(total / within);
  }

  /// Returns the effective sample size: the number of draws over their integrated autocorrelation time. The
  /// autocorrelations are summed in pairs, which are kept decreasing, until a pair is not positive (Geyer's
  /// initial monotone sequence).
  [[nodiscard]] double ess(Vector values) const {
    const auto [within, total] = variances(values);
    if (!(total > 0)) return NAN;
    for (std::size_t half = 0; half < count_; ++half) {
      const auto own = std::span(values).subspan(half * length_, length_);
      for (const double mean = mean_of(own); double& value : own) value -= mean;
    }
    const auto size = static_cast<double>(values.size());
    const auto correlation = [&](std::size_t lag) {
      return lag == 0 ? 1 : 1 - (within - lagged_products(values, length_, lag) / size) / total;
    };
    double autocorrelation_time = -1;
    double last_pair = INFINITY;
    for (std::size_t lag = 0; lag + 1 < length_; lag += 2) {
      const double even = correlation(lag);
      const double pair = even + correlation(lag + 1);
      if (pair <= 0 || lag + 4 >= length_) {
        autocorrelation_time += std::max(even, 0.0);
        break;
      }
      autocorrelation_time += 2 * (last_pair = std::min(pair, last_pair));
    }
    // The floor limits the estimate for anticorrelated draws, where it is noisy.
    return size / std::max(autocorrelation_time, 1 / std::log10(size));
  }

 private:
  /// Returns the mean variance within a half, and the estimate of the total variance, which adds that between
  /// the halves.
  [[nodiscard]] std::pair<double, double> variances(std::span<const double> values) const {
    Vector means(count_), variances(count_);
    for (std::size_t half = 0; half < count_; ++half) {
      means[half] = mean_of(values.subspan(half * length_, length_));
      variances[half] = variance_of(values.subspan(half * length_, length_));
    }
    const double within = mean_of(variances);
    return {within, within * (1 - 1 / static_cast<double>(length_)) + variance_of(means)};
  }

  std::size_t count_, length_;
  // These are the normal scores of the ranks from 1, in steps of a half to allow for ties.
  Vector scores_;
};

/// Fills in a marginal's R-hat and effective sample sizes from its split draws.
void add_mixing(Marginal& marginal, const SplitChains& chains, const Vector& split) {
  Ranked sorted(split.size());
  for (std::size_t i = 0; i < split.size(); ++i) sorted[i] = {split[i], i};
  std::ranges::sort(sorted, {}, &Ranked::value_type::first);
  const auto quantile = [&](double level) {
    const double place = level * static_cast<double>(sorted.size() - 1);
    const auto below = static_cast<std::size_t>(place);
    return std::lerp(sorted[below].first, sorted[below + 1].first, place - static_cast<double>(below));
  };
  const auto ess_below = [&](double bound) {
    Vector below(split.size());
    std::ranges::transform(split, below.begin(), [=](double x) { return x <= bound ? 1.0 : 0.0; });
    return chains.ess(std::move(below));
  };
  const Vector scores = chains.normalized(sorted);
  // The distances from the median fall and then rise, so one merge sorts them.
  Ranked distances = sorted;
  for (const double median = quantile(0.5); auto& [value, position] : distances)
    value = std::abs(value - median);
  const auto middle = distances.begin() + std::ssize(distances) / 2;
  std::reverse(distances.begin(), middle);
  std::ranges::inplace_merge(distances, middle, {}, &Ranked::value_type::first);
  const Vector folded = chains.normalized(distances);
  marginal.r_hat = std::fmax(chains.r_hat(scores), chains.r_hat(folded));
  marginal.ess_bulk = chains.ess(scores);
  marginal.ess_tail = std::fmin(ess_below(quantile(0.05)), ess_below(quantile(0.95)));
}

/// Returns the energy Bayesian fraction of missing information (Betancourt, 2016): the mean squared change of
/// the energy over its variance.
double bfmi_of(const std::vector<Transition>& transitions) {
  if (transitions.size() < 20) return NAN;
  Vector energies(transitions.size());
  std::ranges::transform(transitions, energies.begin(), &Transition::energy);
  double changes = 0;
  for (std::size_t i = 1; i < energies.size(); ++i) changes += std::pow(energies[i] - energies[i - 1], 2);
  return changes / static_cast<double>(energies.size() - 1) / variance_of(energies);
}

void warn_of_mixing(Diagnostics& found, const Draws& draws) {
  const auto name_of = [&](const auto& is_worst) {
    return std::ranges::find_if(found.marginals, is_worst)->name;
  };
  std::int64_t cut_short = 0;
  for (const Chain& chain : draws.chains) {
    found.divergences += std::ranges::count(chain.transitions, true, &Transition::divergent);
    cut_short += std::ranges::count(chain.transitions, true, &Transition::cut_short);
    found.least_bfmi = std::fmin(found.least_bfmi, bfmi_of(chain.transitions));
  }
  const std::int64_t all = draws.length() * std::ssize(draws.chains);
  std::vector<std::string>& warnings = found.warnings;
  if (found.divergences > 0) {
    warnings.push_back(
        fmt::format("{} of {} steps diverged, so the draws may miss a narrow part of the posterior. Raise "
                    "the target acceptance, or reparameterize the model.",
                    found.divergences, all));
  }
  if (100 * cut_short > all) {
    warnings.push_back(
        fmt::format("{} of {} steps were cut short by the depth limit, which costs time but not accuracy. "
                    "Raise max_depth, or reparameterize the model.",
                    cut_short, all));
  }
  if (found.least_bfmi < 0.3) {
    warnings.push_back(fmt::format(
        "The energy changes too slowly: E-BFMI is {:.2f}, and should be over 0.3. The draws may miss the "
        "tails. Reparameterize the model, as by drawing standard effects and scaling them.",
        found.least_bfmi));
  }
  if (std::isnan(found.worst_r_hat)) {
    warnings.emplace_back("The chains are too short to be checked, or did not move. Do not use these draws.");
  } else if (found.worst_r_hat > 1.01) {
    warnings.push_back(fmt::format(
        "The chains disagree: R-hat is {:.3f} for {}, and should be under 1.01. Run them longer, or look for "
        "several modes.",
        found.worst_r_hat, name_of([&](const Marginal& own) { return own.r_hat == found.worst_r_hat; })));
  }
  if (found.least_ess < 400) {
    warnings.push_back(
        fmt::format("The draws of {} are worth only {:.0f} independent ones, and 400 are needed. Take more.",
                    name_of([&](const Marginal& own) {
                      return std::fmin(own.ess_bulk, own.ess_tail) == found.least_ess;
                    }),
                    found.least_ess));
  }
}

}  // namespace

Diagnostics diagnose(const Draws& draws, bool independent, std::vector<std::string> names) {
  if (names.empty()) names = draws.names();
  const std::size_t length = draws.length();
  const std::size_t width = draws.width();
  const SplitChains chains(draws.chains.size(), length);
  Diagnostics found;
  found.marginals.resize(names.size());
#pragma omp parallel for schedule(dynamic, 8) if (names.size() > 16)
  for (std::size_t j = 0; j < names.size(); ++j) {
    Vector all, split;
    for (const Chain& chain : draws.chains) {
      for (std::size_t i = 0; i < length; ++i) {
        all.push_back(chain.values[i * width + j]);
        // A chain of odd length loses its middle draw, so that its halves are equally long.
        if (2 * i + 1 != length) split.push_back(all.back());
      }
    }
    Marginal& own = found.marginals[j] = {names[j], mean_of(all), std::sqrt(variance_of(all)), NAN, NAN, NAN};
    // The spread of a constant is only rounding.
    if (length >= 4 && own.std > 1e-13 * std::abs(own.mean)) add_mixing(own, chains, split);
  }
  for (const Marginal& own : found.marginals) {
    if (!std::isfinite(own.mean) && length > 0)
      found.warnings.push_back("Some draws of " + own.name + " are not finite.");
    found.worst_r_hat = std::fmax(found.worst_r_hat, own.r_hat);
    found.least_ess = std::fmin(found.least_ess, std::fmin(own.ess_bulk, own.ess_tail));
  }
  if (!independent) warn_of_mixing(found, draws);
  return found;
}

void Diagnostics::add_pareto_k(Vector log_ratios) {
  pareto_k = credence::pareto_k(std::move(log_ratios));
  if (*pareto_k <= 0.7) return;
  warnings.push_back(
      fmt::format("The approximation misses part of the posterior: Pareto k is {:.2f}, and should be under "
                  "0.7. Its spreads may be too small. Check them with NUTS.",
                  *pareto_k));
}

std::string Diagnostics::text() const {
  constexpr std::size_t kMostShown = 60;
  std::string text = fmt::format("{:<24}{:>11}{:>11}{:>8}{:>10}{:>10}\n", "", "mean", "std", "R-hat",
                                 "bulk ESS", "tail ESS");
  for (const Marginal& own : std::span(marginals).first(std::min(marginals.size(), kMostShown))) {
    text += fmt::format("{:<24}{:>11.4g}{:>11.4g}{:>8.3f}{:>10.0f}{:>10.0f}\n", own.name, own.mean, own.std,
                        own.r_hat, own.ess_bulk, own.ess_tail);
  }
  if (marginals.size() > kMostShown) text += fmt::format("and {} more\n", marginals.size() - kMostShown);
  if (pareto_k) text += fmt::format("Pareto k {:.2f}\n", *pareto_k);
  if (recentered)
    text += "A first run was poor, so these draws are from a partly non-centred form of the model.\n";
  if (restarts > 0)
    text += fmt::format("Chains that were stuck, and began again from another: {}\n", restarts);
  for (const std::string& warning : warnings) text += "Warning: " + warning + "\n";
  return text;
}

}  // namespace credence
