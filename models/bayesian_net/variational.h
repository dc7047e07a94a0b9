#pragma once

#include "credence/models/bayesian_net/bayesian_net.h"

namespace credence {

/// A running mean of the learning signal, for `Elbo::reinforce`. Keep one from step to step.
class MovingBaseline {
 public:
  explicit MovingBaseline(double decay = 0.8) : decay_(decay) {}

  /// Returns the mean so far, which does not depend on `signal`, and then takes that in.
  Tensor exchange(const Tensor& signal);

 private:
  double decay_;
  Tensor mean_;
};

/// Draws z from a posterior q, scored under the model p and under q. Each estimator gives a scalar loss,
/// whose value is minus the mean of its bound, and whose gradient trains both p and q. It must not outlive
/// what the two functions refer to.
class Elbo {
 public:
  /// See `elbo`.
  Elbo(Model model, Observations observed, Model posterior, Rng& rng);

  /// log p(x, z) - log q(z) for each draw. Its mean estimates the evidence lower bound.
  [[nodiscard]] Tensor log_weights() const { return log_p_ - log_q_; }

  /// By reparameterization (Kingma and Welling, 2014). Throws if a latent is not reparameterized.
  [[nodiscard]] Tensor sgvb() const;

  /// By the score function for the latents that are not reparameterized (Williams, 1992), and by
  /// reparameterization for any others. With `n_samples` of 2 or more, each draw's baseline is the mean of
  /// the others.
  [[nodiscard]] Tensor reinforce() const;
  [[nodiscard]] Tensor reinforce(MovingBaseline& baseline) const;
  /// For a baseline that broadcasts to `log_weights`, such as a network's (Mnih and Gregor, 2014). The
  /// gradient also trains it, by least squares.
  [[nodiscard]] Tensor reinforce(const Tensor& baseline) const;

  // These need `n_samples` in the posterior, and their bound is the importance-weighted one.

  /// Not a loss: the bound itself (Burda et al., 2016), for each entry of the other axes. With many draws it
  /// is the importance-sampled log p(x).
  [[nodiscard]] Tensor importance_weighted() const;
  /// Doubly reparameterized (Tucker et al., 2019), whose signal for q does not fade as the draws grow.
  [[nodiscard]] Tensor dreg() const;
  /// By the score function, with the other draws as each one's baseline (Mnih and Rezende, 2016).
  [[nodiscard]] Tensor vimco() const;
  /// Reweighted wake-sleep's two wake phases (Bornschein and Bengio, 2015): p climbs the bound, and q
  /// descends KL(p || q). For latents of any kind.
  [[nodiscard]] Tensor reweighted_wake() const;

 private:
  void require_reparameterized(const char* estimator) const;
  void require_draws(std::int64_t least) const;
  /// The log densities of other values of the latents.
  [[nodiscard]] Tensor log_p(const Observations& latents) const;
  [[nodiscard]] Tensor log_q(const Observations& latents) const;
  [[nodiscard]] Observations detached() const;

  Model model_, posterior_;
  Observations observed_, latents_;
  Rng* rng_;
  Tensor log_p_, log_q_;
  Tensor log_q_scored_;  // the part of the latents that are not reparameterized
  std::string not_reparameterized_;
  bool has_sample_axis_ = false;
};

/// `posterior` is a second model, with a node of the same name for each latent. It throws
/// `std::invalid_argument` if a latent has no posterior, if a name matches no node, if an observation is
/// outside its node's support, or if log p and log q differ in shape.
inline Elbo elbo(const Model& model, const Observations& observed, const Model& posterior, Rng& rng) {
  return {model, observed, posterior, rng};
}

/// Wake-sleep's sleep phase: a loss that trains a posterior to recover the latents of the model's own draws.
/// `posterior` reads the drawn data from `dream`.
Tensor sleep_loss(const Model& model, const std::vector<std::string>& latents,
                  const std::function<void(BayesianNet&, const BayesianNet& dream)>& posterior, Rng& rng);

}  // namespace credence
