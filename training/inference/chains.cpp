#include "credence/training/inference/chains.h"

#include <ATen/Parallel.h>
#include <fmt/format.h>

#include "credence/training/loop/parallel.h"
#include "credence/training/samplers/runner.h"

namespace credence {
namespace inference {
namespace {

/// Calls `body` for this rank's chains. A compiled density may use the threads that they leave, since its
/// result does not depend on their number. LibTorch's would.
void for_each_chain(const Problem& problem, const Ranks& ranks, std::int64_t count,
                    const std::function<void(std::int64_t)>& body) {
  const bool is_compiled = problem.path() == "tape";
  if (is_compiled && ranks.size() == 1 && count >= at::get_num_threads()) return on_own_threads(count, body);
  in_parallel(ranks, count, at::get_num_threads(), body, /*alone=*/!is_compiled);
}

/// The chains of one run of NUTS or HMC, which rescue each other halfway through the warm-up.
class Team {
 public:
  Team(const Problem& problem, const McmcOptions& options)
      : problem_(problem), options_(options), runners_(options.chains) {}

  /// Returns how many chains had to begin again.
  std::int64_t settle() {
    const Ranks& ranks = *options_.ranks;
    std::vector<samplers::Standing> standings(options_.chains);
    std::vector<Vector> positions(options_.chains);
    std::vector<std::exception_ptr> errors(options_.chains);
    for_each_chain(problem_, ranks, options_.chains, [&](std::int64_t number) {
      samplers::Runner& own = runners_[number].emplace(problem_.density(), problem_.size(), options_, number);
      try {
        standings[number] = own.settle(options_.start);
        positions[number] = own.position();
      } catch (const std::invalid_argument&) {
        errors[number] = std::current_exception();
      }
    });
    if (ranks.any(std::ranges::any_of(runners_, [](const auto& own) { return own && own->was_stopped(); })))
      throw Interrupted();
    for (std::int64_t i = 0; i < options_.chains; ++i)
      ranks.share(ranks.owner_of(i), standings[i], positions[i]);
    if (std::ranges::all_of(positions, &Vector::empty)) fail(errors);
    const std::vector<std::size_t> rescuers = samplers::choose_rescuers(standings, problem_.size());
    for (std::size_t i = 0; i < rescuers.size(); ++i)
      restarts_.push_back(rescuers[i] == i ? Vector{} : positions[rescuers[i]]);
    return options_.chains - std::ranges::count_if(restarts_, &Vector::empty);
  }

  std::vector<Chain> finish() {
    return run_chains(problem_, *options_.ranks, options_.chains, [&](std::int64_t number) {
      std::optional<samplers::Runner> own = std::exchange(runners_[number], std::nullopt);
      if (own && !restarts_[number].empty()) own->settle(restarts_[number]);
      return own ? own->finish() : Chain{};
    });
  }

 private:
  [[noreturn]] void fail(const std::vector<std::exception_ptr>& errors) const {
    const auto first =
        std::ranges::find_if(errors, [](const std::exception_ptr& error) { return error != nullptr; });
    if (first == errors.end()) throw std::invalid_argument("no chain could start");
    try {
      std::rethrow_exception(*first);
    } catch (const samplers::NoStart& error) {
      const std::string node = problem_.impossible_node(error.last);
      if (node.empty()) throw;
      throw samplers::NoStart(
          error.last,
          "node '" + node + "' is not. Look for data outside its support, or a scale that is not positive");
    }
  }

