#include "credence/training/pipeline/families/sampling.h"

#include <mutex>

#include "credence/training/pipeline/draws_file.h"

namespace credence {
namespace {

/// Up to 100 draws of four chains, for the three numbers with the fewest effective draws.
std::vector<Trace> worst_traces(const Draws& draws, const std::vector<Marginal>& marginals) {
  std::vector<std::int64_t> order = all_rows(std::ssize(marginals));
  std::ranges::stable_sort(order, {}, [&](std::int64_t j) { return std::fmax(marginals[j].ess_bulk, 0); });
  order.resize(std::min<std::size_t>(order.size(), 3));
  const std::int64_t length = draws.length(), width = draws.width();
  std::vector<Trace> traces;
  for (const std::int64_t j : order) {
    Trace& trace = traces.emplace_back(marginals[j].name);
    trace.chains.resize(std::min<std::size_t>(draws.chains.size(), 4));
    for (std::int64_t i = 0; i < length; i += 1 + (length - 1) / 100) {
      trace.draws.push_back(static_cast<double>(i + 1));
      for (std::size_t c = 0; c < trace.chains.size(); ++c)
        trace.chains[c].push_back(draws.chains[c].values[i * width + j]);
    }
  }
  return traces;
}

}  // namespace

TrainSummary sample_in(const TrainingRun& run, McmcOptions options,
                       const std::function<const Posterior&(const McmcOptions&)>& sample) {
  const auto start = std::chrono::steady_clock::now();
  const Callbacks& callbacks = run.callbacks;
  options.seed = run.options.seed;
  options.ranks = run.options.ranks;
  const auto total = static_cast<double>(options.chains * (options.warmup + options.draws));
  std::atomic<std::int64_t> steps = 0;
  std::mutex turn;
  options.on_step = [&](std::int64_t /*chain*/, std::int64_t /*step*/) {
    if (const std::int64_t done = ++steps; callbacks.on_progress && done % 50 == 0) {
      const std::scoped_lock lock(turn);
      callbacks.on_progress({}, std::min(1.0, static_cast<double>(done) / total));
    }
    return callbacks.interrupt == nullptr || !*callbacks.interrupt;
  };
  TrainSummary summary;
  try {
    const Posterior& sampled = sample(options);
    summary.outcome = sampled.was_stopped ? Outcome::interrupted : Outcome::converged;
    if (!run.asked.draws.empty() && options.ranks->rank() == 0) write_draws(run.asked.draws, sampled.draws);
  } catch (const Interrupted&) {
    summary.outcome = Outcome::interrupted;
  }
  summary.path = "NUTS";
  summary.steps = steps;
  summary.seconds = seconds_since(start);
  return summary;
}

PosteriorChecks checks_of(const Draws& draws, const Diagnostics& found) {
  return {std::fmin(std::fmax(found.worst_r_hat, 0), 99),
          std::fmax(found.least_ess, 0),
          found.divergences,
          worst_traces(draws, found.marginals),
          NAN,
          found.warnings};
}

}  // namespace credence
