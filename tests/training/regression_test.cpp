// Formulas, and regressions against closed forms and simulation-based calibration.

#include "credence/models/distributions/all.h"
#include "credence/tests/training/tables.h"
#include "credence/training/pipeline/regression/answers.h"
#include "credence/training/samplers/log_density.h"

namespace credence::test {
namespace {

/// The names of a formula's columns, for features x, z, a with two levels, and b with three.
std::string columns_of(const std::string& text) {
  const std::vector<Feature> features{{"x"},
                                      {"z"},
                                      {"a", ColumnKind::category, {}, {"q", "p"}},
                                      {"b", ColumnKind::category, {}, {"10", "9", "11"}}};
  const Formula formula(text, {"x", "z", "a", "b"});
  const Design design(formula, features,
                      Design::learn(formula, features, f64({{1, 2, 0, 0}, {2, 3, 1, 1}, {4, 1, 1, 2}})));
  std::string names;
  for (const Design::Column& column : CoefficientLayout(design, Response::poisson, {}).reported)
    names += column.name + ";";
  return names;
}

TEST(Formula, ExpandsAsInR) {
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"y ~ x*a", "x;a=q;x:a=q;intercept;"},
           {"y ~ x:a", "x:a=p;x:a=q;intercept;"},
           {"y ~ 0 + a + b", "a=p;a=q;b=10;b=11;"},
           {"y ~ a/x - 1", "a=p;a=q;a=p:x;a=q:x;"},
           {"y ~ (x + z + a)^2 - x:z", "x;z;a=q;x:a=q;z:a=q;intercept;"},
           {"y ~ C(b, ref = 11) + C(a, Sum)", "b=9;b=10;a=p;intercept;"},
           {"`y` ~ log(x + 1) + I(z^2) + offset(log(z))", "log(x+1);I(z^2);intercept;"},
           {"y ~ . - z + (1 | b)", "x;a=q;intercept;sd(intercept | b);"},
           {"y ~ (x | a) + (x || b)",
            "intercept;sd(intercept | a);sd(x | a);cor(intercept, x | a);sd(intercept | b);sd(x | b);"},
           {"y ~ s(x, k = 3) + (0 + z | a/b)", "s(x,k=3);intercept;sd(z | a);sd(z | a:b);sd(s(x,k=3));"}}) {
    EXPECT_EQ(columns_of(text), expected) << text;
  }
}

TEST(Formula, PointsAtItsMistake) {
  for (const std::string marked : {"y ~ x + @* z", "y @x", "y ~ (x | a@", "y ~ x @| a", "y ~ x@^2",
                                   "y ~ é + @system(1)", "y ~ @`x", "y ~ x + @2", "y ~ s(x)@:a",
                                   "y ~ (1 | @log(x))", "y ~ s(x, k = @1)", "@cbind(a, b) ~ x", "y ~ x +@"}) {
    std::string text = marked;
    text.erase(marked.find('@'), 1);
    const std::string caret = std::string(2 + marked.find('@') - (marked.contains("é") ? 1 : 0), ' ') + "^";
    EXPECT_THAT(refusal([&] { return Formula(text); }),
                ::testing::EndsWith(c10::str("\n  ", text, "\n", caret)));
  }
  EXPECT_THAT(refusal([] { return Formula("y ~ " + std::string(5000, '(')); }), HasSubstr("too deep"));
}

TEST(Formula, AnyTextIsParsedOrRefused) {
  samplers::Random random(0);
  const std::vector<std::string> pieces{"x", "a", "b", "z", "+",  "+",  "-",    "*", ":", "/",
                                        "(", ")", "|", "1", "^2", "s(", "log(", ".", "C("};
  int parsed = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    std::string text = "y~";
    for (int i = 0; i <= trial % 7; ++i)
      text += pieces[static_cast<std::size_t>(random.uniform() * 19)] + " ";
    parsed += refusal([&] { return columns_of(text); }) == "(nothing was thrown)" ? 1 : 0;
  }
  EXPECT_GT(parsed, 100);
}

TEST(RegressionAnswers, AreTheFamilysOwnWhenTheDrawsAgree) {
  const auto check = [](Response family, const auto& exact, const Tensor& y) {
    const Tensor same = at::ones({64}, at::kDouble), values = y.unsqueeze(1);
    const auto answer =
        observe(family, {3 * same.expand({y.numel(), 64}), family == Response::poisson ? Tensor{} : 2 * same,
                         family == Response::student_t ? 3 * same : Tensor{}, at::full_like(values, 100)});
    const auto cdf = [&](const Tensor& x) { return log_tails(exact, x).below.exp(); };
    EXPECT_TRUE(close(answer->log_prob(values, {}), exact.log_prob(y), 1e-4)) << name_of(family);
    EXPECT_TRUE(close(answer->cdf(values).squeeze(1), cdf(y), 3e-3)) << name_of(family);
    EXPECT_TRUE(close(answer->moments().std[0][0], exact.variance().sqrt(), 1e-4)) << name_of(family);
    const Tensor levels = f64({0.001, 0.3, 0.95}), ends = answer->quantile(levels)[0][0];
    EXPECT_LT(number((levels - cdf(ends)).max()), 1e-4) << name_of(family);
    EXPECT_LT(number((cdf(is_of_counts(family) ? ends - 1 : ends) - levels).max()), 1e-4) << name_of(family);
  };
  const Tensor y = f64({1, 4, 20, 60});
  check(Response::normal, Normal{f64(3), stddev(2.0)}, y);
  check(Response::student_t, StudentT{3, 3, 2}, y);
  check(Response::lognormal, LogNormal{3, stddev(2.0)}, y);
  check(Response::gamma, Gamma{2, rate(2 / std::exp(3))}, y);
  check(Response::poisson, Poisson{log_rate(f64(3))}, y);
  check(Response::negative_binomial, NegativeBinomial{log_rate(f64(3)), 2}, y);
  check(Response::binomial, Binomial{100, logits(f64(3))}, f64({40, 90, 95, 99}));
}

