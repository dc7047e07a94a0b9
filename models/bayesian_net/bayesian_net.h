#pragma once
// Models as functions that add named random nodes to a net, after ZhuSuan (Shi et al., 2017).

#include <functional>
#include <map>
#include <string>

#include <c10/util/FunctionRef.h>

#include "credence/models/distributions/discrete.h"
#include "credence/models/distributions/normal.h"

namespace credence {

/// The observed value of each node, by the node's name.
using Observations = std::map<std::string, Tensor>;

/// Says how one node of a `BayesianNet` is drawn and scored.
struct NodeOptions {
  /// This many of the last batch axes belong to one event, so their log densities are summed.
  std::int64_t group_ndims = 0;
  /// If set, the node takes this many draws, along a new first axis. An observed node ignores it.
  std::optional<std::int64_t> n_samples{};
  /// This multiplies the log density. With rows / batch size, a minibatch stands for all the rows.
  double scale = 1;
  /// If false, no gradient flows through a draw, so an estimator must use the score function.
  bool reparameterize = true;
};

/// One run of a model. A node takes its observed value if there is one, and is drawn if not.
class BayesianNet {
 public:
  /// A random variable of the model, with the value that it took in this run.
  struct Node {
    std::string name;
    Tensor value;
    /// This is true if the value was given, and false if it was drawn or filled in.
    bool observed;
    /// This is true if gradients flow through a draw to the distribution's parameters.
    bool reparameterized;
    /// This is true if `n_samples` was set.
    bool has_sample_axis;
    Support support;
    /// Computes the log density of the value, grouped and scaled. It runs on demand, so drawing alone costs
    /// no density.
    std::function<Tensor()> log_prob;
    /// This is true if `factor` added it. Its value is then its log density.
    bool is_term = false;
  };

  /// Gives a tensor with the shape, dtype and device of a node's draw.
  using Example = c10::function_ref<Tensor()>;
  /// Gives a value to a node that is not observed, or an undefined tensor if it is to be drawn.
  using Filler = std::function<Tensor(const std::string& name, const Support&, Example)>;

  /// Starts a run that draws from `rng`, which must outlive it. A value in `observed` that is outside its
  /// node's support throws `std::invalid_argument`, naming the node. Values in `unchecked` are observed
  /// without that check, as suits a posterior's draws or data that have passed it already.
  BayesianNet(Observations observed, Rng& rng, Filler fill = {}, Observations unchecked = {})
      : observed_(std::move(observed)), unchecked_(std::move(unchecked)), rng_(rng), fill_(std::move(fill)) {}

  /// Adds a node of any distribution, and returns its value.
  template <Distribution D>
  Tensor stochastic(std::string name, D distribution, const NodeOptions& options = {}) {
    const Tensor* given = observation(name);
    const bool observed = given != nullptr;
    check_support(name, [&](const Tensor& value) { return in_support(distribution, value, latents_); });
    const Support support = support_of(distribution);
    const auto example = [&] {
      const Tensor one = example_of(distribution, rng_);
      return options.n_samples ? with_sample_axes(one, *options.n_samples) : one;
    };
    const auto sample = [&](at::IntArrayRef shape) { return distribution.sample(rng_, shape); };
    Tensor value = observed ? *given : fill_ ? fill_(name, support, example) : Tensor{};
    if (!value.defined()) value = draw(name, sample, options);
    add({std::move(name), value, observed, D::kReparameterized && options.reparameterize,
         options.n_samples.has_value(), support, [=, distribution = std::move(distribution)] {
           return group(distribution.log_prob(value), options);
         }});
    return nodes_.back().value;
  }

  /// Adds a `Normal` node, and returns its value.
  Tensor normal(std::string name, const Tensor& mean, const Scale& scale, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Normal{mean, scale}, options);
  }
  /// Adds a `Bernoulli` node, and returns its value.
  Tensor bernoulli(std::string name, const Logits& logits, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Bernoulli{logits}, options);
  }
  /// Adds a `Categorical` node, and returns its value.
  Tensor categorical(std::string name, const Logits& logits, const NodeOptions& options = {}) {
    return stochastic(std::move(name), Categorical{logits}, options);
  }

  /// Adds a term to the log density, as Stan's `target +=` does. It serves for a likelihood that has been
  /// summed out by hand, a Jacobian or a penalty.
  void factor(std::string name, const Tensor& log_density, const NodeOptions& options = {});

  /// Calls `model` with this net. Throws `std::invalid_argument` if an observation matches no node. An error
  /// from the model's own code is told which node it came after.
  void run(const std::function<void(BayesianNet&)>& model);
  /// Has the nodes of those names drawn in those tensors' shapes, to which their distributions must
  /// broadcast.
  void draw_like(Observations shapes) { shapes_ = std::move(shapes); }

  /// Names a function of the nodes, so that samplers report it too, and returns it.
  Tensor deterministic(std::string name, Tensor value);

  /// Returns the value of a random or deterministic node. An unknown name throws `std::invalid_argument`.
  [[nodiscard]] const Tensor& value(std::string_view name) const;
  /// Returns a random node's log density, [sample..., batch...] less its grouped axes. An unknown name, or a
  /// value of the wrong shape, throws `std::invalid_argument`.
  [[nodiscard]] Tensor log_prob(std::string_view name) const;
  /// Returns the sum of the nodes' log densities. Those that are not scalars must all have one shape.
  [[nodiscard]] Tensor log_joint() const;

  /// Returns the random nodes, in the order in which the model added them.
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  /// Returns the names and values of the deterministic nodes, in the same order.
  [[nodiscard]] const std::vector<std::pair<std::string, Tensor>>& deterministics() const {
    return deterministics_;
  }

 private:
  static Tensor group(const Tensor& log_prob, const NodeOptions& options);
  /// Returns a node's given value, or null if it is not observed.
  [[nodiscard]] const Tensor* observation(const std::string& name) const;
  void check_support(const std::string& name, c10::function_ref<Tensor(const Tensor&)> inside) const;
  Tensor draw(const std::string& name, c10::function_ref<Tensor(at::IntArrayRef)> sample,
              const NodeOptions& options) const;
  void add(Node node);
  void claim(const std::string& name, std::int64_t position);
  [[nodiscard]] const Node& node(std::string_view name) const;

  Observations observed_, unchecked_, shapes_;
  // These are the kinds of latent among the nodes so far.
  Latents latents_;
  Rng& rng_;
  Filler fill_;
  std::vector<Node> nodes_;
  // These are the nodes' positions by name, and -1 for a deterministic one.
  std::map<std::string, std::int64_t, std::less<>> positions_;
  std::vector<std::pair<std::string, Tensor>> deterministics_;
};

/// A probabilistic model: a function that adds its nodes to the net that it is given.
using Model = std::function<void(BayesianNet&)>;

/// Runs a model. An observation that matches no node, or lies outside its node's support, throws
/// `std::invalid_argument`. Those in `unchecked` may lie anywhere, and are scored as they are.
BayesianNet observe(const Model& model, const Observations& observed, Rng& rng,
                    const Observations& unchecked = {});

}  // namespace credence
