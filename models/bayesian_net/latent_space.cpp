#include "credence/models/bayesian_net/latent_space.h"

namespace credence {

LatentSpace::LatentSpace(const Conditioned& problem) : checked_(problem.observed) {
  const at::NoGradGuard no_grad;
  Rng rng(0);
  const auto place = [&](const BayesianNet::Node& node) {
    if (node.support.kind == Support::Kind::discrete || !node.value.is_floating_point()) {
      throw std::invalid_argument(
          "the latent '" + node.name +
          "' is discrete, and so has no gradient to follow: observe it, or sum it out");
    }
    const Shape shape = node.support.free_shape(node.value.sizes().vec());
    latents_[node.name] = {std::exchange(size_, size_ + c10::multiply_integers(shape)), shape,
                           node.value.options()};
  };
  for (const BayesianNet net = observe(problem.model, problem.observed, rng);
       const BayesianNet::Node& node : net.nodes()) {
    if (!node.observed) place(node);
  }
  if (size_ == 0)
    throw std::invalid_argument("every node of the model is observed, so there is nothing to infer");
}

BayesianNet LatentSpace::run(const Conditioned& problem, const Tensor& free,
                             std::vector<Tensor>& log_dets) const {
  const auto fill = [&](const std::string& name, const Support& support) {
    const auto found = latents_.find(name);
    if (found == latents_.end())
      throw std::invalid_argument("the latent '" + name + "' is in some runs of the model only");
    const auto& [first, shape, options] = found->second;
    const Mapped mapped =
        support.constrain(free.narrow(0, first, c10::multiply_integers(shape)).view(shape).to(options));
    if (support.kind != Support::Kind::real) log_dets.push_back(mapped.log_det);
    return mapped.value;
  };
  // A sampler runs the model on the same data at every step, and only a new batch needs checking.
  const bool passed = std::ranges::equal(problem.observed, checked_, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.is_same(b.second);
  });
  BayesianNet net =
      passed ? BayesianNet({}, unused_, fill, checked_) : BayesianNet(problem.observed, unused_, fill);
  problem.model(net);
  return net;
}

Tensor LatentSpace::log_joint(const Conditioned& problem, const Tensor& free) const {
  std::vector<Tensor> terms;
  const BayesianNet net = run(problem, free, terms);
  for (const BayesianNet::Node& node : net.nodes()) terms.push_back(net.log_prob(node.name));
  Tensor total = terms[0].sum(at::kDouble);
  for (const Tensor& term : std::span(terms).subspan(1)) total = total + term.sum(at::kDouble);
  return total;
}

std::vector<std::pair<std::string, Tensor>> LatentSpace::values(const Conditioned& problem,
                                                                const Tensor& free) const {
  std::vector<Tensor> log_dets;
  const BayesianNet net = run(problem, free, log_dets);
  std::vector<std::pair<std::string, Tensor>> all;
  for (const BayesianNet::Node& node : net.nodes()) {
    if (latents_.contains(node.name)) all.emplace_back(node.name, node.value);
  }
  all.insert(all.end(), net.deterministics().begin(), net.deterministics().end());
  return all;
}

}  // namespace credence
