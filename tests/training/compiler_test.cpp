// A recorded function against autograd, and what makes the recorder give up.

#include "credence/models/bayesian_net/latent_space.h"
#include "credence/models/bijectors/autoregressive.h"
#include "credence/models/bijectors/elementwise.h"
#include "credence/models/bijectors/planar.h"
#include "credence/models/distributions/all.h"
#include "credence/models/kernels/executor.h"
#include "credence/tests/support.h"
#include "credence/training/compiler/machine.h"
#include "credence/training/inference/density.h"
#include "credence/training/loop/parallel.h"

namespace credence::test {
namespace {

void expect_on_tape(const TensorDensity& function, std::int64_t size, const std::string& path = "tape") {
  const Compiled compiled = compile(function, size);
  ASSERT_THAT(compiled.path, ::testing::MatchesRegex(path));
  Rng rng(0);
  for (int trial = 0; trial < 3; ++trial) {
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
      [](const Tensor& x) {
        return x.erf() * x.erfc() + x.atan() * (x / 3).tan() + at::special_ndtr(x) +
               at::special_log_ndtr(30 * x) + (3 * x).lgamma();
      },
      [&](const Tensor& x) {
        return x.cumsum(0).sin().sum() + (data * x).cumsum(0).cos().sum() +
               (data * x).cumsum(1).square().sum();
      },
      [&](const Tensor& x) {
        return (data * x).logsumexp(0).sum() + (data * x).logsumexp(1).square().sum() +
               (data * x).t().softmax(1).square().sum();
      },
      [&](const Tensor& x) {
        const Tensor rows = data.mv(x), three = at::zeros({3}, at::kDouble);
        return three.index_add(0, group, rows).sin() * three.scatter_add(0, group, rows.exp()) +
               x.index_put({group.slice(0, 0, 2)}, rows.slice(0, 0, 2)).square().sum();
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

TEST(Tape, FactorsAndSolvesSmallAndLargeMatricesInBatches) {
  Rng rng(0);
  for (const auto& [batch, size] : {std::pair{2, 3}, {9, 3}, {2, 9}}) {
    const Tensor data = randn(rng, {batch, size, 20});
    const auto function = [&](const Tensor& x) {
      const Tensor a = data * x.unsqueeze(1),
                   root = at::linalg_cholesky(a.bmm(a.mT()) + at::eye(x.numel(), at::kDouble));
      Tensor total = root.sin().sum();
      for (const bool unit : {false, true}) {
        total = total + at::linalg_solve_triangular(root, a[0], false, true, unit).tanh().sum() +
                at::linalg_solve_triangular(root.mT(), x.unsqueeze(1), true, true, unit).tanh().sum() +
                at::linalg_solve_triangular(root[1], a.mT(), false, false, unit).tanh().sum();
      }
      return total;
    };
    expect_on_tape(function, size);
  }
}

/// Builds a random function from steps that mix rows, scalars, sums, shifts and gathers. They give a schedule
/// every kind of dependence.
Tensor random_function(const Tensor& x, const Tensor& data, std::uint64_t seed) {
  samplers::Random random(seed);
  const std::int64_t rows = data.size(0);
  const auto below = [&](std::int64_t count) {
    return static_cast<std::int64_t>(random.uniform() * static_cast<double>(count));
  };
  const Tensor group = at::arange(rows) * 7 % x.size(0);
  std::vector<Tensor> made{x[0], x[1], data, x.take(group), data * x[2] + x[3]};
  for (int step = 0; step < 14; ++step) {
    const Tensor a = made[below(std::ssize(made))], b = made[below(std::ssize(made))],
                 full = a.expand({rows});
    const std::vector<std::function<Tensor()>> steps{
        [&] { return a + b; },
        [&] { return a - 0.5 * b; },
        [&] { return (a * b).tanh(); },
        [&] { return a.sin() * 3; },
        [&] { return full.mean() * b; },
        [&] { return full[below(rows)] + b; },
        [&] { return full.roll(1); },
        [&] { return at::where(a > 0.1, a, b); },
        [&] { return full.cumsum(0) / rows; },
        [&] { return Normal{full, log_stddev(b.sin())}.log_prob(data).atan(); },
        [&] { return at::cat({full.slice(0, 1) * full.slice(0, 0, -1), x.slice(0, 0, 1)}).sin(); }};
    made.push_back(steps[below(std::ssize(steps))]());
  }
  return made.back().sum() + x[4] * made.end()[-2].sum() - 2 * made.end()[-3].square().sum() +
         x.square().sum();
}

TEST(Tape, AgreesWithAutogradOnRandomFunctions) {
  Rng rng(0);
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    // Rounding makes rows repeat.
    const Tensor data = randn(rng, {std::array{3, 9, 37, 1100}.at(seed % 4)}).round();
    expect_on_tape([&](const Tensor& x) { return random_function(x, data, seed); }, seed % 3 == 0 ? 5 : 11);
  }
}

TEST(Tape, IsAccurateOnEveryInstructionSetOverTheWholeRange) {
  using compiler::Op;
  const Tensor sizes = at::logspace(-12, 2.8, 301, 10, at::kDouble), both = at::cat({sizes, -sizes});
  const std::vector<std::tuple<Op, TensorDensity, Tensor>> cases{
      {Op::exp, &Tensor::exp, both},
      {Op::expm1, &Tensor::expm1, both},
      {Op::log, &Tensor::log, sizes.pow(20)},
      {Op::log1p, &Tensor::log1p, sizes},
      {Op::tanh, &Tensor::tanh, both},
      {Op::lgamma, &Tensor::lgamma, sizes.pow(2)},
      {Op::softplus, [](const Tensor& x) { return -at::log_sigmoid(-x); }, both},
      {Op::log_normal_cdf, standard_log_cdf, both}};
  for (const std::string& set : kernels::instruction_sets()) {
    for (const auto& [op, function, at] : cases) {
      compiler::Graph graph(at.numel());
      const compiler::Value each = graph.apply(op, graph.argument());
      // Each element is weighed by one over its size, so that none hides behind the largest.
      const Vector weights = vector_of(1 / (1 + function(at).abs()));
      const compiler::Value weighted =
          graph.apply(Op::multiply, each, graph.constants({{}, weights.data()}, at.numel()));
      Vector own(at.numel()), expected(at.numel());
      const double value =
          compiler::Machine::of_density(graph, graph.sum(weighted, at.numel()), set)(vector_of(at), own);
      const LogDensity reference =
          differentiate([&](const Tensor& x) { return function(x).dot(tensor_of(weights)); });
      EXPECT_NEAR(value, reference(vector_of(at), expected), 1e-11) << set << static_cast<int>(op);
      EXPECT_TRUE(close(tensor_of(own), tensor_of(expected), 1e-10)) << set << static_cast<int>(op);
    }
  }
}

TEST(Tape, TakesManyRowsAndGivesOneResultOnAnyThreads) {
  Rng rng(0);
  const Tensor data = randn(rng, {400'003}), group = at::arange(400'003).div(20'000, "floor");
  const auto function = [&](const Tensor& x) {
    return Bernoulli{logits(x.take(group) * data)}.log_prob(data > 1).mean();
  };
  expect_on_tape(function, 21);
  const LogDensity density = compile(function, 21).density;
  Vector x(21, 0.3), shared(21), single(21);
  const double value = density(x, shared);
  alone([&] { EXPECT_EQ(density(x, single), value); });
  EXPECT_EQ(single, shared);
}

TEST(Tape, TakesALongRecurrence) {
  const auto function = [](const Tensor& x) {
    Tensor state = x[0], total = x[0];
    for (int t = 0; t < 3000; ++t) total = total + (state = x[1].tanh() * state + std::sin(t)).square();
    return total;
  };
  expect_on_tape(function, 2);
}

TEST(Tape, LeavesToLibTorchOnlyTheOperationsThatItLacks) {
  expect_on_tape([](const Tensor& x) { return (x.asinh() * x).sum(); }, 4, "tape, which calls aten::asinh");
  expect_on_tape([](const Tensor& x) { return (x * (x * 4).to(at::kLong)).sum(); }, 4,
                 "tape, which calls aten::_to_copy");
  const auto sorted = [](const Tensor& x) {
    const auto [values, order] = x.sort();
    return values.cumsum(0).square().sum() + x.exp().index({order})[0] * x.clone().cosh_()[1];
  };
  expect_on_tape(sorted, 4, "tape, which calls aten::cosh_, aten::index, aten::sort");
  const auto inverted = [](const Tensor& x) {
    const Tensor matrix = x.view({2, 2}) + 9 * at::eye(2, at::kDouble);
    return matrix.inverse().sum() * matrix.logdet();
  };
  expect_on_tape(inverted, 4, "tape, which calls .*linalg.*");
}

TEST(Tape, TakesTheOtherDistributionsAndTheBijectors) {
  const auto model = [](BayesianNet& bn) {
    const Tensor scale = bn.stochastic("scale", HalfStudentT{3, 1}), two = f64({0.0, 0.0});
    const Tensor root = bn.stochastic("root", LkjCholesky{3, 1 + scale});
    const Tensor three =
        bn.stochastic("three", MultivariateNormal::from_covariance(
                                   f64({0, 0, 0}), root.mm(root.t()) + scale * at::eye(3, at::kDouble)));
    const Tensor cuts = bn.stochastic("cuts", Ordered{Normal{two, stddev(1.0)}});
    const Tensor above = bn.stochastic("above", Flat{two, {.lower = cuts}});
    bn.stochastic("between", Truncated{StudentT{2 + scale, three[0], 1}, {cuts[0], cuts[1]}});
    bn.stochastic("cauchy", Truncated{Cauchy{three[1], scale}, {.upper = 2}});
    bn.stochastic("matrix", MatrixNormal{at::zeros({3, 3}, at::kDouble), root, root});
    bn.stochastic("concrete", Concrete{0.5, logits(three)});
    bn.stochastic("log concrete", ExpConcrete{0.5, logits(three)});
    bn.stochastic("relaxed", BinConcrete{0.5, logits(two + scale)});
    bn.stochastic("share", Transformed{Independent{Normal{above, stddev(1.0)}, 1}, Sigmoid{}});
    bn.stochastic("size", Transformed{Laplace{0, scale}, Exp{}});
    bn.stochastic("moved", Transformed{Normal{two, stddev(1.0)}, Affine{cuts, above}});
    bn.stochastic("hot", OneHotCategorical{logits(three)});
    bn.stochastic("rating", OrderedLogistic{three, cuts});
    bn.stochastic("events", Truncated{Poisson{log_rate(three)}, {.lower = 1}});
    bn.stochastic("counts", Censored{NegativeBinomial{log_rate(three), scale}, {.above = three > -9}});
    bn.stochastic("times", Censored{Gamma{scale, rate(three.exp())},
                                    {.above = f64({1, 0, 0}), .below = f64({0, 0, 1})}});
  };
  const Tensor some = f64({1, 2, 2});
  const Conditioned problem{
      model,
      {{"hot", f64({0, 1, 0})}, {"rating", some}, {"events", some}, {"counts", some}, {"times", some}}};
  const LatentSpace space(problem);
  expect_on_tape([&](const Tensor& free) { return space.log_joint(problem, free); }, space.size());
  // A spline has to look its bins up.
  const auto spline = [](const Tensor& x) {
    const RationalQuadratic map = RationalQuadratic::from_parameters(x.slice(0, 1), 3);
    return map.forward(x[0]).log_det + map.inverse(x[0]).value;
  };
  expect_on_tape(spline, 12, "tape.*");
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
  EXPECT_THAT(path_of([](const Tensor& x) { return x.masked_select(x > 0).sum() + x[0]; }),
              HasSubstr("its shape depends"));
  EXPECT_THAT(path_of([](const Tensor& x) { return x.sum() * x.const_data_ptr<double>()[0]; }),
              HasSubstr("other numbers"));
}

}  // namespace
}  // namespace credence::test
