#pragma once
// A posterior in one call, by any method, for a `BayesianNet` model or for a log density of your own.

#include "credence/models/bayesian_net/auto_posterior.h"
#include "credence/training/inference/density.h"
#include "credence/training/samplers/diagnostics.h"
#include "credence/training/samplers/mcmc.h"
#include "credence/training/samplers/stochastic.h"

namespace credence {

struct Posterior;

/// A target for inference: a log density over a vector of unconstrained numbers, and the variables that are
/// reported from it. Chains run on several threads at once, so a model must not change what it refers to.
class Problem {
 public:
  /// Targets the posterior of a model's latents, which must be continuous, given the observations.
  Problem(const Model& model, const Observations& observed);
  /// Targets a density of `size` numbers. Its draws are reported as the one variable "x".
  Problem(LogDensity density, std::int64_t size);
  /// Does the same for the result of `compile`.
  Problem(const Compiled& compiled, std::int64_t size) : Problem(compiled.density, size) {
    path_ = compiled.path;
  }
  /// Reports a function of the draws in their place, as the variable `name`. The function maps [draws, size]
  /// to [draws, labels], and is called for one chain after another.
  Problem& report(std::string name, std::vector<std::string> labels,
                  std::function<Tensor(const Tensor&)> function);
  /// Reports only one node of the model, whose numbers become those variables.
  Problem& report_only(std::string_view node, std::vector<Variable> as);
  /// Targets a posterior through minibatches, for `sample_stochastic`. Each call of `minibatch` must return
  /// the model with a fresh batch, and with `NodeOptions::scale` set so that the batch stands for all the
  /// rows.
  explicit Problem(const std::function<Conditioned(Rng&)>& minibatch);

  /// Returns the length of the unconstrained vector.
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// Returns the log density of the unconstrained vector. The seed chooses the minibatches, if there are any.
  [[nodiscard]] LogDensity density(std::uint64_t seed = 0) const { return density_(seed); }
  /// Returns whether the density is estimated from minibatches.
  [[nodiscard]] bool is_noisy() const { return noisy_; }
  /// Returns how the gradient is computed: as `Compiled::path` says, or "given" for a plain `LogDensity`.
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Returns a `McmcOptions::start` at which those latents have those values, in the model's own units. The
  /// chains draw the others. Throws `std::invalid_argument`, naming the node, if a value is not inside its
  /// support.
  [[nodiscard]] Vector start_at(const Observations& values) const;
  /// Returns the name of the first node whose log density is not finite at an unconstrained vector, or "".
  [[nodiscard]] std::string impossible_node(const Vector& free) const;
  /// Returns the same problem in the coordinates that `LatentSpace::recentered` finds for a posterior's
  /// draws, or nothing if it finds none.
  [[nodiscard]] std::optional<Problem> recentered(const Posterior& posterior) const;
  /// Gives the model and its observations. Throws `std::invalid_argument` if it was made from a plain
  /// density.
  operator const Conditioned&() const;  // NOLINT(google-explicit-constructor)

  /// Turns chains of the unconstrained vector into draws of the reported variables.
  [[nodiscard]] Draws named(std::vector<Chain> chains) const;
  /// Returns the labels that were given to `report`, if any.
  [[nodiscard]] const std::vector<std::string>& labels() const { return labels_; }

 private:
  Problem(Conditioned problem, LatentSpace space);

  std::int64_t size_ = 0;
  std::function<LogDensity(std::uint64_t)> density_;
  Conditioned conditioned_;
  std::shared_ptr<const LatentSpace> space_;
  std::vector<Variable> variables_;
  VectorFunction values_;
  std::string name_ = "x";
  std::vector<std::string> labels_;
  std::function<Tensor(const Tensor&)> reported_;
  std::string path_ = "given";
  bool noisy_ = false;
};

/// The result of inference: draws from the posterior, and checks of whether they can be trusted.
struct Posterior {
  Draws draws;
  /// Look at its `warnings`, or print its `text()`, before using the draws.
  Diagnostics diagnostics;
  /// This is the ELBO of a variational fit in nats, and NaN for other methods.
  double elbo = NAN;
  /// This is true if `McmcOptions::on_step` stopped the run, so that it has fewer draws than were asked for.
  bool was_stopped = false;

  /// Returns a variable's draws from all the chains, as float64 [draws, shape...] on the CPU. An unknown name
  /// throws `std::invalid_argument`.
  [[nodiscard]] Tensor operator[](std::string_view name) const;
  /// Returns those variables' draws side by side, as [draws, numbers].
  [[nodiscard]] Tensor flattened(const std::vector<std::string>& names) const;
};

/// Draws from the posterior by NUTS, or by HMC if `leapfrogs` is set. The result depends on the seed, and not
/// on the number of threads. Halfway through the warm-up, a chain that has failed or is stuck where there is
/// next to no probability begins again where another stands. If the draws are poor, and a hierarchy would be
/// better in another form, it samples once more in that form and returns the better run.
Posterior sample_posterior(const Problem& problem, const McmcOptions& options = {});

/// Draws from the posterior by stochastic-gradient MCMC. It is the only method that takes minibatches.
Posterior sample_stochastic(const Problem& problem, const StochasticOptions& options = {});

/// The settings of `fit_variational`.
struct VariationalOptions {
  PosteriorFamily family = PosteriorFamily::full_covariance;
  /// This is the number of Adam steps.
  std::int64_t steps = 2000;
  /// Each step estimates the gradient from this many draws.
  std::int64_t samples = 16;
  /// The default is 0.02, or 0.005 for a flow, which can diverge at higher rates.
  std::optional<double> learning_rate{};
  /// This many draws from the fitted posterior give the result and its Pareto k.
  std::int64_t draws = 4000;
  std::uint64_t seed = 0;
};

/// Fits an `AutoPosterior` by maximizing the ELBO. A short run of NUTS first finds the latents' locations and
/// scales.
Posterior fit_variational(const Problem& problem, const VariationalOptions& options = {});

/// The settings of `fit_stein`.
struct SteinOptions {
  /// This is the number of particles, which become the draws.
  std::int64_t particles = 100;
  /// This is the number of Adam steps.
  std::int64_t steps = 1000;
  double learning_rate = 0.1;
  std::uint64_t seed = 0;
};

/// Approximates the posterior by Stein variational gradient descent (Liu and Wang, 2016), and returns the
/// particles as the draws. Too few particles understate the spread, so it warns if there are under five for
/// each latent number.
Posterior fit_stein(const Problem& problem, const SteinOptions& options = {});

/// The settings of `log_evidence`.
struct AnnealingOptions {
  /// This is the number of independent annealing runs, each of which gives one importance weight.
  std::int64_t walks = 64;
  /// Each walk passes through this many distributions on its way to the posterior.
  std::int64_t temperatures = 500;
  std::uint64_t seed = 0;
};

/// An estimate of the log evidence, with its Monte Carlo error.
struct EvidenceEstimate {
  /// The estimate is in nats. It is a lower bound on average, and becomes exact as the walks or the
  /// temperatures grow in number.
  double log_evidence;
  /// This is the standard error of `log_evidence`, in nats.
  double standard_error;
  /// This is the effective sample size of the weights. If it is under a fifth of the walks, use more
  /// temperatures.
  double effective_walks;
};

/// Estimates log p(observed), or the log of a density's integral, by annealed importance sampling (Neal,
/// 2001).
EvidenceEstimate log_evidence(const Problem& problem, const AnnealingOptions& options = {});

}  // namespace credence
