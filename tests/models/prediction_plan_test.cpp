// An ensemble's plan of prediction, held against its tensor operations.

#include "credence/models/bijectors/coupling_flow.h"
#include "credence/models/bnn.h"
#include "credence/models/ensemble.h"
#include "credence/models/layers/forest.h"
#include "credence/models/mdn.h"
#include "credence/tests/support.h"

namespace credence::test {
namespace {

constexpr std::int64_t kPlannedInputs = 19;

/// Inputs with ties, so that some ramps are steps.
Tensor tied_inputs(Rng& rng, std::int64_t rows) {
  return (4 * randn(rng, {rows, kPlannedInputs})).round().div(4).to(at::kFloat);
}

/// An ensemble with every kind of view. `make` takes a network's inputs and ramps.
template <class Model>
std::shared_ptr<Ensemble<Model>> with_every_view(Rng& rng, const auto& make) {
  const Tensor x = tied_inputs(rng, 500), some = at::tensor({7, 1, 18}, at::kLong);
  const auto whitened = std::make_shared<InputView>(kPlannedInputs, true, Ramps{}, rng);
  whitened->whiten(x, some);
  const Ramps ramps{3, 6};
  const auto binned = std::make_shared<InputView>(kPlannedInputs, false, ramps, rng);
  binned->scale().copy_(randn(rng, {kPlannedInputs}));
  binned->fit_ranks(x, some);
  binned->move_edges(1, at::tensor({-1.F, 0.25F, 0.25F, 0.25F, 0.25F, 1.F}));
  const auto trees = std::make_shared<Forest>(
      Forest::Parts{at::arange(kPlannedInputs).floor_divide(2), at::ones({kPlannedInputs}),
                    at::arange(18).view({3, 6}) % 10, randn(rng, {3, 6}).to(at::kFloat),
                    randn(rng, {3, 64, 2}).to(at::kFloat)});
  const auto ensemble = std::make_shared<Ensemble<Model>>();
  ensemble->add({make(kPlannedInputs, Ramps{}), nullptr, 1, 0.2});
  ensemble->add({make(kPlannedInputs, Ramps{}), whitened, 2, -0.3, /*log_widest=*/-0.05});
  ensemble->add({make(kPlannedInputs + ramps.inputs, ramps), binned, 3});
  ensemble->add({make(2, Ramps{}), trees, 0.5});
  ensemble->set_tail(0.01);
  for (const Tensor& parameter : ensemble->parameters()) parameter.set_requires_grad(false);
  return ensemble;
}

TEST(PredictionPlan, GivesTheMixtureOfTheMembersForATileAndForOneRow) {
  for (const std::int64_t targets : {1, 2}) {
    Rng rng(targets);
    const auto ensemble = with_every_view<DensityModel>(
        rng, [&](std::int64_t inputs, Ramps ramps) -> std::shared_ptr<DensityModel> {
          if (inputs == 2)
            return std::make_shared<BnnImpl>(BnnOptions{.inputs = 2, .targets = targets}, rng.fork());
          return std::make_shared<MdnImpl>(
              MdnOptions{inputs,
                         targets,
                         3,
                         {37, 20},
                         ramps.inputs > 0 ? Activation::silu : Activation::tanh,
                         ramps.inputs > 0 ? Covariance::isotropic : Covariance::diagonal,
                         ramps},
              rng.fork());
        });
    const Tensor x = tied_inputs(rng, 101), y = 3 * randn(rng, {101, targets});
    const std::vector levels{0.001, 0.05, 0.1, 0.3, 0.4, 0.5, 0.6, 0.7, 0.9, 0.999};
    const auto expected = ensemble->predictive(x, at::kDouble);
    const Tensor quantiles = expected->quantile(at::tensor(levels, at::kDouble));

    const at::NoGradGuard no_grad;
    const auto planned = ensemble->predictive(x, at::kDouble);
    EXPECT_TRUE(close(planned->log_prob(y), expected->log_prob(y), 1e-4));
    EXPECT_TRUE(close(planned->moments({}).epistemic, expected->moments({}).epistemic, 1e-4));
    const RowPath path = ensemble->row_path(levels);
    for (std::int64_t i = 0; i < x.size(0); ++i) {
      const std::span<const float> own = path({x[i].const_data_ptr<float>(), kPlannedInputs}, 0, 0);
      EXPECT_TRUE(close(at::tensor(at::ArrayRef(own.data(), own.size())), quantiles[i].flatten(), 1e-4));
    }
  }
}

TEST(PredictionPlan, GivesTheMembersLogitsAndFollowsTheirChanges) {
  Rng rng(0);
  const auto ensemble = with_every_view<ClassModel>(rng, [&](std::int64_t inputs, Ramps ramps) {
    return std::make_shared<BnnClassifierImpl>(BnnOptions{.inputs = inputs, .targets = 3, .ramps = ramps},
                                               rng.fork());
  });
  const Tensor x = tied_inputs(rng, 50);
  for (int round = 0; round < 2; ++round) {
    const LogitCases expected = ensemble->forward(x);
    const at::NoGradGuard no_grad;
    const LogitCases planned = ensemble->forward(x);
    EXPECT_TRUE(close(planned.logits, expected.logits, 1e-5));
    EXPECT_TRUE(close(planned.log_weight, expected.log_weight));
    ensemble->parameters()[0].mul_(2);
  }
}

TEST(PredictionPlan, InvertsEveryKindOfCoupling) {
  for (const Coupling coupling : {Coupling::additive, Coupling::affine, Coupling::spline}) {
    Rng rng(0);
    const CouplingFlow flow(5, 2, CouplingOptions{.coupling = coupling, .layers = 3, .hidden = {9}}, rng);
    for (const Tensor& parameter : flow->parameters())
      parameter.detach().add_(rng.normal_like(parameter), 0.2);
    const Tensor z = 2 * randn(rng, {3, 40, 5}).to(at::kFloat), context = randn(rng, {40, 2}).to(at::kFloat);
    const Mapped expected = flow->inverse(z.to(at::kDouble), context.to(at::kDouble));
    const at::NoGradGuard no_grad;
    const Mapped planned = flow->inverse(z, context);
    EXPECT_TRUE(close(planned.value, expected.value, 1e-3));
    EXPECT_TRUE(close(planned.log_det, expected.log_det, 1e-3));
  }
}

TEST(Ensemble, AComponentThatIsFarTooWideKeepsItsShareOfEachSide) {
  const auto network = std::make_shared<MdnImpl>(MdnOptions{.components = 1, .hidden = {}}, Rng(0));
  const at::NoGradGuard no_grad;
  network->parameters()[1].copy_(f64({0, -100, 6}));
  Ensemble<DensityModel> ensemble;
  ensemble.add({.model = network, .log_widest = std::log(5)});
  const Tensor zero = at::zeros({1, 1});
  const auto answer = ensemble.predictive(zero, at::kFloat);
  EXPECT_TRUE(close(answer->moments({}).variance, zero + 25, 1e-4));
  EXPECT_TRUE(close(answer->cdf(zero), network->predictive(zero, at::kFloat)->cdf(zero), 1e-4));
}

}  // namespace
}  // namespace credence::test
