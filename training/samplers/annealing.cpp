#include "credence/training/samplers/annealing.h"

#include <utility>

#include "credence/training/samplers/hamiltonian.h"

namespace credence::samplers {

Annealing::Annealing(LogDensity density, DiagonalNormal start, std::int64_t temperatures, std::uint64_t seed)
    : density_(std::move(density)), start_(std::move(start)), steps_(temperatures, 0.3) {
  walk(steps_, /*adapts=*/true, seed);
}

double Annealing::log_weight(std::uint64_t seed) const {
  Vector steps = steps_;
  return walk(steps, /*adapts=*/false, seed);
}

double Annealing::walk(Vector& steps, bool adapts, std::uint64_t seed) const {
  constexpr int kLeapfrogs = 5;
  const std::size_t size = start_.mean.size();
  // The path's log density is (1 - beta) log start + beta log density, for an inverse temperature beta from 0
  // to 1.
  double beta = 0;
  // This is log density - log start at the point that was evaluated last.
  double log_ratio = 0;
  const auto tempered = [&, own = density_](std::span<const double> x, std::span<double> gradient) {
    const double log_density = own(x, gradient);
    double log_start = 0;
    for (std::size_t i = 0; i < size; ++i) {
      const double z = (x[i] - start_.mean[i]) / start_.std[i];
      log_start -= 0.5 * z * z + std::log(std::sqrt(2 * M_PI) * start_.std[i]);
      gradient[i] = beta * gradient[i] - (1 - beta) * z / start_.std[i];
    }
    log_ratio = log_density - log_start;
    return log_start + beta * log_ratio;
  };
  Hamiltonian system(tempered, size);
  Random random(seed);
  Point point(start_.mean);
  system.set_metric({start_.std}, point);
  for (std::size_t i = 0; i < size; ++i) point.x[i] += start_.std[i] * random.normal();

  double log_weight = 0;
  for (std::size_t t = 0; t < steps.size(); ++t) {
    // The schedule is quadratic, so its steps are smallest at first, where the tails change the most.
    const double before =
        std::exchange(beta, std::pow(static_cast<double>(t + 1) / static_cast<double>(steps.size()), 2));
    system.evaluate(point);
    if (!std::isfinite(log_ratio)) return -HUGE_VAL;
    log_weight += (beta - before) * log_ratio;
    const double acceptance = system.hmc(point, steps[t], kLeapfrogs, random).acceptance;
    if (adapts && t + 1 < steps.size()) steps[t + 1] = steps[t] * std::exp(0.2 * (acceptance - 0.75));
  }
  return log_weight;
}

}  // namespace credence::samplers
