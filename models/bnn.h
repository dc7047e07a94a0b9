#pragma once

#include "credence/models/bnn/network_posterior.h"
#include "credence/models/interfaces/class_model.h"
#include "credence/models/interfaces/density_model.h"

namespace credence {

/// How the posterior is approximated.
enum class BnnMethod : std::uint8_t {
  ensemble,  ///< One network at a mode of the posterior: a member for an `Ensemble`.
  vi,        ///< Mean-field variational inference.
  laplace,   ///< A mode, the Kronecker-factored curvature there, and a prior tuned by the evidence.
  fpovi,     ///< Function-space particles.
};
constexpr auto option_names(BnnMethod /*kind*/) { return std::array{"ensemble", "vi", "laplace", "fpovi"}; }

/// The sizes and the method of a Bayesian neural network.
struct BnnOptions {
  std::int64_t inputs = 1;
  std::int64_t targets = 1;  ///< The targets, or for a classifier the classes.
  std::int64_t rows = 1;     ///< The rows of the training data, for which a minibatch stands.
  BnnMethod method = BnnMethod::ensemble;
  std::vector<std::int64_t> hidden{64, 64};
  Activation activation = Activation::silu;
  Noise noise = Noise::varying;
  double prior_std = 0;
  std::int64_t particles = 20;  ///< The networks of `fpovi`.
  bool updatable = true;  ///< False spares a member of an ensemble the curvature that `become_prior` needs.
  Ramps ramps{};          ///< Only a member of an ensemble may have these.

  /// Lists the options that a user may set.
  void visit(auto&& option) {
    option("method", method, "ensemble, vi, laplace or fpovi");
    option("hidden", hidden, "Widths of the hidden layers; just one for fpovi, and for vi on few rows");
    option("activation", activation, "relu, tanh, elu or silu; relu where there is one layer by default");
    option("noise", noise, "Of numeric targets: varying with the inputs, or constant, as for fpovi");
    option("prior_std", prior_std, "Of each weight; 0 leaves it to the method");
  }
};

/// A Bayesian neural network: a posterior over a dense network's weights, whose cases disagree away from the
/// data.
template <class Model>
class BnnOf : public Model, public Updatable {
 public:
  using Options = BnnOptions;

  Tensor loss(const Batch& batch, Rng& rng) final;
  Tensor penalty() const final { return posterior_->penalty(); }
  std::optional<kernels::Plan> plan(const Batch& data) const final;
  bool capturable(const Batch& /*data*/) const final { return options_.method != BnnMethod::fpovi; }
  void finish(const Batch& training) final { posterior_->finish(training); }
  std::vector<Updatable*> posteriors() final {
    return options_.updatable ? std::vector<Updatable*>{this} : std::vector<Updatable*>{};
  }
  void become_prior(double rows, double kept) final { posterior_->become_prior(rows, kept); }
  bool replays() const final { return options_.method != BnnMethod::vi; }
  std::int64_t rows_at_once() const final { return 4096 / std::min<std::int64_t>(posterior_->count(), 32); }

 protected:
  BnnOf(const BnnOptions& options, Rng& rng);

  std::shared_ptr<NetworkPosterior> posterior_;

 private:
  void check(const Batch& batch) const;

  BnnOptions options_;
};

/// A model of numbers. In each case they are independent normals about the network's outputs.
class BnnImpl final : public BnnOf<DensityModel> {
 public:
  BnnImpl(const BnnOptions& options, Rng rng) : BnnOf(options, rng) {}

  std::unique_ptr<Predictive> predictive(const Tensor& x, at::ScalarType dtype) const override;
  std::optional<NormalNetwork> as_network() const override;
};
TORCH_MODULE(Bnn);

/// A model of classes, whose logits are the network's outputs.
class BnnClassifierImpl final : public BnnOf<ClassModel> {
 public:
  BnnClassifierImpl(const BnnOptions& options, Rng rng) : BnnOf(options, rng) {}

  LogitCases forward(const Tensor& x) const override;
  const DenseStackImpl* as_network() const override { return posterior_->point(); }
};
TORCH_MODULE(BnnClassifier);

}  // namespace credence
