#include "credence/training/samplers/mcmc.h"

#include <algorithm>

#include "credence/training/samplers/runner.h"

namespace credence {

void McmcOptions::validate(std::int64_t size) const {
  const auto require = [](bool holds, const char* rule) {
    if (!holds) throw std::invalid_argument(rule);
  };
  require(size >= 1, "a density needs a number or more");
  require(chains >= 1 && chains <= 1000, "chains must be between 1 and 1,000");
  require(warmup >= 0 && warmup <= 100'000'000, "the warm-up must be between 0 and 100 million steps");
  require(draws >= 1 && draws <= 1'000'000'000 / chains / size,
          "draws must be 1 or more, and hold a billion numbers at most");
  require(target_acceptance > 0 && target_acceptance < 1,
          "the target acceptance must lie strictly between 0 and 1");
  require(max_depth >= 1 && max_depth <= 20, "max_depth must be between 1 and 20");
  require(leapfrogs.value_or(1) >= 1, "leapfrogs must be 1 or more");
  require(!dense_mass || size <= 5000, "a dense mass is limited to 5,000 numbers");
  require(start.empty() || std::ssize(start) == size, "the start must have the density's size");
}

Vector samplers::find_start(const LogDensity& density, std::int64_t size, const Vector& start,
                            Random& random) {
  constexpr int kMostTries = 200, kCompared = 8;
  Vector x(size), gradient(size), best;
  double highest = -HUGE_VAL;
  for (int tries = 0, finite = 0; tries < kMostTries && finite < kCompared; ++tries) {
    // A narrow support is likelier to be near the origin.
    const double radius = tries < kMostTries / 2 ? 2 : 0.2;
    for (std::int64_t i = 0; i < size; ++i)
      x[i] = start.empty() || std::isnan(start[i]) ? radius * (2 * random.uniform() - 1) : start[i];
    if (const double value = density(x, gradient); std::isfinite(value + dot(gradient, gradient))) {
      ++finite;
      if (value > highest) best = x;
      highest = std::max(highest, value);
    }
    if (x == start) break;
  }
  if (best.empty()) throw NoStart(x);
  return best;
}

Chain run_chain(const LogDensity& density, std::int64_t size, const McmcOptions& options,
                std::int64_t number) {
  options.validate(size);
  samplers::Runner runner(density, size, options, number);
  runner.settle(options.start);
  Chain chain = runner.finish();
  if (chain.transitions.empty()) throw Interrupted();
  return chain;
}

}  // namespace credence
