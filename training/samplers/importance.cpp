#include "credence/training/samplers/importance.h"

#include <stdexcept>

#include <fmt/format.h>

namespace credence {
namespace {

void require_draws(std::size_t draws) {
  if (draws < 100) throw std::invalid_argument("Pareto k needs 100 draws or more");
}

/// A generalized Pareto distribution, fitted to the excesses of the largest ratios over the next one by the
/// estimator of Zhang and Stephens (2009). The largest ratio is its unit.
struct ParetoTail {
  /// Takes the log ratios, of which it sorts the `count` largest to the end.
  explicit ParetoTail(Vector& log_ratios) {
    std::ranges::replace_if(log_ratios, [](double x) { return std::isnan(x); }, -HUGE_VAL);
    const auto all = static_cast<double>(log_ratios.size());
    count = std::ceil(std::min(all / 5, 3 * std::sqrt(all)));
    const auto first = log_ratios.end() - static_cast<std::ptrdiff_t>(count);
    std::ranges::nth_element(log_ratios, first - 1);
    std::sort(first, log_ratios.end());
    threshold = std::exp(first[-1] - log_ratios.back());
    Vector excess(first, log_ratios.end());
    for (double& x : excess) x = std::exp(x - log_ratios.back()) - threshold;
    const double quartile = excess[std::lround(count / 4) - 1];
    // If the largest ratios are equal but for rounding, there is no tail.
    if (excess.back() < 1e-4) return;
    k = INFINITY;
    if (!(quartile > 0)) return;

    const auto shape_at = [&](double theta) {
      double sum = 0;
      for (const double x : excess) sum += std::log1p(-theta * x);
      return sum / count;
    };
    // theta = -k / scale is averaged over a grid, weighted by its profile likelihood. It then determines k.
    const int points = 30 + static_cast<int>(std::sqrt(count));
    double theta = 0;
    double log_total = -HUGE_VAL;
    for (int j = 0; j < points; ++j) {
      const double own = 1 / excess.back() + (1 - std::sqrt(points / (j + 0.5))) / (3 * quartile);
      const double shape = shape_at(own), log_likelihood = count * (std::log(-own / shape) - shape - 1);
      log_total = samplers::log_add(log_total, log_likelihood);
      theta = std::lerp(theta, own, std::exp(log_likelihood - log_total));
    }
    scale = -shape_at(theta) / theta;
    // A weak prior, worth 10 draws, shrinks the estimate towards 0.5.
    k = (count * shape_at(theta) + 5) / (count + 10);
  }

  /// Returns the ratio that is expected at that rank within the tail, counted from 0.
  [[nodiscard]] double smoothed(double rank) const {
    return std::min(1.0, threshold + scale * std::expm1(-k * std::log1p(-(rank + 0.5) / count)) / k);
  }

  double count, threshold, k = 0, scale = 0;
};

}  // namespace

double pareto_k(Vector log_ratios) {
  require_draws(log_ratios.size());
  return ParetoTail(log_ratios).k;
}

Loo psis_loo(std::span<const double> log_likelihoods, std::size_t draws) {
  require_draws(draws);
  const std::size_t count = log_likelihoods.size() / draws;
  Loo found{.pointwise = Vector(count), .pareto_k = Vector(count)};
  Vector within(count);
#pragma omp parallel for schedule(dynamic, 8)
  for (std::size_t j = 0; j < count; ++j) {
    // Leaving an observation out divides the posterior by its likelihood.
    Vector log_ratios(draws);
    for (std::size_t i = 0; i < draws; ++i) log_ratios[i] = -log_likelihoods[i * count + j];
    const ParetoTail tail(log_ratios);
    const double top = log_ratios.back(), bottom = std::ranges::min(log_ratios);
    double weights = 0, weighted = 0, likelihoods = 0;
    for (std::size_t i = 0; i < draws; ++i) {
      const double rank = static_cast<double>(i) - (static_cast<double>(draws) - tail.count);
      const double raw = std::exp(log_ratios[i] - top),
                   weight = rank >= 0 && tail.scale > 0 ? tail.smoothed(rank) : raw;
      weights += weight;
      weighted += weight == raw ? 1 : weight / raw;
      likelihoods += std::exp(bottom - log_ratios[i]);
    }
    found.pareto_k[j] = tail.k;
    found.pointwise[j] = std::log(weighted / weights) - top;
    within[j] = std::log(likelihoods / static_cast<double>(draws)) - bottom;
  }
  found.elpd = std::reduce(found.pointwise.begin(), found.pointwise.end());
  found.standard_error = std::sqrt(static_cast<double>(count) * samplers::variance_of(found.pointwise));
  found.parameters = std::reduce(within.begin(), within.end()) - found.elpd;
  if (const auto poor = std::ranges::count_if(found.pareto_k, [](double k) { return k > 0.7; }); poor > 0) {
    found.warnings.push_back(fmt::format(
        "{} of {} observations have a Pareto k over 0.7. The posterior rests too much on each of them for it "
        "to "
        "be left out this way, so the estimate may be too high. Fit again without them to score them.",
        poor, count));
  }
  return found;
}

}  // namespace credence
