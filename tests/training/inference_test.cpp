// Samplers, variational fits and evidence against posteriors that are known exactly.

#include "credence/training/inference/inference.h"

#include "credence/models/distributions/all.h"
#include "credence/tests/training/tables.h"

namespace credence::test {
namespace {

/// A normal of means (1, -20), standard deviations (0.5, 3) and correlation 0.8, times 7.
double tilted(std::span<const double> x, std::span<double> gradient) {
  const double a = (x[0] - 1) / 0.5, b = (x[1] + 20) / 3;
  gradient[0] = -(a - 0.8 * b) / 0.36 / 0.5;
  gradient[1] = -(b - 0.8 * a) / 0.36 / 3;
  return std::log(7 / (2 * M_PI * 0.5 * 3 * 0.6)) - (a * a - 1.6 * a * b + b * b) / 0.72;
}

::testing::AssertionResult is_tilted(const Posterior& posterior, double tolerance) {
  const Tensor z = (posterior["x"] - f64({1, -20})) / f64({0.5, 3.0});
  return close(at::cat({z.mean(0), z.t().cov().flatten()}), f64({0.0, 0.0, 1.0, 0.8, 0.8, 1.0}), tolerance);
}

/// Four conjugate pairs, with every kind of support.
void conjugate(BayesianNet& bn) {
  bn.stochastic("events", Poisson{rate(bn.stochastic("rate", Gamma{2, rate(1)}))});
  bn.stochastic("heads", Binomial{10, logits(bn.stochastic("chance", Beta{1, 1}).logit())});
  bn.stochastic("counts", Multinomial{6, logits(bn.stochastic("shares", Dirichlet{f64({1, 1, 1})}).log())});
  bn.normal("y", bn.deterministic("twice", 2 * bn.normal("mean", f64(0), stddev(0.5))), stddev(1.0));
}

const Observations kConjugateData{
    {"events", f64(5)}, {"heads", f64(2)}, {"counts", f64({0, 2, 4})}, {"y", f64(1)}};

::testing::AssertionResult is_conjugate(const Posterior& posterior, double tolerance) {
  const Tensor draws =
      at::column_stack({posterior["rate"], posterior["chance"], posterior["shares"], posterior["twice"]});
  const Gamma events{7, rate(2)};
  const Beta chance{3, 9};
  const Dirichlet shares{f64({1, 3, 5})};
  const Tensor mean = at::hstack({events.mean(), chance.mean(), shares.mean(), f64(0.5)});
  const Tensor z =
      (draws - mean) / at::hstack({events.variance(), chance.variance(), shares.variance(), f64(0.5)}).sqrt();
  return close(at::cat({z.mean(0), z.std(0, true) - 1}), at::zeros({12}), tolerance);
}

TEST(Mcmc, NutsAndHmcFindACorrelatedNormal) {
  for (const McmcOptions& options :
       {McmcOptions{.draws = 5000}, {.draws = 5000, .dense_mass = true}, {.draws = 5000, .leapfrogs = 7}}) {
    const Posterior posterior = sample_posterior({tilted, 2}, options);
    EXPECT_TRUE(is_tilted(posterior, 0.035));
    EXPECT_THAT(posterior.diagnostics.warnings, ::testing::IsEmpty());
  }
}

TEST(Mcmc, FindsConjugatePosteriorsOnEverySupportAndRepeatsItself) {
  const Problem problem(conjugate, kConjugateData);
  const Posterior posterior = sample_posterior(problem);
  EXPECT_TRUE(is_conjugate(posterior, 0.07));
  EXPECT_EQ(posterior.draws.names()[3], "shares[2]");
  const McmcOptions brief{.warmup = 20, .draws = 5};
  EXPECT_TRUE(sample_posterior(problem, brief)["rate"].equal(sample_posterior(problem, brief)["rate"]));
}

TEST(Mcmc, RunsAModelOnEveryDevice) {
  for (const at::Device device : devices()) {
    const Tensor y = at::ones({100}, device);
    const auto model = [&](BayesianNet& bn) {
      bn.normal("y", bn.normal("m", y.new_zeros({}), stddev(1.0)), stddev(1.0));
    };
    for (const Posterior& posterior :
         {sample_posterior({model, {{"y", y}}}), fit_variational({model, {{"y", y}}}, {.steps = 400})}) {
      EXPECT_NEAR(number(posterior["m"].mean()), 0.990099, 0.01);
      EXPECT_NEAR(number(posterior["m"].std()), 0.099504, 0.007);
    }
  }
}

TEST(Mcmc, SaysPlainlyWhatIsWrong) {
  const auto warnings = [](const Model& model, const McmcOptions& options = {}) {
    return ::testing::PrintToString(sample_posterior({model, {}}, options).diagnostics.warnings);
  };
  const auto funnel = [](BayesianNet& bn) {
    bn.normal("x", f64({0, 0}), log_stddev(bn.normal("v", f64(0), stddev(3.0))));
  };
  const auto two_modes = [](BayesianNet& bn) {
    bn.stochastic("x", Mixture{Categorical{logits(f64({0, 0}))}, Normal{f64({-1, 1}), stddev(0.05)}});
  };
  EXPECT_THAT(warnings(funnel, {.recenters = false}), HasSubstr("steps diverged"));
  const Posterior mended = sample_posterior({funnel, {}});
  EXPECT_TRUE(mended.diagnostics.recentered);
  EXPECT_THAT(mended.diagnostics.warnings, ::testing::IsEmpty());
  EXPECT_NEAR(number(mended["v"].std()), 3, 0.15);
  EXPECT_THAT(warnings(two_modes, {.chains = 12, .draws = 200}), HasSubstr("The chains disagree"));
  EXPECT_THAT(warnings(funnel, {.draws = 2}), HasSubstr("too short"));
  EXPECT_THAT(refusal([&] { return warnings([](BayesianNet& bn) { bn.bernoulli("z", logits(f64(0))); }); }),
              HasSubstr("'z' is discrete"));
  EXPECT_THAT(refusal([&] {
                return sample_posterior(
                    {conjugate, {{"events", f64(-1)}, {"heads", f64(2)}, {"counts", f64({0, 2, 4})}}});
              }),
              HasSubstr("node 'events'"));
  const auto capped = [](BayesianNet& bn) {
    bn.stochastic("y", Uniform{0, bn.stochastic("top", Uniform{0, 1})});
  };
  EXPECT_THAT(refusal([&] { return sample_posterior({capped, {{"y", f64(2)}}}); }),
              HasSubstr("not finite at any start"));
}

TEST(Diagnostics, HaveTheClosedFormsOfAnAutoregression) {
  Draws draws{{{"x", {}}}, {}};
  for (int chain = 0; chain < 4; ++chain) {
    samplers::Random random(chain);
    Vector values{random.normal()};
    while (values.size() < 20'000) values.push_back(0.6 * values.back() + 0.8 * random.normal());
    draws.chains.push_back({values});
  }
  const Marginal mixed = diagnose(draws).marginals[0];
  EXPECT_NEAR(mixed.ess_bulk, 80'000 * 0.4 / 1.6, 1200);
  EXPECT_NEAR(mixed.r_hat, 1, 1e-3);
  for (double& value : draws.chains[3].values) value *= 2;  // which only the folded R-hat sees
  EXPECT_GT(diagnose(draws).marginals[0].r_hat, 1.05);
}

TEST(Diagnostics, ParetoKIsTheShapeOfTheTail) {
  samplers::Random random(0);
  for (const double shape : {0.2, 0.9}) {
    Vector log_ratios(200'000);
    for (double& log_ratio : log_ratios) log_ratio = -shape * std::log(random.uniform());
    EXPECT_NEAR(pareto_k(log_ratios), shape, 0.1);
  }
}

TEST(StochasticSamplers, FindANormalFromNoisyGradients) {
  const auto noisy = [random = samplers::Random(5)](std::span<const double> x,
                                                    std::span<double> gradient) mutable {
    const double value = tilted(x, gradient);
    for (double& slope : gradient) slope += 0.5 * random.normal();
    return value;
  };
  for (const auto& [dynamics, step] : {std::pair{Dynamics::sgld, 0.02},
                                       {Dynamics::psgld, 0.05},
                                       {Dynamics::sghmc, 0.005},
                                       {Dynamics::sgnht, 0.005}}) {
    const StochasticOptions options{
        .dynamics = dynamics, .step_size = step, .warmup = 20'000, .draws = 4000, .thin = 100};
    EXPECT_TRUE(is_tilted(sample_stochastic({noisy, 2}, options), 0.06)) << static_cast<int>(dynamics);
  }
  EXPECT_THROW(sample_stochastic({tilted, 2}, {.dynamics = Dynamics::sgld, .step_size = 10}),
               std::runtime_error);
}

TEST(StochasticSamplers, TakeMinibatchesOfAModel) {
  const Tensor y = at::linspace(0, 2, 100);
  const Problem problem([&](Rng& rng) {
    const auto model = [](BayesianNet& bn) {
      bn.normal("y", bn.normal("m", at::zeros({}), stddev(1.0)), stddev(1.0), {.scale = 4});
    };
    return Conditioned{model, {{"y", y.take(at::randint(100, {25}, rng.generator(at::kCPU), at::kLong))}}};
  });
  const Tensor m = sample_stochastic(
      problem,
      {.step_size = 3e-4, .friction = 0.2, .chains = 2, .warmup = 500, .draws = 1500, .thin = 2})["m"];
  EXPECT_NEAR(number(m.mean()), 0.990099, 0.02);
  EXPECT_NEAR(number(m.std()), 0.099504, 0.015);
  EXPECT_THAT(refusal([&] { return sample_posterior(problem); }), HasSubstr("only sample_stochastic"));
}

TEST(Variational, AFullCovarianceIsExactForANormalAndAMeanFieldIsToldOff) {
  const Posterior full = fit_variational({tilted, 2});
  EXPECT_TRUE(is_tilted(full, 0.04));
  EXPECT_NEAR(full.elbo, std::log(7), 0.01);
  EXPECT_THAT(full.diagnostics.warnings, ::testing::IsEmpty());

  const auto ridge = [](BayesianNet& bn) {
    bn.normal("b", bn.normal("a", at::zeros({3}), stddev(1.0)), stddev(0.1));
  };
  const Posterior narrow = fit_variational({ridge, {}}, {.family = PosteriorFamily::mean_field});
  EXPECT_NEAR(number(narrow["b"].std(0, true).mean()), 0.1, 0.01);
  EXPECT_THAT(narrow.diagnostics.text(), HasSubstr("Pareto k is"));
}

TEST(Variational, AFlowBendsWhereANormalCannot) {
  const auto banana = [](BayesianNet& bn) {
    bn.normal("b", bn.normal("a", f64(0), stddev(1.0)).square(), stddev(0.5));
  };
  EXPECT_LT(fit_variational({banana, {}}, {.steps = 500}).elbo, -0.4);
  EXPECT_GT(fit_variational({banana, {}}, {.family = PosteriorFamily::flow}).elbo, -0.05);
}

TEST(Variational, HandlesConstrainedLatents) {
  EXPECT_TRUE(is_conjugate(fit_variational({conjugate, kConjugateData}, {.steps = 600}), 0.2));
}

TEST(Stein, ParticlesSpreadOverANormal) { EXPECT_TRUE(is_tilted(fit_stein({tilted, 2}), 0.03)); }

TEST(Annealing, MatchesKnownEvidences) {
  const EvidenceEstimate own = log_evidence({tilted, 2});
  EXPECT_NEAR(own.log_evidence, std::log(7), 0.04);
  EXPECT_LT(own.standard_error, 0.02);
  const double exact = number(NegativeBinomial{rate(2), 2}.log_prob(f64(5)) +
                              Normal{f64(0), stddev(std::sqrt(2))}.log_prob(f64(1))) -
                       std::log(11 * 28);
  EXPECT_NEAR(log_evidence({conjugate, kConjugateData}, {.walks = 32, .temperatures = 100}).log_evidence,
              exact, 0.1);

  const Tensor x = f64({-2, -1, 1, 2});
  const auto separated = [&](BayesianNet& bn) {
    bn.bernoulli("y", logits(x * bn.normal("w", f64(0), stddev(1.0))));
  };
  EXPECT_NEAR(log_evidence({separated, {{"y", x > 0}}}).log_evidence, -1.769779, 0.02);
}

TEST(LogisticByNuts, IsExactUnderSeparationAndUpdates) {
  // With the intercept's prior of N(0, 1) too; by quadrature on a grid.
  const Table rows{{{"x", {-2, -1, 1, 2}}, {"y", {0, 0, 1, 1}}}};
  const Tensor grid =
      at::cartesian_prod({at::linspace(-6, 6, 241, at::kDouble), at::linspace(-6, 6, 241, at::kDouble)});
  const Tensor logit = grid.mm(f64({{-2, -1, 1, 2}, {1, 1, 1, 1}}));
  const Tensor mass =
      (Bernoulli{logits(logit)}.log_prob(f64({0, 0, 1, 1})).sum(1) - grid.square().sum(1) / 2).softmax(0);
  const Tensor mean = grid.t().mv(mass);
  const Tensor std = (grid - mean).square().t().mv(mass).sqrt();

  const Json options{{"inference", "nuts"}, {"prior_std", 1}, {"standardize", false}, {"draws", 4000}};
  const Pipeline model = fit("logistic", rows, {.targets = {"y"}, .model = options}).pipeline;
  for (int j = 0; j < 2; ++j) {
    EXPECT_NEAR(model.description().coefficients[j].mean, number(mean[j]), 0.025);
    EXPECT_NEAR(model.description().coefficients[j].std, number(std[j]), 0.02);
  }
  EXPECT_NEAR(number(matrix(model.predict({{{"x", {1}}}}), {"y_p_1"})),
              number(logit.select(1, 2).sigmoid().dot(mass)), 0.01);
  EXPECT_GT(model.update(rows).description().coefficients[0].mean, number(mean[0]) + 0.2);
}

TEST(LogisticByNuts, AgreesWithTheVariationalFitForThreeClassesAndManyRows) {
  const Table rows = mixed_table(2500, 0);
  const auto coefficients = [&](Json model) {
    return fit("logistic", rows, {.targets = {"color"}, .model = std::move(model)})
        .pipeline.description()
        .coefficients;
  };
  const auto sampled = coefficients({{"inference", "nuts"}, {"warmup", 200}, {"draws", 500}});
  for (std::size_t j = 0; const Coefficient& expected : coefficients(Json::object())) {
    const double std = expected.std;
    EXPECT_NEAR(sampled[j].mean, expected.mean, 0.15 * std) << j;
    EXPECT_NEAR(sampled[j++].std, std, 0.1 * std) << j;
  }
}

/// The class "y" is a coin's, whatever the features are.
Table noise_table(std::int64_t rows, int features) {
  Rng rng(0);
  Table table{{number_column("y", randn(rng, {rows}) > 0)}};
  for (int j = 0; j < features; ++j)
    table.columns.push_back(number_column("x" + std::to_string(j), randn(rng, {rows})));
  return table;
}

class EachLogisticInference : public ::testing::TestWithParam<const char*> {
 protected:
  [[nodiscard]] static Pipeline fit_to(const Table& rows) {
    return fit("logistic", rows, {.targets = {"y"}, .model = {{"inference", GetParam()}}}).pipeline;
  }
};

TEST_P(EachLogisticInference, ShrinksToNothingOnNoise) {
  const Table rows = noise_table(300, 20);
  const auto coefficients = fit_to(rows).description().coefficients;
  double squares = 0;
  for (int j = 0; j < 20; ++j) squares += std::pow(coefficients[j].mean, 2);
  // Unshrunk, each weight would have a variance of 4 / rows.
  EXPECT_LT(squares, 0.25 * 20 * 4 / 300);
}

TEST_P(EachLogisticInference, GivesLevelsAsContrastsWithTheCommonest) {
  struct Level {
    double code, yes, no;
    [[nodiscard]] double log_odds() const { return std::log(yes / no); }
    [[nodiscard]] double variance() const { return 1 / yes + 1 / no; }
  };
  const Level rare{0, 400, 200}, common{1, 800, 1200}, missing{NAN, 100, 300};
  Table rows{{{"plan", {}, ColumnKind::category, {"gold", "basic"}}, {"y", {}}}};
  for (const Level& level : {rare, common, missing}) {
    for (int i = 0; i < level.yes + level.no; ++i) {
      rows.columns[0].values.push_back(level.code);
      rows.columns[1].values.push_back(i < level.yes ? 1 : 0);
    }
  }
  std::map<std::string, Coefficient> found;
  for (const auto all = fit_to(rows).description().coefficients; const Coefficient& own : all)
    found[own.name] = own;
  ASSERT_EQ(found.size(), 3);
  for (const auto& [name, level] : {std::pair{"plan=gold", rare}, {"plan is missing", missing}}) {
    const double std = std::sqrt(level.variance() + common.variance());
    EXPECT_EQ(found[name].reference, "basic");
    EXPECT_NEAR(found[name].mean, level.log_odds() - common.log_odds(), 0.3 * std);
    EXPECT_NEAR(found[name].std, std, 0.08 * std);
  }
  const double std = std::sqrt(common.variance());
  EXPECT_NEAR(found["intercept"].mean, common.log_odds(), 0.3 * std);
  // Independent weights add the variance of the intercept's own weight to the commonest level's.
  EXPECT_NEAR(found["intercept"].std, std, (GetParam() == std::string("vi-diagonal") ? 0.4 : 0.08) * std);
}

INSTANTIATE_TEST_SUITE_P(All, EachLogisticInference,
                         ::testing::Values("vi", "laplace", "vi-diagonal", "nuts"));

TEST(LogisticCoefficients, OfThreeClassesNarrowWithTheData) {
  const FitOptions options{.targets = {"color"}, .model = {{"prior_std", 5}}};
  for (const auto all = fit("logistic", mixed_table(2500, 0), options).pipeline.description().coefficients;
       const Coefficient& own : all) {
    EXPECT_TRUE(own.name != "size" || own.std < 0.2) << own.name;
  }
}

TEST(LogisticFit, AStalledSearchHasNotConverged) {
  // So few rows are separable, and logits this wide are beyond the quadrature.
  const Table rows = noise_table(40, 30);
  const auto [model, summary] = fit("logistic", rows, {.targets = {"y"}, .model = {{"prior_std", 1000}}});
  EXPECT_NE(summary.outcome, Outcome::converged);
  EXPECT_THAT(stored(model)["diagnostics"]["warnings"].dump(), HasSubstr("stalled"));
}

TEST(LogisticDiagonal, ShrinksOnNoiseWithMoreFeaturesThanRows) {
  const Table rows = noise_table(100, 600);
  const FitOptions options{.targets = {"y"}, .model = {{"inference", "vi-diagonal"}}};
  EXPECT_LT(stored(fit("logistic", rows, options).pipeline)["options"]["prior_std"], 0.1);
}

TEST(LogisticByNuts, KeepsItsTunedPriorWhenInterrupted) {
  std::atomic<bool> stop = false;
  FitOptions options{.targets = {"y"}, .model = {{"inference", "nuts"}}};
  // Only the sampler reports progress without a check.
  options.callbacks = {.on_progress = [&](const Check& check, double) { stop = stop || check.step == 0; },
                       .interrupt = &stop};
  const auto [model, summary] = fit("logistic", noise_table(300, 20), options);
  EXPECT_EQ(summary.outcome, Outcome::interrupted);
  EXPECT_EQ(model.description().coefficients.size(), 21);
  EXPECT_GT(model.description().options["prior_std"], 0);
}

TEST(LogisticUpdate, KeepsTheParetoWarning) {
  // Separated classes have a posterior that is far from normal.
  const Table rows = noise_table(40, 30);
  const FitOptions options{.targets = {"y"}, .model = {{"inference", "laplace"}, {"prior_std", 10}}};
  const Pipeline first = fit("logistic", rows, options).pipeline;
  ASSERT_THAT(stored(first)["diagnostics"]["warnings"].dump(), HasSubstr("Pareto k"));
  EXPECT_THAT(stored(first.update(rows))["diagnostics"]["warnings"].dump(), HasSubstr("Pareto k"));
}

}  // namespace
}  // namespace credence::test
