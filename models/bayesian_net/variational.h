#pragma once

#include "credence/models/bayesian_net/bayesian_net.h"

namespace credence {

/// Draws z from a posterior q, scored under the model p and under q.
class Elbo {
 public:
  Elbo(Tensor log_p, Tensor log_q, std::string not_reparameterized);

  /// log p(x, z) - log q(z) for each draw. Its mean estimates the evidence lower bound.
  [[nodiscard]] Tensor log_weights() const { return log_p_ - log_q_; }
  /// The loss whose gradient is the reparameterization estimator (Kingma and Welling, 2014): minus the mean
  /// of `log_weights`. Throws if a latent is not reparameterized.
  [[nodiscard]] Tensor sgvb() const;
  /// The importance-weighted bound over the first axis (Burda et al., 2016), for each entry of the other
  /// axes. With many draws it estimates log p(x).
  [[nodiscard]] Tensor importance_weighted() const;

 private:
  Tensor log_p_, log_q_;
  std::string not_reparameterized_;
};

/// `posterior` is a second model, with a node of the same name for each latent. It throws
/// `std::invalid_argument` if a latent has no posterior, if a name matches no node, or if log p and log q
/// differ in shape.
Elbo elbo(const Model& model, const Observations& observed, const Model& posterior, Rng& rng);

}  // namespace credence