  const Problem& problem_;
  const McmcOptions& options_;
  std::vector<std::optional<samplers::Runner>> runners_;
  std::vector<Vector> restarts_;
};

/// Cuts chains that were stopped to one length: that which keeps the most draws.
void make_even(std::vector<Chain>& chains, std::int64_t size) {
  const auto length_of = [](const Chain& chain) { return chain.transitions.size(); };
  const auto kept_at = [&](const Chain& shortest) {
    const std::size_t length = length_of(shortest);
    return length * std::ranges::count_if(chains, [&](const Chain& own) { return length_of(own) >= length; });
  };
  const std::size_t length = length_of(*std::ranges::max_element(chains, {}, kept_at));
  if (length == 0) throw Interrupted();
  std::erase_if(chains, [&](const Chain& own) { return length_of(own) < length; });
  for (Chain& chain : chains) {
    chain.transitions.resize(length);
    chain.values.resize(length * size);
  }
}

Posterior run_team(const Problem& problem, const McmcOptions& options) {
  Team team(problem, options);
  const std::int64_t restarts = team.settle();
  std::vector<Chain> chains = team.finish();
  make_even(chains, problem.size());
  const std::int64_t kept = std::ssize(chains) * std::ssize(chains[0].transitions);
  Posterior posterior = posterior_of(problem, std::move(chains));
  posterior.diagnostics.restarts = restarts;
  posterior.was_stopped = kept < options.chains * options.draws;
  if (posterior.was_stopped) {
    posterior.diagnostics.warnings.push_back(fmt::format("The run was stopped, and has {} of its {} draws.",
                                                         kept, options.chains * options.draws));
  }
  return posterior;
}

}  // namespace

void require_exact(const Problem& problem) {
  if (problem.is_noisy()) throw std::invalid_argument("only sample_stochastic takes minibatches");
}

std::vector<Chain> run_chains(const Problem& problem, const Ranks& ranks, std::int64_t count,
                              const std::function<Chain(std::int64_t)>& run) {
  if (count < 1 || count > 1000) throw std::invalid_argument("chains must be between 1 and 1,000");
  std::vector<Chain> chains(count);
  for_each_chain(problem, ranks, count, [&](std::int64_t number) { chains[number] = run(number); });
  for (std::int64_t number = 0; Chain& chain : chains)
    ranks.share(ranks.owner_of(number++), chain.values, chain.transitions, chain.gradients);
  return chains;
}

Posterior posterior_of(const Problem& problem, std::vector<Chain> chains, bool independent) {
  Posterior posterior{problem.named(std::move(chains)), {}};
  posterior.diagnostics = diagnose(posterior.draws, independent, problem.labels());
  return posterior;
}

}  // namespace inference

Posterior sample_posterior(const Problem& problem, const McmcOptions& options) {
  inference::require_exact(problem);
  options.validate(problem.size());
  // Once one chain is told to stop, all do.
  std::atomic<bool> stopped = false;
  McmcOptions shared = options;
  if (options.on_step) {
    shared.on_step = [&](std::int64_t chain, std::int64_t step) {
      if (!stopped && !options.on_step(chain, step)) stopped = true;
      return !stopped;
    };
  }
  Posterior first = inference::run_team(problem, shared);
  // A funnel shows in divergences, or in a scale that moves slowly.
  const auto worth = [](const Posterior& run) {
    return run.diagnostics.least_ess / static_cast<double>(10 + run.diagnostics.divergences);
  };
  const bool is_poor = first.diagnostics.divergences > 0 ||
                       10 * first.diagnostics.least_ess < static_cast<double>(options.chains * options.draws);
  if (!is_poor || !options.recenters || first.was_stopped || options.draws < 100) return first;
  const std::optional<Problem> other = problem.recentered(first);
  if (!other) return first;
  // The user's start was in the old coordinates, and may be the only kind that works.
  if (!options.start.empty()) {
    Observations last;
    for (const LatentSpace space(problem); const std::string& name : space.names())
      last[name] = first[name][-1];
    shared.start = other->start_at(last);
  }
  try {
    Posterior second = inference::run_team(*other, shared);
    second.diagnostics.recentered = true;
    return std::move(!second.was_stopped && worth(second) > worth(first) ? second : first);
  } catch (const Interrupted&) {
    return first;
  }
}

}  // namespace credence
