#include "credence/models/bayesian_net/latent_space.h"

#include <ATen/ExpandUtils.h>

namespace credence {

LatentSpace::LatentSpace(const Conditioned& problem) : checked_(problem.observed) {
  const at::NoGradGuard no_grad;
  std::int64_t values = 0;
  // Each latent takes a value near the middle of its support, since a draw from a vague prior can be too wild
  // for the rest of the model.
  const auto place = [&](const std::string& name, const Support& support, BayesianNet::Example example) {
    const Tensor like = example();
    if (support.kind == Support::Kind::discrete || !like.is_floating_point()) {
      throw std::invalid_argument(
          "the latent '" + name +
          "' is discrete, and so has no gradient to follow: observe it, or sum it out");
    }
    const Shape shape = support.free_shape(like.sizes().vec());
    latents_[name] = {size_, shape, values, like.sizes().vec(), like.options()};
    names_.push_back(name);
    size_ += c10::multiply_integers(shape);
    values += like.numel();
    return support
        .constrain(at::linspace(0.1, 0.3, c10::multiply_integers(shape), like.options()).view(shape))
        .value;
  };
  Rng rng(0);
  BayesianNet net(problem.observed, rng, place);
  net.run(problem.model);
  if (size_ == 0)
    throw std::invalid_argument("every node of the model is observed, so there is nothing to infer");
}

Mapped LatentSpace::Latent::constrain(const Support& support, const Tensor& free) const {
  if (!relative.defined()) return support.constrain(free);
  const Tensor log_scale = relative * support.log_scale;
  return {relative * support.location + log_scale.exp() * free, log_scale};
}

Tensor LatentSpace::Latent::unconstrain(const Support& support, const Tensor& value) const {
  if (!relative.defined()) return support.unconstrain(value);
  return (value - relative * support.location) * (-relative * support.log_scale).exp();
}

const LatentSpace::Latent& LatentSpace::latent(const std::string& name) const {
  const auto found = latents_.find(name);
  if (found == latents_.end())
    throw std::invalid_argument("the latent '" + name + "' is in some runs of the model only");
  return found->second;
}

BayesianNet LatentSpace::run(const Conditioned& problem, const BayesianNet::Filler& fill) const {
  // A sampler runs the model on the same data at every step, and only a new batch needs checking.
  const bool passed = std::ranges::equal(problem.observed, checked_, [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.is_same(b.second);
  });
  BayesianNet net =
      passed ? BayesianNet({}, unused_, fill, checked_) : BayesianNet(problem.observed, unused_, fill);
  net.run(problem.model);
  return net;
}

BayesianNet LatentSpace::run_with(const Conditioned& problem, const Tensor& values) const {
  return run(problem, [&](const std::string& name, const Support&, BayesianNet::Example) {
    const Latent& own = latent(name);
    return values.narrow(0, own.first_value, c10::multiply_integers(own.value_shape))
        .view(own.value_shape)
        .to(own.options);
  });
}

LatentSpace::Evaluation LatentSpace::evaluate(const Conditioned& problem, const Tensor& free) const {
  Evaluation found;
  const BayesianNet net =
      run(problem, [&](const std::string& name, const Support& support, BayesianNet::Example) {
        const Latent& own = latent(name);
        const Mapped mapped = own.constrain(
            support,
            free.narrow(0, own.first, c10::multiply_integers(own.shape)).view(own.shape).to(own.options));
        if (support.kind != Support::Kind::real || own.relative.defined())
          found.terms.emplace_back(name, mapped.log_det.sum(at::kDouble));
        return found.values.emplace_back(name, mapped.value).second;
      });
  for (const BayesianNet::Node& node : net.nodes())
    found.terms.emplace_back(node.name, net.log_prob(node.name).sum(at::kDouble));
  found.values.insert(found.values.end(), net.deterministics().begin(), net.deterministics().end());
  found.log_joint = found.terms[0].second;
  for (const auto& term : std::span(found.terms).subspan(1)) found.log_joint = found.log_joint + term.second;
  return found;
}

Tensor LatentSpace::free_of(const Conditioned& problem, const Observations& values) const {
  for (const auto& value : values) {
    if (!latents_.contains(value.first))
      throw std::invalid_argument("the model has no latent '" + value.first + "'");
  }
  const at::NoGradGuard no_grad;
  Tensor free = at::full({size_}, NAN, at::kDouble);
  run(problem, [&](const std::string& name, const Support& support, BayesianNet::Example) {
    const Latent& own = latent(name);
    const auto found = values.find(name);
    if (found == values.end()) return support.constrain(at::zeros(own.shape, own.options)).value;
    if (!at::is_expandable_to(found->second.sizes(), own.value_shape)) {
      throw std::invalid_argument(c10::str("node '", name, "': its start has shape ", found->second.sizes(),
                                           ", and must have ", at::IntArrayRef(own.value_shape)));
    }
    Tensor value = found->second.to(own.options).expand(own.value_shape);
    const Tensor numbers = own.unconstrain(support, value).flatten();
    if (!numbers.isfinite().all().item<bool>() || !support.contains(value, {}).all().item<bool>())
      throw std::invalid_argument("node '" + name + "': its start is not inside its support");
    free.narrow(0, own.first, numbers.numel()).copy_(numbers);
    return value;
  });
  return free;
}

std::optional<LatentSpace> LatentSpace::recentered(const Conditioned& problem, const Tensor& draws) const {
  const at::NoGradGuard no_grad;
  std::map<std::string, std::vector<Tensor>> seen;
  for (const Tensor& draw : draws.unbind()) {
    for (const BayesianNet net = run_with(problem, draw); const BayesianNet::Node& node : net.nodes()) {
      if (latents_.contains(node.name) && node.support.log_scale.defined())
        seen[node.name].push_back(
            at::stack(at::broadcast_tensors({node.value, node.support.location, node.support.log_scale})));
    }
    if (seen.empty()) break;
  }
  std::optional<LatentSpace> changed;
  for (const auto& [name, parts] : seen) {
    const Tensor all = at::stack(parts, 1).to(at::kDouble), value = all[0], location = all[1],
                 log_scale = all[2];
    if (log_scale.equal(log_scale[0].expand_as(log_scale))) continue;
    // The best form is the one that a normal distribution fits best, counting its Jacobian (Gorinova et al.,
    // 2020).
    constexpr int kSteps = 10;
    std::vector<Tensor> losses;
    for (int step = 0; step <= kSteps; ++step) {
      const double share = static_cast<double>(step) / kSteps;
      losses.push_back(((value - share * location) * (-share * log_scale).exp()).std(0, true).log() +
                       share * log_scale.mean(0));
    }
    // A poor run misses the funnel's neck, where the non-centred form is the right one, so the choice leans
    // that way.
    const Tensor relative =
        (1.5 / kSteps * at::stack(losses).argmin(0).to(latent(name).options)).clamp_max(1);
    if (relative.mean().item<double>() > 0.3)
      (changed ? *changed : changed.emplace(*this)).latents_.at(name).relative = relative;
  }
  return changed;
}

}  // namespace credence
