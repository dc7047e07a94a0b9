#include "credence/models/bayesian_net/bayesian_net.h"

#include <stdexcept>

#include <ATen/ExpandUtils.h>
#include <ATen/core/grad_mode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/frontend/tracer.h>

#ifdef CREDENCE_CUDA
#include <c10/cuda/CUDAGraphsC10Utils.h>
#endif

namespace credence {
namespace {

/// Whether work on the tensor is being recorded as a CUDA graph, which cannot wait for a result.
bool in_cuda_graph([[maybe_unused]] const Tensor& tensor) {
#ifdef CREDENCE_CUDA
  return tensor.is_cuda() &&
         c10::cuda::currentStreamCaptureStatusMayInitCtx() != c10::cuda::CaptureStatus::None;
#else
  return false;
#endif
}

/// Calls `body`, and puts the node's name before the message of any `std::invalid_argument`.
Tensor naming_node(std::string_view name, const auto& body) {
  try {
    return body();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(c10::str("node '", name, "': ", error.what()));
  }
}

}  // namespace

Tensor BayesianNet::group(const Tensor& log_prob, const NodeOptions& options) {
  if (options.group_ndims < 0 || options.group_ndims > log_prob.dim()) {
    throw std::invalid_argument(c10::str("group_ndims is ", options.group_ndims,
                                         ", but the log density has shape ", log_prob.sizes()));
  }
  const Tensor grouped = sum_trailing(log_prob, options.group_ndims);
  return options.scale == 1 ? grouped : options.scale * grouped;
}

void BayesianNet::claim(const std::string& name, std::int64_t position) {
  if (!positions_.emplace(name, position).second)
    throw std::invalid_argument("the model has two nodes named '" + name + "'");
}

Tensor BayesianNet::draw(const std::string& name, c10::function_ref<Tensor(at::IntArrayRef)> sample,
                         const NodeOptions& options) const {
  return naming_node(name, [&] {
    const Tensor drawn = sample(options.n_samples ? Shape{*options.n_samples} : Shape{});
    const auto found = shapes_.find(name);
    if (found == shapes_.end() || drawn.sizes() == found->second.sizes())
      return options.reparameterize ? drawn : drawn.detach();
    // Each axis along which the distribution broadcasts becomes an axis of draws, and then moves to its
    // place.
    const Shape wanted = at::infer_size(found->second.sizes(), drawn.sizes());
    Shape repeats, kept, places;
    for (std::int64_t axis = -std::ssize(wanted); axis < 0; ++axis) {
      const std::int64_t size = wanted.end()[axis];
      const bool is_repeated = axis < -drawn.dim() || drawn.size(axis) != size;
      (is_repeated ? repeats : kept).push_back(size);
      if (is_repeated) places.push_back(axis);
    }
    Shape firsts(repeats.size());
    std::ranges::iota(firsts, 0);
    kept.insert(kept.begin(), repeats.begin(), repeats.end());
    return sample(repeats).reshape(kept).movedim(firsts, places);
  });
}

const Tensor* BayesianNet::observation(const std::string& name) const {
  for (const Observations* each : {&observed_, &unchecked_}) {
    if (const auto found = each->find(name); found != each->end()) return &found->second;
  }
  return nullptr;
}

void BayesianNet::check_support(const std::string& name,
                                c10::function_ref<Tensor(const Tensor&)> inside) const {
  constexpr std::int64_t kMostShown = 5;
  const auto found = observed_.find(name);
  // A trace would not record the check, so it is skipped there.
  if (found == observed_.end() || torch::jit::tracer::isTracing()) return;
  const at::NoGradGuard no_grad;
  const Tensor value = found->second.is_floating_point() ? found->second : found->second.to(at::kDouble);
  const Tensor mask = naming_node(name, [&] { return inside(value); });
  const auto complaint = [&] {
    return fmt::format("node '{:.150}': the observation is outside the support of its distribution", name);
  };
  if (in_cuda_graph(mask)) return at::_assert_async(mask.all(), complaint());
  if (mask.all().item<bool>()) return;
  const Tensor outside = value.to(mask.device(), at::kDouble).masked_select(mask.logical_not()).cpu();
  const std::span shown(outside.const_data_ptr<double>(), std::min(outside.numel(), kMostShown));
  throw std::invalid_argument(fmt::format("{}: it holds {:.7g}{}", complaint(), fmt::join(shown, ", "),
                                          outside.numel() > kMostShown ? " and more" : ""));
}

void BayesianNet::add(Node node) {
  claim(node.name, std::ssize(nodes_));
  if (!observed_.contains(node.name) && !node.is_term)
    latents_ = {.any = true, .discrete = latents_.discrete || node.support.kind == Support::Kind::discrete};
  nodes_.push_back(std::move(node));
}

void BayesianNet::factor(std::string name, const Tensor& log_density, const NodeOptions& options) {
  if (observation(name) != nullptr)
    throw std::invalid_argument("'" + name + "' is a term of the log density, and cannot be observed");
  add({std::move(name),
       log_density,
       /*observed=*/true,
       /*reparameterized=*/false,
       /*has_sample_axis=*/false,
       {},
       [=] { return group(log_density, options); },
       /*is_term=*/true});
}

void BayesianNet::run(const Model& model) {
  const auto place = [&] {
    return nodes_.empty() ? "before the first node" : "after node '" + nodes_.back().name + "'";
  };
  try {
    model(*this);
  } catch (const std::invalid_argument& error) {
    // The net's own errors already quote their node's name.
    if (std::string_view(error.what()).contains(" '") || error.what()[0] == '\'') throw;
    throw std::invalid_argument(c10::str(place(), ": ", error.what()));
  } catch (c10::Error& error) {
    error.add_context(place());
    throw;
  }
  for (const Observations* each : {&observed_, &unchecked_}) {
    // Looking a name up throws if it matches no node.
    for (const auto& observation : *each) static_cast<void>(node(observation.first));
  }
}

Tensor BayesianNet::deterministic(std::string name, Tensor value) {
  claim(name, -1);
  if (observation(name) != nullptr)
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
  if (const auto found = positions_.find(name); found != positions_.end() && found->second >= 0)
    return nodes_[found->second];
  std::string names;
  for (const Node& candidate : nodes_) names += " '" + candidate.name + "'";
  throw std::invalid_argument(c10::str("the model has no node '", name, "'; it has", names));
}

Tensor BayesianNet::log_prob(std::string_view name) const { return naming_node(name, node(name).log_prob); }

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

BayesianNet observe(const Model& model, const Observations& observed, Rng& rng,
                    const Observations& unchecked) {
  BayesianNet net(observed, rng, {}, unchecked);
  net.run(model);
  return net;
}

}  // namespace credence
