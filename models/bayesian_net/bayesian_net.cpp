#include "credence/models/bayesian_net/bayesian_net.h"

#include <ranges>
#include <stdexcept>

namespace credence {

Tensor BayesianNet::group(const Tensor& log_prob, const NodeOptions& options) {
  if (options.group_ndims < 0 || options.group_ndims > log_prob.dim()) {
    throw std::invalid_argument(c10::str("group_ndims is ", options.group_ndims,
                                         ", but the log density has shape ", log_prob.sizes()));
  }
  const Tensor grouped = sum_trailing(log_prob, options.group_ndims);
  return options.scale == 1 ? grouped : options.scale * grouped;
}

void BayesianNet::check_unused(const std::string& name) const {
  if (std::ranges::count(nodes_, name, &Node::name) +
          std::ranges::count(deterministics_ | std::views::keys, name) >
      0) {
    throw std::invalid_argument("the model has two nodes named '" + name + "'");
  }
}

void BayesianNet::add(Node node) {
  check_unused(node.name);
  nodes_.push_back(std::move(node));
}

Tensor BayesianNet::deterministic(std::string name, Tensor value) {
  check_unused(name);
  if (observed_.contains(name))
    throw std::invalid_argument("'" + name + "' is deterministic, and cannot be observed");
  return deterministics_.emplace_back(std::move(name), std::move(value)).second;
}

const Tensor& BayesianNet::value(std::string_view name) const {
  for (const auto& [own, value] : deterministics_) {
    if (own == name) return value;
  }
  return node(name).value;
}

const BayesianNet::Node& BayesianNet::node(std::string_view name) const {
  std::string names;
  for (const Node& candidate : nodes_) {
    if (candidate.name == name) return candidate;
    names += " '" + candidate.name + "'";
  }
  throw std::invalid_argument(c10::str("the model has no node '", name, "'; it has", names));
}

Tensor BayesianNet::log_prob(std::string_view name) const {
  const Node& found = node(name);
  try {
    return found.log_prob();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(c10::str("node '", name, "': ", error.what()));
  }
}

Tensor BayesianNet::log_joint() const {
  if (nodes_.empty()) throw std::invalid_argument("the model has no nodes");
  Tensor total;
  for (const Node& each : nodes_) {
    const Tensor term = log_prob(each.name);
    if (total.defined() && total.dim() > 0 && term.dim() > 0 && term.sizes() != total.sizes()) {
      throw std::invalid_argument(c10::str("node '", each.name, "' has a log density of shape ", term.sizes(),
                                           ", but the earlier nodes have ", total.sizes(),
                                           "; check group_ndims"));
    }
    total = total.defined() ? total + term : term;
  }
  return total;
}

BayesianNet observe(const Model& model, const Observations& observed, Rng& rng) {
  BayesianNet net(observed, rng);
  model(net);
  for (const auto& observation : observed) static_cast<void>(net.value(observation.first));
  return net;
}

}  // namespace credence
