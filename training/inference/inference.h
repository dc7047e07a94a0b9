#pragma once
// A posterior in one call, by any method, for a `BayesianNet` model or for a log density of your own.

#include "credence/models/bayesian_net/auto_posterior.h"
#include "credence/training/inference/density.h"
#include "credence/training/samplers/diagnostics.h"
#include "credence/training/samplers/mcmc.h"
#include "credence/training/samplers/stochastic.h"

namespace credence {

/// What is to be inferred. Chains run on several threads at once, so a model must not change what it refers
/// to.
class Problem {
 public:
  /// Its latents must be continuous.
  Problem(const Model& model, const Observations& observed);
  /// Its draws are the one variable "x".
  Problem(LogDensity density, std::int64_t size);
  /// Reports a function of them instead, from [draws, size] to [draws, labels], as the variable `name`. It is
  /// called for one chain after another.
  Problem& report(std::string name, std::vector<std::string> labels,
                  std::function<Tensor(const Tensor&)> function);
  /// Another minibatch at each call, with its `scale` set, for the stochastic samplers.
  explicit Problem(const std::function<Conditioned(Rng&)>& minibatch);

  [[nodiscard]] std::int64_t size() const { return size_; }
  /// Of the free numbers. Minibatches follow the seed.
  [[nodiscard]] LogDensity density(std::uint64_t seed = 0) const { return density_(seed); }
  [[nodiscard]] bool is_noisy() const { return noisy_; }
  /// How the gradient is found, as `Compiled` says it.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// From chains of the free numbers to those of the model's variables.
  [[nodiscard]] Draws named(std::vector<Chain> chains) const;
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }

 private:
  std::int64_t size_ = 0;
  std::function<LogDensity(std::uint64_t)> density_;
  std::function<std::vector<std::pair<std::string, Tensor>>(const Tensor&)> values_;
  std::string name_ = "x";
  std::vector<std::string> labels_;
  std::function<Tensor(const Tensor&)> reported_;
  std::string path_ = "given";
  bool noisy_ = false;
};

struct Posterior {
  Draws draws;
  Diagnostics diagnostics;  ///< Look at its `warnings`, or print its `text()`.
  double elbo = NAN;        ///< Of a variational fit.

  /// A variable's draws from all the chains, as float64 [draws, shape...] on the CPU.
  [[nodiscard]] Tensor operator[](std::string_view name) const;
};

/// By NUTS, or by HMC if `leapfrogs` is set. The result depends on the seed, and not on the number of
/// threads.
Posterior sample_posterior(const Problem& problem, const McmcOptions& options = {});

Posterior sample_stochastic(const Problem& problem, const StochasticOptions& options = {});

struct VariationalOptions {
  PosteriorFamily family = PosteriorFamily::full_covariance;
  std::int64_t steps = 2000;
  std::int64_t samples = 16;              ///< In a step.
  std::optional<double> learning_rate{};  ///< By default 0.02, or 0.005 for a flow, which more can derail.
  std::int64_t draws = 4000;              ///< From the fitted posterior, for the result and its Pareto k.
  std::uint64_t seed = 0;
};

/// Maximizes the ELBO of an `AutoPosterior`. A short run of NUTS first finds the latents' places and scales.
Posterior fit_variational(const Problem& problem, const VariationalOptions& options = {});

struct SteinOptions {
  std::int64_t particles = 100;
  std::int64_t steps = 1000;
  double learning_rate = 0.1;
  std::uint64_t seed = 0;
};

/// Stein variational gradient descent (Liu and Wang, 2016). Its particles are the draws. With many more
/// latents than particles they crowd together, and it warns of that.
Posterior fit_stein(const Problem& problem, const SteinOptions& options = {});

struct AnnealingOptions {
  std::int64_t walks = 64;
  std::int64_t temperatures = 500;
  std::uint64_t seed = 0;
};

struct EvidenceEstimate {
  double log_evidence;  ///< A lower bound on average, and exact in the limit of either option.
  double standard_error;
  double effective_walks;  ///< If this is under a fifth of the walks, take more temperatures.
};

/// log p(observed), or the log of a density's integral, by annealed importance sampling (Neal, 2001).
EvidenceEstimate log_evidence(const Problem& problem, const AnnealingOptions& options = {});

}  // namespace credence
