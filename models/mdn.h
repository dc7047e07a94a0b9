#pragma once

#include "credence/models/distributions/gaussian_mixture.h"
#include "credence/models/interfaces/density_model.h"
#include "credence/models/layers/dense_stack.h"

namespace credence {

/// The sizes of a mixture density network.
struct MdnOptions {
  std::int64_t inputs = 1;
  std::int64_t targets = 1;
  std::int64_t components = 5;
  std::vector<std::int64_t> hidden{64, 64};
  Activation activation = Activation::relu;
  Covariance covariance = Covariance::full;
  Ramps ramps{};
  /// Whether the components start so narrow that together they have unit variance. A small table's training
  /// may stop before they have had time to narrow.
  bool starts_narrow = false;

  /// Suits the defaults to so many rows. Few rows cannot tell many components apart, nor keep unbounded units
  /// from extrapolating to a tiny spread.
  void suit(std::int64_t rows) {
    components = std::clamp<std::int64_t>(rows / (50 * targets), 2, components);
    starts_narrow = rows < 500;
    if (rows < 500) activation = Activation::tanh;
  }

  /// Lists the options that a user may set, for the model file and the command line.
  void visit(auto&& option) {
    option("components", components, "Gaussians in the mixture; fewer by default for a small table");
    option("hidden", hidden, "Widths of the hidden layers");
    option("activation", activation, "relu, tanh, elu or silu; tanh by default for a small table");
    option("covariance", covariance, "Of several targets: isotropic, diagonal or full");
  }
};

/// A mixture density network (Bishop, 1994): p(y | x) = sum over k of pi_k(x) N(y | mu_k(x), Sigma_k(x)).
/// Give it inputs and targets of about unit scale: the log of each scale is bounded smoothly by
/// `kLogScaleBound`.
class MdnImpl final : public DensityModel {
 public:
  using Options = MdnOptions;

  MdnImpl(const MdnOptions& options, Rng rng);

  /// For x [batch..., inputs], gives a mixture with that batch shape and the event shape [targets].
  [[nodiscard]] GaussianMixture forward(const Tensor& x) const { return head(network_->forward(x)); }

  Tensor loss(const Batch& batch, Rng& rng) override;
  std::optional<kernels::Plan> plan(const Batch& data) const override;
  bool capturable(const Batch& /*data*/) const override { return true; }
  std::unique_ptr<Predictive> predictive(const Tensor& x, at::ScalarType dtype) const override;
  /// It is one if the targets are independent in each component, as a single one is.
  std::optional<NormalNetwork> as_network() const override;

  [[nodiscard]] const MdnOptions& options() const { return options_; }

 private:
  /// Reads the network's outputs as the parameters of a mixture.
  [[nodiscard]] GaussianMixture head(const Tensor& outputs) const;

  MdnOptions options_;
  kernels::MixtureLayout layout_;
  DenseStack network_;
};
TORCH_MODULE(Mdn);

}  // namespace credence
