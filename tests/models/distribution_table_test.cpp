// Each distribution against SciPy's values, its draws against its density, and its gradients.

#include <any>

#include <torch/csrc/autograd/autograd.h>

#include "credence/models/distributions/all.h"
#include "credence/tests/models/references.h"

namespace credence::test {
namespace {

using Parameters = std::vector<Tensor>;

/// Any distribution. What it lacks is undefined.
struct Erased {
  template <Distribution D>
  Erased(const D& own)  // NOLINT(google-explicit-constructor)
      : log_prob([=](const Tensor& value) { return own.log_prob(value); }),
        sample([=](Rng& rng, at::IntArrayRef shape) { return own.sample(rng, shape); }),
        inside([=](const Tensor& value) { return in_support(own, value); }),
        reparameterized(D::kReparameterized),
        support(support_of(own)),
        batch(own.batch_shape()),
        event(own.event_shape()),
        held(own) {
    if constexpr (requires { own.mean(); }) summaries = {{"mean", own.mean()}, {"variance", own.variance()}};
    if constexpr (requires { own.entropy(); }) summaries["entropy"] = own.entropy();
    if constexpr (requires { kl_divergence(own, own); })
      kl = [=](const Erased& other) { return kl_divergence(own, std::any_cast<D>(other.held)); };
  }

  std::function<Tensor(const Tensor&)> log_prob;
  std::function<Tensor(Rng&, at::IntArrayRef)> sample;
  std::function<Tensor(const Tensor&)> inside;
  bool reparameterized;
  Support support;
  Shape batch, event;
  std::any held;
  std::map<std::string, Tensor> summaries;
  std::function<Tensor(const Erased&)> kl;
};

struct TableRow {
  std::string name;
  Erased (*make)(const Parameters&);
  std::size_t fixed = 0;  ///< The first parameters, which set the support and are not varied.

  friend void PrintTo(const TableRow& row, std::ostream* out) { *out << row.name; }
};

// clang-format off
const std::vector<TableRow> kTable{
    {"Normal", [](const Parameters& p) -> Erased { return Normal{p[0], stddev(p[1])}; }},
    {"Laplace", [](const Parameters& p) -> Erased { return Laplace{p[0], p[1]}; }},
    {"Cauchy", [](const Parameters& p) -> Erased { return Cauchy{p[0], p[1]}; }},
    {"StudentT", [](const Parameters& p) -> Erased { return StudentT{p[0], p[1], p[2]}; }},
    {"FoldNormal", [](const Parameters& p) -> Erased { return FoldNormal{p[0], stddev(p[1])}; }},
    {"HalfNormal", [](const Parameters& p) -> Erased { return HalfNormal{stddev(p[0])}; }},
    {"HalfCauchy", [](const Parameters& p) -> Erased { return HalfCauchy{p[0]}; }},
    {"HalfStudentT", [](const Parameters& p) -> Erased { return HalfStudentT{p[0], p[1]}; }},
    {"LogNormal", [](const Parameters& p) -> Erased { return LogNormal{p[0], stddev(p[1])}; }},
    {"ExpOfNormal", [](const Parameters& p) -> Erased { return Transformed{Normal{p[0], stddev(p[1])}, Exp{}}; }},
    {"Exponential", [](const Parameters& p) -> Erased { return Exponential{rate(p[0])}; }},
    {"Gamma", [](const Parameters& p) -> Erased { return Gamma{p[0], rate(p[1])}; }},
    {"InverseGamma", [](const Parameters& p) -> Erased { return InverseGamma{p[0], p[1]}; }},
    {"Uniform", [](const Parameters& p) -> Erased { return Uniform{p[0], p[1]}; }, 2},
    {"Beta", [](const Parameters& p) -> Erased { return Beta{p[0], p[1]}; }},
    {"BinConcrete", [](const Parameters& p) -> Erased { return BinConcrete{p[0], logits(p[1])}; }},
    {"Bernoulli", [](const Parameters& p) -> Erased { return Bernoulli{logits(p[0])}; }},
    {"Poisson", [](const Parameters& p) -> Erased { return Poisson{rate(p[0])}; }},
    {"Binomial", [](const Parameters& p) -> Erased { return Binomial{p[0], logits(p[1])}; }, 1},
    {"NegativeBinomial", [](const Parameters& p) -> Erased { return NegativeBinomial{rate(p[0]), p[1]}; }},
    {"PoissonByLog", [](const Parameters& p) -> Erased { return Poisson{log_rate(p[0])}; }},
    {"NegativeBinomialByLog", [](const Parameters& p) -> Erased { return NegativeBinomial{log_rate(p[0]), p[1]}; }},
    {"Dirichlet", [](const Parameters& p) -> Erased { return Dirichlet{p[0]}; }},
    {"Multinomial", [](const Parameters& p) -> Erased { return Multinomial{p[0], logits(p[1])}; }, 1},
    {"OneHotCategorical", [](const Parameters& p) -> Erased { return OneHotCategorical{logits(p[0])}; }},
    {"Concrete", [](const Parameters& p) -> Erased { return Concrete{p[0], logits(p[1])}; }},
    {"ExpConcrete", [](const Parameters& p) -> Erased { return ExpConcrete{p[0], logits(p[1])}; }},
    {"MatrixNormal", [](const Parameters& p) -> Erased { return MatrixNormal{p[0], p[1], p[2]}; }},
};
// clang-format on

class DistributionTable : public ::testing::TestWithParam<TableRow> {
 protected:
  static constexpr std::int64_t kDraws = 50'000;

