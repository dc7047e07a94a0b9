#include "credence/models/bayesian_net/variational.h"

#include <stdexcept>

namespace credence {

Elbo::Elbo(Tensor log_p, Tensor log_q, std::string not_reparameterized)
    : log_p_(std::move(log_p)),
      log_q_(std::move(log_q)),
      not_reparameterized_(std::move(not_reparameterized)) {
  // [K] + [K, B] would broadcast silently whenever K equals B.
  if (log_p_.sizes() != log_q_.sizes()) {
    throw std::invalid_argument(c10::str("the model's log density has shape ", log_p_.sizes(),
                                         ", but the posterior's has ", log_q_.sizes(),
                                         "; check group_ndims"));
  }
}

Tensor Elbo::sgvb() const {
  if (!not_reparameterized_.empty()) {
    throw std::invalid_argument("SGVB needs reparameterized latents, and '" + not_reparameterized_ +
                                "' is not");
  }
  return -log_weights().mean();
}

Tensor Elbo::importance_weighted() const {
  if (log_p_.dim() == 0) throw std::invalid_argument("importance weighting needs n_samples in the posterior");
  if (!not_reparameterized_.empty() && log_q_.requires_grad()) {
    throw std::invalid_argument("the bound's gradient needs reparameterized latents, and '" +
                                not_reparameterized_ + "' is not");
  }
  return log_weights().logsumexp(0) - std::log(log_p_.sizes()[0]);
}

Elbo elbo(const Model& model, const Observations& observed, const Model& posterior, Rng& rng) {
  const BayesianNet q = observe(posterior, {}, rng);
  Observations all = observed;
  std::string not_reparameterized;
  for (const BayesianNet::Node& latent : q.nodes()) {
    if (!all.emplace(latent.name, latent.value).second) {
      throw std::invalid_argument("'" + latent.name + "' is observed, and so cannot have a posterior");
    }
    if (!latent.reparameterized) not_reparameterized = latent.name;
  }
  const BayesianNet p = observe(model, all, rng);
  for (const BayesianNet::Node& node : p.nodes()) {
    if (!node.observed) throw std::invalid_argument("the latent '" + node.name + "' has no posterior");
  }
  return {p.log_joint(), q.log_joint(), not_reparameterized};
}

}  // namespace credence
