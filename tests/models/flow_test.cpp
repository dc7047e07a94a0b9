#include <torch/csrc/autograd/autograd.h>

#include "credence/models/bijectors/flow_distribution.h"
#include "credence/tests/models/fused_cases.h"

namespace credence::test {
namespace {

class AnyCoupling : public ::testing::TestWithParam<std::tuple<Coupling, std::int64_t, std::int64_t>> {};

TEST_P(AnyCoupling, LogDeterminantIsTheJacobiansAndTheInverseIsExact) {
  const auto [coupling, size, context_size] = GetParam();
  Rng rng(size);
  CouplingFlow flow(size, context_size, CouplingOptions{coupling, 3, {8}, Activation::tanh}, rng);
  for (const Tensor& parameter : flow->parameters()) parameter.detach().add_(rng.normal_like(parameter), 0.3);
  flow->to(at::kDouble);
  const Tensor context = context_size > 0 ? randn(rng, {11, context_size}) : Tensor{};
  const Tensor y = (2.5 * randn(rng, {11, size})).requires_grad_();
  const auto [z, log_det] = flow->forward(y, context);
  std::vector<Tensor> jacobian(size);
  for (std::int64_t j = 0; j < size; ++j)
    jacobian[j] = torch::autograd::grad({z.select(1, j).sum()}, {y}, {}, true)[0];
  EXPECT_TRUE(close(log_det, std::get<1>(at::stack(jacobian, 1).slogdet()), 1e-9));
  EXPECT_GT(number(log_det.abs().max()), 0.01);
  const Mapped back = flow->inverse(z, context);
  EXPECT_TRUE(close(back.value, y, 1e-9));
  EXPECT_TRUE(close(back.log_det, -log_det, 1e-9));
}

INSTANTIATE_TEST_SUITE_P(Flow, AnyCoupling,
                         ::testing::Combine(::testing::Values(Coupling::additive, Coupling::affine,
                                                              Coupling::spline),
                                            ::testing::Values(1, 2, 5), ::testing::Values(0, 3)));

TEST(Flow, LogDeterminantHasTheRightSign) {
  const Mapped z = Affine{f64({0, 0}), f64({1.0, 0.5}).log()}.forward(f64({0, 2}));
  EXPECT_TRUE(close((Normal{f64(0), stddev(1.0)}.log_prob(z.value) + z.log_det).sum(), f64(-3.031024)));
}

TEST(Flow, SplineIsTheIdentityInItsTails) {
  Rng rng(0);
  const Tensor parameters = randn(rng, {23}).to(at::kFloat).requires_grad_();
  const Tensor all = f64({-50.0, -3.0, 3.0, 3.01, 50.0}).to(at::kFloat);
  std::vector<Tensor> inputs = all.split(1);
  inputs.push_back(all);
  for (const Tensor& input : inputs) {
    const Tensor x = input.clone().requires_grad_();
    const RationalQuadratic spline = RationalQuadratic::from_parameters(parameters, 3);
    for (const Mapped& mapped : {spline.forward(x), spline.inverse(x)}) {
      EXPECT_TRUE(close(mapped.value, input));
      const Tensor log_prob = Normal{at::zeros({}), stddev(1.0)}.log_prob(mapped.value) + mapped.log_det;
      EXPECT_TRUE(close(log_prob, -0.5 * input.square() - kHalfLog2Pi, 1e-5));  // -1250.918939 at 50
      EXPECT_TRUE(flatten(torch::autograd::grad({log_prob.sum()}, {x, parameters}, {}, true))
                      .isfinite()
                      .all()
                      .item<bool>());
    }
  }
}

TEST(Flow, SplineInverseKeepsItsDigitsInFloat32) {
  const RationalQuadratic steep(at::tensor({0.0F, 0.1F}), at::tensor({0.0F, 1.0F}),
                                at::tensor({0.001F, 0.001F}));
  EXPECT_TRUE(close(steep.inverse(at::tensor({0.0F, 0.5F, 1.0F})).value / 0.1, f64({0.0, 0.5, 1.0})));
}

TEST(Flow, FusedSplineInverseIsTheReferences) {
  Rng rng(0);
  const Tensor parameters = randn(rng, {37, 2, 23});
  const Tensor y = 3 * randn(rng, {5, 37, 2});
  const Mapped exact = RationalQuadratic::from_parameters(parameters, 4).inverse(y);
  const at::NoGradGuard no_grad;
  const Mapped fused =
      RationalQuadratic::from_parameters(parameters.to(at::kFloat), 4).inverse(y.to(at::kFloat));
  EXPECT_TRUE(close(fused.value, exact.value, 1e-4));
  EXPECT_TRUE(close(fused.log_det, exact.log_det, 1e-3));
}

TEST(Flow, SummariesAgreeWithDraws) {
  for (const std::int64_t d : {1, 2}) {
    Rng rng(1);
    const auto model = std::make_shared<FlowImpl>(FlowOptions{2, d, {.layers = 2, .hidden = {8}}}, rng);
    perturbed(model, {}, rng);
    const at::NoGradGuard no_grad;
    const auto answer = model->predictive(randn(rng, {3, 2}).to(at::kFloat), at::kDouble);
    const Tensor draws = answer->sample(rng, {40'000});
    const Uncertainty moments = answer->moments({});
    EXPECT_TRUE(close(moments.mean, draws.mean(0), 0.03));
    EXPECT_TRUE(close(moments.variance.sqrt(), draws.std(0), 0.03));
    const Tensor upper = answer->quantile(f64({0.9})).squeeze(-1);
    EXPECT_TRUE(close((draws < upper).to(at::kDouble).mean(0), at::full({3, d}, 0.9), 0.01));
    EXPECT_TRUE(close(answer->cdf(upper), at::full({3, d}, 0.9), 0.002));
    const Tensor inside =
        ((draws > moments.mean) & (draws < moments.mean + 0.5)).all(-1).to(at::kDouble).mean(0);
    EXPECT_TRUE(close(answer->log_prob_between(moments.mean, moments.mean + 0.5).exp() * std::pow(0.5, d),
                      inside, 0.006));
  }
}

TEST(Flow, IsADistribution) {
  static_assert(Distribution<FlowDistribution>);
  Rng rng(0);
  const FlowDistribution identity(CouplingFlow(3, 0, CouplingOptions{}, rng), at::zeros({2, 3}));
  const Tensor draws = identity.sample(rng, {5});
  EXPECT_TRUE(
      close(identity.log_prob(draws), Normal{at::zeros({}), stddev(1.0)}.log_prob(draws).sum(-1), 1e-5));
}

TEST(ImageFlow, ProbabilitiesOfAllGreyLevelsSumToOne) {
  for (const Coupling coupling : {Coupling::additive, Coupling::affine}) {
    Rng rng(0);
    ImageFlow flow(ImageFlowOptions{1, 1, 1, {coupling, 1, {2}}}, rng);
    // Narrowed to the middle of the range, so that no mass falls outside it.
    flow->named_parameters()["flow.last"].detach().copy_(f64({-1.3, 1.5}));
    const Tensor levels = at::arange(256.0).unsqueeze(1);
    EXPECT_NEAR(number(flow->log_prob(levels, 50, rng).exp().sum()), 1, 0.01);
    EXPECT_TRUE(close(flow->decode(flow->encode(levels)), levels, 1e-3));
  }
}

}  // namespace
}  // namespace credence::test
