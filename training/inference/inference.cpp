#include "credence/training/inference/inference.h"

#include <ATen/Parallel.h>

#include "credence/models/bayesian_net/stein.h"
#include "credence/models/kernels/random.h"
#include "credence/training/inference/chains.h"
#include "credence/training/loop/parallel.h"
#include "credence/training/samplers/annealing.h"
#include "credence/training/trainer.h"

namespace credence {
namespace {

using inference::require_exact;

Posterior of_independent_draws(const Problem& problem, const Tensor& free) {
  return inference::posterior_of(problem, {{vector_of(free)}}, /*independent=*/true);
}

/// A problem in coordinates of about zero mean and unit scale, so that one learning rate suits every model.
class Standardized {
 public:
  Standardized(const Problem& problem, std::uint64_t seed) : density_(problem.density()) {
    require_exact(problem);
    const Chain chain =
        run_chain(density_, problem.size(), {.warmup = 300, .draws = 100, .max_depth = 7, .seed = seed});
    const Tensor draws = tensor_of(chain.values).view({-1, problem.size()});
    center = draws.mean(0);
    scale = draws.std(0, true) + 1e-12;
  }

  /// Maps standardized points [count, size] to the problem's unconstrained vectors.
  [[nodiscard]] Tensor free_of(const Tensor& points) const { return center + scale * points.detach(); }

  /// Returns the log density [count] and its gradient [count, size] at standardized points. The gradient is
  /// zero for a point where either is not finite.
  [[nodiscard]] std::pair<Tensor, Tensor> log_density_and_gradient(const Tensor& points) const {
    const Vector free = vector_of(free_of(points));
    const auto size = static_cast<std::size_t>(points.size(1));
    Vector values(points.size(0)), gradients(free.size());
    for (std::size_t i = 0; i < values.size(); ++i) {
      const std::span own(&gradients[i * size], size);
      values[i] = density_({&free[i * size], size}, own);
      if (!std::isfinite(values[i] + samplers::dot(own, own))) std::ranges::fill(own, 0);
    }
    return {tensor_of(values) + scale.log().sum(), tensor_of(gradients).view_as(points) * scale};
  }

  Tensor center, scale;

 private:
  LogDensity density_;
};

/// Takes `steps` steps of Adam, at a learning rate that falls to zero.
void descend(torch::nn::Module& module, const std::function<Tensor(Rng&)>& loss, std::int64_t steps,
             double rate, std::uint64_t seed) {
  const TrainOptions options{.epochs = steps,
                             .learning_rate = rate,
                             .schedule = Schedule::cosine,
                             .max_gradient_norm = 0,
                             .validation = 0,
                             .seed = seed};
  if (Trainer(
          module, [&](const Batch& /*none*/, Rng& rng) { return loss(rng); }, options)
          .fit({at::zeros({1})})
          .outcome == Outcome::diverged)
    throw std::runtime_error("the fit diverged; take a smaller learning rate");
}

/// Returns a zero whose gradient in `points` is `direction`. It brings a gradient from outside autograd into
/// a loss.
Tensor zero_with_gradient(const Tensor& points, const Tensor& direction) {
  return ((points - points.detach()) * direction).sum();
}

}  // namespace

Posterior sample_stochastic(const Problem& problem, const StochasticOptions& options) {
  const auto run = [&](std::int64_t number) {
    return run_stochastic_chain(problem.density(kernels::derive(~options.seed, number)), problem.size(),
                                options, number);
  };
  return inference::posterior_of(problem,
                                 inference::run_chains(problem, *options.ranks, options.chains, run));
}

Posterior fit_variational(const Problem& problem, const VariationalOptions& options) {
  if (options.samples < 1 || options.draws < 100)
    throw std::invalid_argument("a variational fit needs a sample or more in a step, and 100 draws");
  Rng rng(options.seed);
  AutoPosterior q(problem.size(), options.family, rng.fork());
  q.to(at::kDouble);
  const Standardized target(problem, options.seed);
  const auto loss = [&](Rng& noise) {
    const auto [points, log_q] = q.sample(noise, options.samples);
    const auto [log_p, gradient] = target.log_density_and_gradient(points);
    return (log_q - log_p.nan_to_num(0, 0, 0)).mean() -
           zero_with_gradient(points, gradient) / options.samples;
  };
  const double rate = options.learning_rate.value_or(options.family == PosteriorFamily::flow ? 0.005 : 0.02);
  descend(q, loss, options.steps, rate, options.seed);

  const at::NoGradGuard no_grad;
  const auto [points, log_q] = q.sample(rng, options.draws);
  const Tensor log_ratios = target.log_density_and_gradient(points).first - log_q;
  Posterior posterior = of_independent_draws(problem, target.free_of(points));
  posterior.elbo = log_ratios.mean().item<double>();
  posterior.diagnostics.add_pareto_k(vector_of(log_ratios));
  return posterior;
}

Posterior fit_stein(const Problem& problem, const SteinOptions& options) {
  if (options.particles < 2 || options.particles > 10'000)
    throw std::invalid_argument("particles must be between 2 and 10,000");
  const Standardized target(problem, options.seed);
  torch::nn::Module particles;
  const Tensor points = particles.register_parameter(
      "points", Rng(options.seed).normal_like(at::empty({options.particles, problem.size()}, at::kDouble)));
  // A kernel as wide as the cloud of particles preserves their spread in more dimensions than the usual
  // narrow one does.
  const auto loss = [&](Rng& /*noise*/) {
    return -zero_with_gradient(
        points, stein_direction(points.detach(), target.log_density_and_gradient(points).second, 2));
  };
  descend(particles, loss, options.steps, options.learning_rate, options.seed);
  Posterior posterior = of_independent_draws(problem, target.free_of(points));
  if (5 * problem.size() > options.particles) {
    posterior.diagnostics.warnings.push_back(c10::str(options.particles,
                                                      " particles understate the spread of ", problem.size(),
                                                      " latents. Take five for each, or use NUTS."));
  }
  return posterior;
}

EvidenceEstimate log_evidence(const Problem& problem, const AnnealingOptions& options) {
  if (options.walks < 2 || options.temperatures < 1)
    throw std::invalid_argument("annealing needs two walks or more, and a temperature");
  const Standardized target(problem, options.seed);
  // Any starting distribution gives unbiased weights. One that is wider than the posterior keeps their
  // variance low.
  const samplers::Annealing annealing(problem.density(),
                                      {vector_of(target.center), vector_of(1.5 * target.scale)},
                                      options.temperatures, ~options.seed);
  Vector log_weights(options.walks);
  in_parallel(
      options.walks, at::get_num_threads(),
      [&](std::int64_t walk) {
        log_weights[walk] = annealing.log_weight(kernels::derive(options.seed, walk));
      },
      /*alone=*/true);
  const Tensor all = tensor_of(log_weights);
  const double effective = 1 / all.softmax(0).square().sum().item<double>();
  const auto walks = static_cast<double>(options.walks);
  // The standard error of the log of the mean weight is by the delta method.
  return {all.logsumexp(0).item<double>() - std::log(walks),
          std::sqrt(std::max(walks / effective - 1, 0.0) / (walks - 1)), effective};
}

}  // namespace credence
