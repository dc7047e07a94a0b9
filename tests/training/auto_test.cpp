// `auto`, and targets as they come.

#include <ATen/Parallel.h>

#include "credence/datasets/problems.h"
#include "credence/models/distributions/normal.h"
#include "credence/tests/training/tables.h"

namespace credence::test {
namespace {

Pipeline fit_auto(const Table& table, std::vector<std::string> targets = {"y"}, double effort = 0.1) {
  return fit("auto", table, {.targets = std::move(targets), .model = {{"effort", effort}}}).pipeline;
}

TEST(Auto, FindsTheFewFeaturesThatMatterAndIsCalibrated) {
  const auto target = [](const Tensor& x, const Tensor& noise) {
    return (2 * x[0]).sin() + x[1].abs() + 0.3 * noise;
  };
  const Pipeline model = fit_auto(made_of(600, 20, 0, target), {"y"}, 0.4);
  const Scores scores = model.evaluate(made_of(3000, 20, 1, target));
  EXPECT_LT(scores.nll, kEntropyOfANormal + std::log(0.3) + 0.15);
  EXPECT_NEAR(scores.coverage_90, 0.9, 0.035);
  EXPECT_EQ(model.description().ensemble[0].name, "selective");
}

TEST(Auto, ClaimsNoGainOnNoise) {
  const auto target = [](const Tensor& /*x*/, const Tensor& noise) { return noise; };
  const Pipeline model = fit_auto(made_of(400, 10, 0, target));
  EXPECT_LT(model.evaluate(made_of(3000, 10, 1, target)).nll, kEntropyOfANormal + 0.04);
  EXPECT_LT(stored(model)["search"]["over_baseline"]["nats"], 0.03);
}

TEST(Auto, FindsSharpThresholdsInNumbersAndInClasses) {
  const auto steps = [](const Tensor& x) {
    return 3.0 * (x[0] > 0.7) * (x[1] < 0) + 2.0 * (x[2].abs() < 0.3);
  };
  const auto numbers = [&](const Tensor& x, const Tensor& noise) { return steps(x) + 0.3 * noise; };
  const Scores scores = fit_auto(made_of(2000, 8, 0, numbers)).evaluate(made_of(3000, 8, 1, numbers));
  EXPECT_LT(scores.rmse, 0.36);
  EXPECT_NEAR(scores.coverage_90, 0.9, 0.035);
  const auto classes = [&](const Tensor& x, const Tensor& /*noise*/) { return steps(x) > 1; };
  EXPECT_LT(fit_auto(made_of(2000, 8, 0, classes)).evaluate(made_of(3000, 8, 1, classes)).nll, 0.02);
}

TEST(Auto, KeepsItsBestModelWhenInterruptedAndResumesExactly) {
  const TemporaryFolder folder;
  const Table table = mixed_table(400, 0), test = mixed_table(2000, 1);
  const FitOptions options{.targets = {"y"}, .model = {{"effort", 0.03}}};
  std::vector<double> shares;
  int all_runs = 0;
  FitOptions watched = options;
  watched.callbacks = {.on_progress = [&](const Check&, double done) { shares.push_back(done); },
                       .on_check = [&](const Check&) { return ++all_runs > 0; }};
  const Pipeline whole = fit("auto", table, watched).pipeline;
  whole.save(folder / "whole");
  EXPECT_TRUE(std::ranges::is_sorted(shares));
  EXPECT_NEAR(shares.back(), 1, 0.05);

  for (const int stop_after : {1, all_runs - 10}) {
    std::atomic<bool> stop = false;
    int runs = 0;
    FitOptions stopped = options;
    stopped.checkpoint = folder / std::to_string(stop_after);
    stopped.callbacks = {.on_check = [&](const Check&) { return !(stop = stop || ++runs == stop_after); },
                         .interrupt = &stop};
    EXPECT_EQ(fit("auto", table, stopped).summary.outcome, Outcome::interrupted);
    const Scores so_far = Pipeline::load(stopped.checkpoint).evaluate(test);
    EXPECT_LT(so_far.nll, whole.evaluate(test).nll + 0.3);
    EXPECT_NEAR(so_far.coverage_90, 0.9, 0.05);

    runs = 0;
    stopped.resume = true;
    stopped.callbacks = {.on_check = [&](const Check&) { return ++runs > 0; }};
    fit("auto", table, stopped).pipeline.save(folder / "resumed");
    EXPECT_LE(runs, all_runs - stop_after);
    EXPECT_TRUE(contents_of(folder / "whole") == contents_of(folder / "resumed"));
  }
}

TEST(Auto, ReadsTheKindOfTheTarget) {
  const Table table = mixed_table(200, 0);
  const auto names = [&](const Table& rows, std::vector<std::string> targets) {
    return fit_auto(rows, std::move(targets), 0.01).predict(rows).names();
  };
  using ::testing::Contains, ::testing::IsSupersetOf;
  EXPECT_THAT(names(table, {"color"}), Contains("color_p_green"));
  EXPECT_THAT(names(made_of(200, 1, 0, [](auto& x, auto&) { return x[0] > 0; }), {"y"}), Contains("y_p_1"));
  EXPECT_THAT(names(table, {"y", "time"}), IsSupersetOf({"y_std_epistemic", "time_mean", "novelty"}));
  Rng rng(0);
  EXPECT_THAT(fit_auto(table, {}, 0.01).sample(3, rng).names(),
              ::testing::ElementsAre("time", "size", "color", "y", "label"));
}

TEST(Auto, GivesOneModelOnAnyNumberOfThreads) {
  const TemporaryFolder folder;
  const int before = at::get_num_threads();
  for (const int threads : {1, 3}) {
    at::set_num_threads(threads);
    fit_auto(mixed_table(300, 0), {"y"}, 0.02).save(folder / std::to_string(threads));
  }
  at::set_num_threads(before);
  EXPECT_TRUE(contents_of(folder / "1") == contents_of(folder / "3"));
}

TEST(Targets, ALogNormalPriceHasItsClosedFormsAndIsNeverNegative) {
  const auto target = [](const Tensor& x, const Tensor& noise) {
    return (10 + 2 * x[0] + 0.6 * noise).exp();
  };
  for (const char* name : {"mdn", "flow", "bnn"}) {
    SCOPED_TRACE(name);
    const Json options = name == std::string("mdn") ? Json{{"components", 1}} : Json::object();
    const Pipeline model =
        fit(name, made_of(8000, 1, 0, target), {.targets = {"y"}, .model = options}).pipeline;
    const Table test = made_of(2000, 1, 1, target);
    EXPECT_NEAR(model.evaluate(test).nll,
                kEntropyOfANormal + std::log(0.6) + number(matrix(test, {"y"}).log().mean()), 0.05);
    const Tensor row =
        matrix(model.predict({{{"x0", {-1}}}}), {"y_mean", "y_std", "y_q0.05", "y_q0.5", "y_mode1"})[0];
    const Tensor expected = f64({0.18, 0.18 + 0.5 * std::log(std::expm1(0.36)), -1.645 * 0.6, 0.0, -0.36});
    EXPECT_TRUE(close(row.log() - 8, expected, 0.07));
    Rng rng(0);
    EXPECT_GE(number(matrix(model.sample({{{"x0", {-9, -3, 40}}}}, 1000, rng)).min()), 0);
  }
}

TEST(Targets, CountsAreWholeAndTheirProbabilitiesAddUpToOne) {
  const auto target = [](const Tensor& x, const Tensor& /*noise*/) {
    return at::poisson(x[0].exp(), Rng(7).generator(at::kCPU));
  };
  const Pipeline model = fit_auto(made_of(3000, 1, 0, target), {"y"}, 0.03);
  double total = 0;
  double mean = 0;
  for (int count = 0; count < 30; ++count) {
    const double probability = std::exp(-model.evaluate({{{"x0", {-1}}, {"y", {1.0 * count}}}}).nll);
    total += probability;
    mean += count * probability;
  }
  EXPECT_NEAR(total, 1, 1e-3);
  const Tensor row =
      matrix(model.predict({{{"x0", {-1}}}}), {"y_mean", "y_std", "y_q0.05", "y_q0.95", "y_mode1"})[0];
  EXPECT_NEAR(number(row[0]), mean, 1e-3);
  EXPECT_TRUE(close(row, f64({std::exp(-1.0), std::exp(-0.5), 0.0, 2.0, 0.0}), 0.05));
}

TEST(Targets, ANegativeValueAfterOnlyPositiveOnesStillHasAScore) {
  const Pipeline model =
      fit("mdn", made_of(300, 1, 0, [](auto&, auto& noise) { return 4 + noise; }), {.targets = {"y"}})
          .pipeline;
  EXPECT_LT(model.evaluate({{{"x0", {0}}, {"y", {-0.1}}}}).nll, 25);
}

TEST(Targets, AFewRowsDoNotDiverge) {
  const auto target = [](const Tensor& x, const Tensor& noise) { return x.sum(0) + noise; };
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const Pipeline model = fit("mdn", made_of(60, 10, seed, target), {.targets = {"y"}}).pipeline;
    EXPECT_LT(model.evaluate(made_of(1000, 10, 9, target)).nll, kEntropyOfANormal + std::log(11) / 2 + 0.3);
  }
}

}  // namespace
}  // namespace credence::test
