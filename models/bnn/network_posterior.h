#pragma once
// The ways in which a Bayesian neural network holds what it knows of its weights.

#include "credence/models/bnn/likelihood.h"
#include "credence/models/layers/dense_stack.h"

namespace credence {

/// The dense network under a posterior, and its prior.
struct NetworkShape {
  std::int64_t inputs = 1;
  std::vector<std::int64_t> hidden;
  Activation activation = Activation::relu;
  Ramps ramps{};
  double rows = 1;       ///< The rows of the training data, for which a minibatch stands.
  double prior_std = 0;  ///< 0 leaves it to the method.
};

/// A distribution over the weights of a dense network, and the likelihood of its outputs.
class NetworkPosterior : public torch::nn::Module {
 public:
  /// Gives the outputs under equally likely networks, as [cases, rows, outputs]. The cases are the same at
  /// every call.
  [[nodiscard]] virtual Tensor cases(const Tensor& x) const = 0;
  /// The number of cases.
  [[nodiscard]] virtual std::int64_t count() const = 0;

  /// The network, if the one case is just its outputs.
  [[nodiscard]] virtual const DenseStackImpl* point() const { return nullptr; }

  /// These do what those of `Trainable` and `Updatable` do. `plan` returns whether it added the network and
  /// its likelihood.
  virtual Tensor loss(const Batch& batch, Rng& rng) = 0;
  [[nodiscard]] Tensor penalty() const;
  virtual bool plan(PlanBuilder& builder, const Batch& data) const = 0;
  virtual void finish(const Batch& /*training*/) {}
  void become_prior(double rows, double kept);

  [[nodiscard]] const Likelihood& likelihood() const { return *likelihood_; }

 protected:
  /// The number of cases, for the methods that draw them.
  static constexpr std::int64_t kDraws = 64;

  NetworkPosterior(NetworkShape shape, const Likelihood::Options& likelihood, Rng& rng);

  /// Minus the log prior of the weights, or the KL divergence from it. It may be undefined.
  [[nodiscard]] virtual Tensor weight_penalty() const = 0;
  virtual void remember_weights(double kept) = 0;
  [[nodiscard]] virtual bool informs_noise() const { return false; }

  /// The first prior of a layer's weights and bias: `prior_std`, or else 4 / sqrt(fan-in).
  [[nodiscard]] double prior_std(const DenseStackImpl::Layer& layer) const;
  [[nodiscard]] kernels::WeightPrior plan_prior(const DenseStackImpl::Layer& layer,
                                                bool variances = false) const;
  /// A buffer [kDraws, 1, units] of normal draws in opposite pairs, with exactly unit variance for each unit.
  Tensor register_draws(const std::string& name, std::int64_t units, Rng& rng);

  NetworkShape shape_;
  bool updating_ = false;  // whether the prior is an earlier posterior

 private:
  std::shared_ptr<Likelihood> likelihood_;
};

/// Independent normal weights, fitted by the ELBO with the local reparameterization (Kingma et al., 2015).
std::shared_ptr<NetworkPosterior> make_mean_field(const NetworkShape& shape,
                                                  const Likelihood::Options& likelihood, Rng& rng);

/// What a network at the posterior's mode keeps of the curvature there.
enum class CurvatureUse : std::uint8_t {
  none,
  for_updates,  ///< It predicts as a point, as a member of a deep ensemble does.
  laplace,      ///< It predicts with the network linearized in its weights (Immer et al., 2021).
};

std::shared_ptr<NetworkPosterior> make_mode(const NetworkShape& shape, const Likelihood::Options& likelihood,
                                            CurvatureUse use, Rng& rng);

/// Networks that repel each other in their outputs (f-POVI; Wang et al., 2019).
std::shared_ptr<NetworkPosterior> make_particles(const NetworkShape& shape, Likelihood::Options likelihood,
                                                 std::int64_t particles, Rng& rng);

}  // namespace credence