  void SetUp() override {
    reference = reference_named(GetParam().name);
    for (const auto& parameter : reference["parameters"]) parameters.push_back(tensor_in(parameter));
  }

  [[nodiscard]] Erased make() const { return GetParam().make(parameters); }

  /// A copy of the parameters for each draw, so that each has a gradient of its own.
  Parameters for_each_draw() {
    for (Tensor& parameter : parameters)
      parameter = with_sample_axes(parameter, {kDraws}).clone().requires_grad_();
    return {parameters.begin() + static_cast<std::ptrdiff_t>(GetParam().fixed), parameters.end()};
  }

  nlohmann::json reference;
  Parameters parameters;
  Rng rng{3};
};

TEST_P(DistributionTable, HasTheReferenceValues) {
  const Erased own = make();
  EXPECT_TRUE(close(own.log_prob(tensor_in(reference["values"])), tensor_in(reference["log_prob"]), 1e-9));
  for (const auto& [name, value] : own.summaries) {
    if (!reference.contains(name)) continue;
    EXPECT_TRUE(value.allclose(tensor_in(reference[name]), 1e-9, 1e-9, /*equal_nan=*/true)) << name << value;
  }
}

TEST_P(DistributionTable, SupportHoldsItsDrawsAndNothingThatIsNotFinite) {
  const Erased own = make();
  const Tensor draws = own.sample(rng, {200});
  EXPECT_TRUE(own.inside(draws).all().item<bool>());
  for (const double wild : {std::nan(""), HUGE_VAL, -HUGE_VAL})
    EXPECT_FALSE(own.inside(at::full_like(draws, wild)).any().item<bool>()) << wild;
}

TEST_P(DistributionTable, FollowsTheShapeLawOnEveryDeviceAndDtype) {
  for (Tensor& parameter : parameters) parameter = with_sample_axes(parameter, {4, 5});
  for (const at::Device device : devices()) {
    Parameters single = parameters;
    for (Tensor& parameter : single) parameter = parameter.to(device, at::kFloat);
    const Erased own = GetParam().make(single);
    Shape expected{7, 6, 4, 5};
    expected.insert(expected.end(), own.event.begin(), own.event.end());
    const Tensor draws = own.sample(rng, {7, 6});
    EXPECT_EQ(own.batch, (Shape{4, 5}));
    EXPECT_EQ(draws.sizes().vec(), expected);
    EXPECT_EQ(own.log_prob(draws).scalar_type(), at::kFloat);
    EXPECT_TRUE(close(own.log_prob(draws), make().log_prob(draws.to(at::kCPU, at::kDouble)), 1e-3));
    EXPECT_THAT(refusal([&] { return own.log_prob(draws[0][0][0].unsqueeze(1).unsqueeze(1)); }),
                HasSubstr("[5, 1, 1"));
  }
}

TEST_P(DistributionTable, DrawsHaveItsMomentsEntropyAndKl) {
  const Erased own = make();
  const Tensor draws = own.sample(rng, {kDraws});
  EXPECT_TRUE(own.log_prob(draws).isfinite().all().item<bool>());
  if (own.summaries.contains("mean") && own.summaries.at("mean").isfinite().all().item<bool>()) {
    EXPECT_TRUE(averages(draws, own.summaries.at("mean")));
    EXPECT_TRUE(averages((draws - own.summaries.at("mean")).square(), own.summaries.at("variance")));
  }
  if (own.summaries.contains("entropy")) {
    EXPECT_TRUE(averages(-own.log_prob(draws), own.summaries.at("entropy")));
  }
  if (!own.kl) return;
  for (std::size_t i = GetParam().name == "Binomial" ? 1 : 0; i < parameters.size(); ++i)
    parameters[i] = parameters[i] * (1.3 + 0.4 * static_cast<double>(i));
  EXPECT_TRUE(averages(own.log_prob(draws) - make().log_prob(draws), own.kl(make())));
}

// The mean gradient of the log density vanishes only if it is normalized and the draws follow it.
TEST_P(DistributionTable, ScoreHasMeanZero) {
  const Parameters varied = for_each_draw();
  if (varied.empty()) GTEST_SKIP() << "its support moves";
  const Erased own = make();
  for (const Tensor& score :
       torch::autograd::grad({own.log_prob(own.sample(rng, {}).detach()).sum()}, varied))
    EXPECT_TRUE(averages(score, f64(0)));
}

TEST_P(DistributionTable, ReparameterizedGradientsAgreeWithTheScoreFunctions) {
  const Parameters varied = for_each_draw();
  const Erased own = make();
  const Tensor draws = own.sample(rng, {});
  EXPECT_EQ(draws.requires_grad(), own.reparameterized);
  if (!own.reparameterized || varied.empty()) return;
  const Tensor bounded = (draws.reshape({kDraws, -1}).select(1, -1) - 0.3).tanh();
  const Tensor gap = bounded - bounded.detach() * own.log_prob(draws.detach());
  for (const Tensor& gradient : torch::autograd::grad({gap.sum()}, varied))
    EXPECT_TRUE(averages(gradient, f64(0)));
}

// By importance sampling in the free numbers, which checks the log-determinant that samplers rely on.
TEST_P(DistributionTable, IntegratesToOneOverItsSupport) {
  const Erased own = make();
  if (own.support.kind == Support::Kind::discrete || own.event.size() > 1)
    GTEST_SKIP() << "it has no free numbers, or too many";
  const Cauchy proposal{at::zeros(own.support.free_shape(own.event), at::kDouble), 2};
  const Tensor free = proposal.sample(rng, {kDraws}).clamp(-30, 30);
  const auto [value, log_det] = own.support.constrain(free);
  const auto each = [](const Tensor& terms) {
    return terms.dim() == 0 ? terms : terms.reshape({kDraws, -1}).sum(1);
  };
  const Tensor inside = each(free.abs() == 30) == 0;
  const Tensor weights = (own.log_prob(value) + each(log_det) - each(proposal.log_prob(free))).exp() * inside;
  EXPECT_TRUE(averages(weights, f64(GetParam().name == "Cauchy" ? 2 * std::atan(15) / M_PI : 1)));
}

INSTANTIATE_TEST_SUITE_P(All, DistributionTable, ::testing::ValuesIn(kTable),
                         [](const auto& named) { return named.param.name; });

TEST(Distributions, NumbersFollowTheTensorsBesideThemAndAreChecked) {
  Rng rng(0);
  EXPECT_EQ((StudentT{4, at::zeros({2, 3}), 2}.sample(rng).sizes().vec()), (Shape{2, 3}));
  EXPECT_EQ((Binomial{at::tensor({3, 4}), logits(at::zeros({}))}.sample(rng).scalar_type()), at::kFloat);
  EXPECT_THAT(refusal([] { return Gamma{1, rate(0)}; }), HasSubstr("a rate must be positive"));
  EXPECT_THAT(refusal([] { return Uniform{2, 1}; }), HasSubstr("not below"));
  EXPECT_THAT(refusal([] { return Beta{at::ones({3}), at::ones({3, 1})}; }), HasSubstr("[3, 1]"));
}

TEST(Distributions, TinyConcentrationsGiveFiniteDraws) {
  Rng rng(0);
  const Dirichlet sparse{at::full({3}, 1e-3)};
  const Tensor draws = sparse.sample(rng, {2000});
  EXPECT_TRUE(sparse.log_prob(draws).isfinite().all().item<bool>());
  EXPECT_GT(number(draws.amax(1).mean()), 0.99);
}

TEST(Distributions, ABagOfWordsHasNoCoefficientAndNoDraws) {
  Rng rng(0);
  const UnnormalizedMultinomial words{logits(f64({1, 3}).log())};
  EXPECT_TRUE(close(words.log_prob(f64({2, 1})), f64(std::log(0.25 * 0.25 * 0.75))));
  EXPECT_THAT(refusal([&] { return UnnormalizedMultinomial::sample(rng); }), HasSubstr("no length"));
}

TEST(Distributions, KlOfMultivariateNormalsMatchesItsDraws) {
  Rng rng(0);
  const auto random = [&] {
    return MultivariateNormal{randn(rng, {3}), log_stddev(0.3 * randn(rng, {3})), randn(rng, {3, 3})};
  };
  const MultivariateNormal q = random(), p = random();
  const Tensor draws = q.sample(rng, {50'000});
  EXPECT_TRUE(averages(q.log_prob(draws) - p.log_prob(draws), kl_divergence(q, p)));
}

}  // namespace
}  // namespace credence::test
