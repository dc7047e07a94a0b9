#include <fstream>

#include <fmt/format.h>
#include <sys/resource.h>

#include "credence/apps/bench/commands.h"
#include "credence/apps/bench/posterior_models.h"
#include "credence/apps/runtime_options.h"
#include "credence/training/inference/inference.h"
#include "credence/training/pipeline/draws_file.h"

namespace credence::apps {
namespace {

/// A number names the regression of so many rows.
Conditioned model_in(const std::filesystem::path& folder) {
  const std::string name = folder.filename();
  if (!name.empty() && name.size() < 10 &&
      std::ranges::all_of(name, [](char c) { return c >= '0' && c <= '9'; }))
    return varying_intercepts(std::stoll(name));
  std::ifstream file(folder / "data.json");
  if (!file) throw std::invalid_argument("cannot read " + (folder / "data.json").string());
  return posterior_named(name, nlohmann::json::parse(file));
}

double peak_megabytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
}

/// The time covers all that a user waits for: compiling, warm-up, draws, naming and diagnostics.
Json run_benchmark(const std::filesystem::path& folder, const CommandLine& line) {
  const Conditioned model = model_in(folder);
  const double start = seconds_now();
  const Problem problem(model.model, model.observed);
  const double compiled = seconds_now();
  const Posterior posterior = sample_posterior(problem, {.seed = seed_of(line)});
  const double seconds = seconds_now() - start;
  if (line.has("draws-out")) write_draws(folder / line.required("draws-out"), posterior.draws);
  std::int64_t gradients = 0;
  for (const Chain& chain : posterior.draws.chains) gradients += chain.gradients;
  double least_ess = NAN;
  for (const Marginal& marginal : posterior.diagnostics.marginals)
    least_ess = std::fmin(least_ess, marginal.ess_bulk);
  return {{"seconds", seconds},
          {"seconds_to_compile", compiled - start},
          {"least_ess_bulk", least_ess},
          {"gradients", gradients},
          {"r_hat", posterior.diagnostics.worst_r_hat},
          {"divergences", posterior.diagnostics.divergences},
          {"restarts", posterior.diagnostics.restarts},
          {"peak_megabytes", peak_megabytes()},
          {"path", problem.path()}};
}

}  // namespace

void bench_posteriors(const CommandLine& line) {
  const std::filesystem::path root = line.text("data").value_or("");
  for (const std::string& name : std::span(line.arguments()).subspan(1)) {
    Json result{{"posterior", name}};
    result.update(run_benchmark(root / name, line));
    fmt::print("{}\n", result.dump());
    std::fflush(stdout);
  }
}

}  // namespace credence::apps
