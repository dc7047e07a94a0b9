#pragma once
// Models as functions that add named random nodes to a net, after ZhuSuan (Shi et al., 2017).

#include <functional>
#include <map>
#include <string>

#include <c10/util/FunctionRef.h>

#include "credence/models/distributions/discrete.h"
#include "credence/models/distributions/normal.h"

namespace credence {

using Observations = std::map<std::string, Tensor>;

struct NodeOptions {
  /// How many of the last batch axes belong to one event, so that their log densities are summed.
  std::int64_t group_ndims = 0;
  /// Draws this many, along a new first axis. An observed node ignores it.
  std::optional<std::int64_t> n_samples{};
  /// Multiplies the log density: rows / batch size makes a minibatch stand for all the rows.
  double scale = 1;
  /// False keeps gradients from flowing through a draw, so that an estimator uses its score.
  bool reparameterize = true;
};

/// One run of a model. A node takes its observed value if there is one, and is drawn if not.
class BayesianNet {
 public:
  struct Node {
    std::string name;
    Tensor value;
    bool observed;
    bool reparameterized;
    bool has_sample_axis;
    Support support;
    std::function<Tensor()> log_prob;  ///< Computed on demand, so that drawing alone costs no density.
  };

  /// Gives a value to a node that is not observed, in place of a draw.
  using Filler = std::function<Tensor(const std::string& name, const Support&)>;

  /// An observation outside its node's support throws `std::invalid_argument`, naming the node. `unchecked`
  /// holds more observed values that are spared that, such as a posterior's draws or data that have passed
  /// already.
  BayesianNet(Observations observed, Rng& rng, Filler fill = {}, Observations unchecked = {})
      : observed_(std::move(observed)), unchecked_(std::move(unchecked)), rng_(rng), fill_(std::move(fill)) {}

  /// Adds a node of any distribution, and returns its value.
  template <Distribution D>
  Tensor stochastic(std::string name, D distribution, const NodeOptions& options = {}) {
    const Tensor* given = observation(name);
    const bool observed = given != nullptr;
    check_support(name, [&](const Tensor& value) { return in_support(distribution, value, latents_); });
    const Support support = support_of(distribution);
    const auto draw = [&] {
      const Tensor drawn = distribution.sample(rng_, options.n_samples ? Shape{*options.n_samples} : Shape{});
      return options.reparameterize ? drawn : drawn.detach();
    };
    const Tensor value = observed ? *given : fill_ ? fill_(name, support) : draw();
    add({std::move(name), value, observed, D::kReparameterized && options.reparameterize,
         options.n_samples.has_value(), support, [=, distribution = std::move(distribution)] {
           return group(distribution.log_prob(value), options);
         }});
    return nodes_.back().value;
  }

  Tensor normal(std::string name, const Tensor& mean, const Scale& scale, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Normal{mean, scale}, options);
  }
  Tensor bernoulli(std::string name, const Logits& logits, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Bernoulli{logits}, options);
  }
  Tensor categorical(std::string name, const Logits& logits, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Categorical{logits}, options);
  }

  /// Names a function of the nodes, so that samplers report it too, and returns it.
  Tensor deterministic(std::string name, Tensor value);

  /// These throw `std::invalid_argument`, naming the node.
  [[nodiscard]] const Tensor& value(std::string_view name) const;
  [[nodiscard]] Tensor log_prob(std::string_view name) const;
  /// The sum of the nodes' log densities. Those that are not scalars must have one shape.
  [[nodiscard]] Tensor log_joint() const;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<std::pair<std::string, Tensor>>& deterministics() const {
    return deterministics_;
  }

 private:
  static Tensor group(const Tensor& log_prob, const NodeOptions& options);
  /// Null for a node that is not observed.
  [[nodiscard]] const Tensor* observation(const std::string& name) const;
  void check_support(const std::string& name, c10::function_ref<Tensor(const Tensor&)> inside) const;
  void add(Node node);
  void check_unused(const std::string& name) const;
  [[nodiscard]] const Node& node(std::string_view name) const;

  Observations observed_, unchecked_;
  Latents latents_;  // among the nodes so far
  Rng& rng_;
  Filler fill_;
  std::vector<Node> nodes_;
  std::vector<std::pair<std::string, Tensor>> deterministics_;
};

using Model = std::function<void(BayesianNet&)>;

/// Runs a model. An observation that matches no node, or lies outside its node's support, throws
/// `std::invalid_argument`. Those in `unchecked` may lie anywhere, and are scored as they are.
BayesianNet observe(const Model& model, const Observations& observed, Rng& rng,
                    const Observations& unchecked = {});

}  // namespace credence
