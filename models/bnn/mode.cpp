#include "credence/models/bnn/curvature.h"
#include "credence/models/bnn/network_posterior.h"

namespace credence {
namespace {

/// Returns the derivative of the activation at x.
Tensor slope_of(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::relu:
      return (x > 0).type_as(x);
    case Activation::tanh:
      return 1 - x.tanh().square();
    case Activation::elu:
      return x.clamp_max(0).exp();
    case Activation::silu:
      return x.sigmoid() * (1 + x * (-x).sigmoid());
    default:
      return at::ones_like(x);
  }
}

/// Holds one network at the posterior's mode and, if asked, the curvature there.
class PosteriorMode final : public NetworkPosterior {
 public:
  PosteriorMode(const NetworkShape& shape, const Likelihood::Options& options, CurvatureUse use, Rng& rng)
      : NetworkPosterior(shape, options, rng),
        network_(register_module("network", DenseStack(shape.inputs, shape.hidden, likelihood().outputs(),
                                                       shape.activation, rng, shape.ramps))) {
    if (use == CurvatureUse::none) return;
    curvature_ = register_module("curvature", std::make_shared<Curvature>(layers(), rng));
    for (std::size_t i = 0; use == CurvatureUse::laplace && i < layers().size(); ++i)
      draws_.push_back(register_draws("draws" + std::to_string(i), layers()[i].bias.size(0), rng));
  }

  Tensor cases(const Tensor& x) const override {
    if (draws_.empty()) return network_->forward(x).unsqueeze(0);
    // Each layer's drawn change is carried to the outputs through the linearized network. That is linear in
    // the draws, so the second half of the cases mirrors the first.
    const LayerTrace trace(layers(), network_->expand(x));
    Tensor change;
    for (std::size_t i = 0; i < draws_.size(); ++i) {
      const Tensor own = curvature_->draw_change(i, trace.inputs[i], draws_[i].narrow(0, 0, kDraws / 2));
      change = i == 0 ? own
                      : own + at::linear(change * slope_of(layers()[i - 1].activation, trace.sums[i - 1]),
                                         layers()[i].weight);
    }
    change = likelihood().keeping_noise(change);
    return trace.sums.back() + at::cat({change, -change});
  }
  std::int64_t count() const override { return draws_.empty() ? 1 : kDraws; }
  const DenseStackImpl* point() const override { return draws_.empty() ? network_.get() : nullptr; }

  Tensor loss(const Batch& batch, Rng& rng) override {
    return likelihood().loss(network_->forward(batch[0]), batch, rng);
  }

  bool plan(PlanBuilder& builder, const Batch& data) const override {
    if (updating_) return false;
    const auto prior = [this](const DenseStackImpl::Layer& layer) { return plan_prior(layer); };
    likelihood().plan(builder, network_->plan(builder, builder.input(shape_.inputs), prior), data);
    return true;
  }

  void finish(const Batch& training) override {
    if (curvature_)
      curvature_->add(layers(), network_->expand(training[0]), shape_.rows, likelihood(), shape_.prior_std);
  }

 private:
  [[nodiscard]] const Layers& layers() const { return network_->layers(); }

  Tensor weight_penalty() const override {
    if (updating_) return curvature_->penalty(layers());
    Tensor total = layers()[0].bias.new_zeros({});
    for (const DenseStackImpl::Layer& layer : layers())
      total = total +
              (layer.weight.square().sum() + layer.bias.square().sum()) / (2 * std::pow(prior_std(layer), 2));
    return total;
  }

  void remember_weights(double kept) override {
    if (!curvature_) throw std::invalid_argument("this network kept no curvature, so it has no posterior");
    curvature_->center_on(layers(), kept);
  }

  DenseStack network_;
  std::shared_ptr<Curvature> curvature_;
  std::vector<Tensor> draws_;
};

}  // namespace

std::shared_ptr<NetworkPosterior> make_mode(const NetworkShape& shape, const Likelihood::Options& likelihood,
                                            CurvatureUse use, Rng& rng) {
  return std::make_shared<PosteriorMode>(shape, likelihood, use, rng);
}

}  // namespace credence
