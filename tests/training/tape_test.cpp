// A recorded function against autograd, and what makes the recorder give up.

#include "credence/models/bayesian_net/latent_space.h"
#include "credence/models/distributions/all.h"
#include "credence/tests/support.h"
#include "credence/training/inference/density.h"

namespace credence::test {
namespace {

void expect_on_tape(const TensorDensity& function, std::int64_t size) {
  const Compiled compiled = compile(function, size);
  ASSERT_EQ(compiled.path, "tape");
  Rng rng(0);
  for (int trial = 0; trial < 5; ++trial) {
    const Vector x = vector_of(randn(rng, {size}));
    Vector own(size), expected(size);
    EXPECT_TRUE(close(f64(compiled.density(x, own)), f64(differentiate(function)(x, expected)), 1e-10));
    EXPECT_TRUE(close(tensor_of(own), tensor_of(expected), 1e-9));
  }
}

TEST(Tape, HasTheValuesAndGradientsOfEveryOperation) {
  Rng rng(0);
  const Tensor data = randn(rng, {40, 6});
  const Tensor group = at::arange(40) % 3;
  const std::vector<TensorDensity> functions{
      [](const Tensor& x) { return x.exp().log1p() + x.expm1().tanh() * x.sin() - x.cos() / x.sigmoid(); },
      [](const Tensor& x) {
        return (x.abs() + 0.1).lgamma() + x.exp().sqrt() + x.exp().rsqrt() - x.exp().reciprocal().log();
      },
      [](const Tensor& x) {
        return at::softplus(x) + at::log_sigmoid(3 * x) + x.relu() + at::logaddexp(x, x.flip(0));
      },
      [](const Tensor& x) {
        return x.exp().pow(x[0]) + x.pow(3) + at::pow(2, x) + at::xlogy(x, x.exp() + 1);
      },
      [](const Tensor& x) {
        return x.clamp(-0.5, 0.7) + x.clamp_max(0) + at::minimum(x, -x) + at::maximum(x, x[1]);
      },
      [](const Tensor& x) {
        return at::where((x > 0).logical_or(x <= -1).logical_and(x != 5), x * x, 2 - x);
      },
      [](const Tensor& x) { return at::add(x, x.roll(1), 3) * at::sub(x, x.mean(), 2) * at::rsub(x, 1, 2); },
      [](const Tensor& x) {
        return x.view({2, 3}).t().softmax(1) * x.view({3, 2}).log_softmax(0) + x.view({3, 2}).logsumexp(0);
      },
      [](const Tensor& x) { return x.view({2, 3}).sum(0).square() * x.view({3, 2}).mean({1}); },
      [&](const Tensor& x) { return data.mv(x).tanh() * x.matmul(data.t()) + x.dot(x) + x.index({group}); },
      [&](const Tensor& x) {
        return at::linear(data.view({80, 3}), x.view({2, 3}), x.slice(0, 1, 3)).square();
      },
      [](const Tensor& x) { return x.view({2, 3}).mm(x.view({3, 2})).tril().sin(); },
      [&](const Tensor& x) {
        return at::cat({data[0], x, x.index_select(0, group)}).square() * x[0] +
               at::stack({x, data[1]}).exp().sum();
      },
      [](const Tensor& x) {  // in place, and through views
        const Tensor path = at::ones({7}, at::kDouble);
        for (int t = 0; t < 6; ++t) path[t + 1] = 0.5 * path[t].tanh() + x[t];
        path.slice(0, 2).add_(x[0]);
        return path.square();
      },
  };
  for (std::size_t i = 0; i < functions.size(); ++i) {
    SCOPED_TRACE(i);
    expect_on_tape([&](const Tensor& x) { return functions[i](x).sum(); }, 6);
  }
}

TEST(Tape, TakesModelsOfTheUsualDistributions) {
  const auto model = [](BayesianNet& bn) {
    const Tensor scale = bn.stochastic("scale", HalfCauchy{2}) + bn.stochastic("a", HalfNormal{stddev(1.0)}) +
                         bn.stochastic("b", LogNormal{0, stddev(1.0)}) +
                         bn.stochastic("c", Exponential{rate(1)}) + bn.stochastic("d", InverseGamma{2, 1}) +
                         bn.stochastic("e", FoldNormal{1, stddev(1.0)});
    const Tensor within = bn.stochastic("within", Uniform{0, scale});
    const Tensor degrees = bn.stochastic("degrees", Gamma{2, rate(0.1)});
    const Tensor pair =
        bn.stochastic("pair", MultivariateNormal::from_covariance(f64({0, 0}), f64({{2, 1}, {1, 2}})));
    const Tensor shares = bn.stochastic("shares", Dirichlet{f64({1, 2})});
    bn.stochastic("t", StudentT{degrees, bn.stochastic("f", Laplace{0, 1}), within});
    bn.stochastic("mixed", Mixture{Categorical{logits(shares.log())}, Normal{pair, stddev(scale)}});
    bn.stochastic("count", NegativeBinomial{rate(scale), degrees});
    bn.stochastic("events", Poisson{rate(scale)});
    bn.stochastic("heads", Binomial{9, logits(bn.stochastic("chance", Beta{2, degrees}).logit())});
    bn.stochastic("votes", Multinomial{3, logits(pair)});
    bn.categorical("class", logits(pair));
  };
  const Tensor some = f64({0, 1, 1});
  const Conditioned problem{model,
                            {{"t", some},
                             {"mixed", some},
                             {"count", some},
                             {"events", some},
                             {"heads", some},
                             {"votes", f64({1, 2})},
                             {"class", some}}};
  const LatentSpace space(problem);
  expect_on_tape([&](const Tensor& free) { return space.log_joint(problem, free); }, space.size());
}

TEST(Tape, GivesWayToAutogradWhereAReplayWouldBeWrong) {
  const auto path_of = [](const TensorDensity& function) {
    const Compiled compiled = compile(function, 2);
    Vector gradient(2);
    EXPECT_NEAR(compiled.density(Vector{5, 2.5}, gradient), number(function(f64({5.0, 2.5}))), 1e-9);
    return compiled.path;
  };
  EXPECT_THAT(path_of([](const Tensor& x) { return (x[0] > 4).item<bool>() ? x.sum() : -x.sum(); }),
              HasSubstr("as a branch would"));
  EXPECT_THAT(path_of([](const Tensor& x) { return x.erfc().sum(); }), HasSubstr("aten::erfc"));
  EXPECT_THAT(path_of([](const Tensor& x) { return (x * (x / 4).to(at::kLong)).sum(); }),
              HasSubstr("to an integer"));
  EXPECT_THAT(path_of([](const Tensor& x) { return x.sum() * x.const_data_ptr<double>()[0]; }),
              HasSubstr("other numbers"));
  EXPECT_THAT(path_of([](const Tensor& x) { return (x[0] * at::ones({400'000}, at::kDouble)).mean(); }),
              HasSubstr("large enough"));
}

}  // namespace
}  // namespace credence::test