TEST(Regression, WithWeakPriorsIsLeastSquaresAndPredictsByStudentsT) {
  Rng rng(0);
  const Tensor x = 1e4 + randn(rng, {40}), y = 5e6 + 300 * x + 100 * randn(rng, {40});
  const Pipeline model = fit("regression", Table{{number_column("x", x), number_column("y", y)}},
                             {.model = {{"formula", "y ~ x"}}})
                             .pipeline;
  const Tensor centered = x - x.mean(), slope = centered.dot(y) / centered.dot(centered);
  const double noise = number((y - y.mean() - slope * centered).norm()) / std::sqrt(38),
               error = noise / number(centered.norm());
  const Coefficient& found = model.description().coefficients[0];
  EXPECT_NEAR(found.mean, number(slope), 0.08 * error);
  EXPECT_NEAR(found.upper_95 - found.lower_95, 2 * 2.024 * error, 0.3 * error);
  const Table far = model.predict({{{"x", {number(x.mean()) + 8}}}});
  const double half = 1.686 * std::sqrt(noise * noise * (1 + 1.0 / 40) + 64 * error * error);
  EXPECT_NEAR(far.resolve("y_q0.95").values[0], number(y.mean() + 8 * slope) + half, 0.08 * half);
}

/// Draws parameters from the priors and rows from the model, and fits. If the posterior is right, the truth's
/// rank among its draws is uniform (Talts et al., 2018).
class RegressionCalibration : public ::testing::TestWithParam<const char*> {};

TEST_P(RegressionCalibration, GivesTheTruthUniformRanks) {
  constexpr std::int64_t kFits = 120, kRows = 80, kGroups = 8;
  const std::string family = GetParam();
  Rng rng(1);
  const Tensor group = at::arange(kRows) % kGroups, raw = randn(rng, {kRows}),
               x = (raw - raw.mean()) / raw.std(false);
  std::vector<Tensor> ranks;
  std::int64_t divergences = 0;
  for (std::uint64_t seed = 0; seed < kFits; ++seed) {
    const Tensor fixed = 2.5 * randn(rng, {2}), deviation = HalfStudentT{3, 1}.sample(rng).clamp_max(6),
                 effects = deviation * randn(rng, {kGroups});
    const Tensor predictor = fixed[0] * x + fixed[1] + effects.take(group),
                 cutpoints = Ordered{Normal{f64({0, 0}), stddev(5.0)}}.sample(rng);
    const Tensor y = family == "bernoulli" ? Bernoulli{logits(predictor)}.sample(rng)
                     : family == "binomial"
                         ? Binomial{12, logits(predictor)}.sample(rng)
                         : OrderedLogistic{predictor - fixed[1], cutpoints}.sample(rng).to(at::kDouble);
    // Leaving out data sets by their rows alone keeps the ranks uniform.
    if (family != "binomial" && std::get<0>(at::_unique(y)).numel() < (family == "ordinal" ? 3 : 2)) continue;
    const Table rows{{number_column("x", x), number_column("g", group), number_column("y", y),
                      number_column("n", at::full({kRows}, 12))}};
    const Json options{{"formula", family == "binomial" ? "y | trials(n) ~ x + (1 | g)" : "y ~ x + (1 | g)"},
                       {"family", family},
                       {"chains", 2},
                       {"warmup", 150},
                       {"draws", 256}};
    const Pipeline model = fit("regression", rows, {.model = options, .training = {.seed = seed}}).pipeline;
    const Tensor draws = model.tensors().at("draws");
    const Tensor truth =
        at::hstack({fixed[0], family == "ordinal" ? cutpoints : fixed[1], deviation, effects[0]});
    ranks.push_back((draws.slice(0, 0, truth.numel()) < truth.unsqueeze(1)).to(at::kDouble).mean(1));
    divergences += model.description().diagnostics.value_or(PosteriorChecks{}).divergences;
  }
  // This is Kolmogorov's test at a level of 0.001.
  const std::int64_t count = std::ssize(ranks);
  const Tensor even = (at::arange(count) + 0.5).unsqueeze(1) / count;
  EXPECT_GT(count, kFits / 3);
  EXPECT_LT(number((std::get<0>(at::stack(ranks).sort(0)) - even).abs().max()), 1.95 / std::sqrt(count));
  EXPECT_EQ(divergences, 0);
}

INSTANTIATE_TEST_SUITE_P(Families, RegressionCalibration,
                         ::testing::Values("bernoulli", "binomial", "ordinal"));

}  // namespace
}  // namespace credence::test
