#include "credence/models/layers/forest.h"

#include "credence/models/kernels/trees/boosting.h"
#include "credence/tests/support.h"

namespace credence::test {
namespace {

using kernels::TreeLoss;

std::vector<float> plain_floats(const Tensor& values) {
  const Tensor dense = values.to(at::kFloat).contiguous();
  return {dense.const_data_ptr<float>(), dense.const_data_ptr<float>() + dense.numel()};
}

/// Boosts on x [rows, columns].
Forest boosted(const Tensor& x, TreeLoss loss, const Tensor& first, const Tensor& second, int outputs = 1,
               const Tensor& weight = {}, int trees = 60) {
  const auto rows = static_cast<int>(x.size(0)), columns = static_cast<int>(x.size(1));
  kernels::Booster booster({rows, rows, columns, outputs, loss, plain_floats(x.t()), plain_floats(first),
                            plain_floats(second), plain_floats(weight.defined() ? weight : at::ones({rows}))},
                           0.3F, 0);
  for (int i = 0; i < trees; ++i) booster.grow();
  const kernels::Trees& grown = booster.trees();
  return Forest({at::arange(columns), at::ones({columns}), at::tensor(grown.columns).view({trees + 1, -1}),
                 at::tensor(grown.thresholds).view({trees + 1, -1}),
                 at::tensor(grown.leaves).view({trees + 1, -1, outputs})});
}

Tensor sums_at(const Forest& forest, const Tensor& x) { return forest.forward(x.to(at::kFloat)); }

TEST(Boosting, FindsAThresholdBetweenTwoNeighbouringRows) {
  const Tensor x = at::arange(4000.0).unsqueeze(1);
  for (const double edge : {2.5, 1234.5, 3990.5}) {
    const Tensor y = x > edge;
    const Forest forest = boosted(x, TreeLoss::squared, y, y);
    EXPECT_TRUE(close(sums_at(forest, f64({{edge - 0.5}, {edge + 0.5}})), f64({{0}, {1}}), 0.01)) << edge;
  }
}

// With one column of two values, each loss has its minimum in closed form.
TEST(Boosting, EachLossReachesItsOwnMinimum) {
  const Tensor row = at::arange(6000.0).unsqueeze(1), x = row % 2, both = f64({{0}, {1}});
  const Tensor third = row.div(2, "floor") % 3, log_exposure = (1 + third).log();
  const Tensor y = third * (1 + x);
  EXPECT_TRUE(close(sums_at(boosted(x, TreeLoss::squared, y, y, 1, 1 + third), both),
                    f64({{8.0 / 6}, {16.0 / 6}}), 1e-3));
  EXPECT_TRUE(
      close(sums_at(boosted(x, TreeLoss::count, y, log_exposure), both).exp(), f64({{0.5}, {1.0}}), 1e-3));
  EXPECT_TRUE(close(sums_at(boosted(x, TreeLoss::amount, y, 0 * x), both).exp(), f64({{1}, {2}}), 1e-3));
  const Tensor classes = (third > 0) * (1 + x);
  EXPECT_TRUE(close(sums_at(boosted(x, TreeLoss::classes, classes, x, 3), both).softmax(1),
                    f64({{1, 2, 0}, {1, 0, 2}}) / 3, 5e-3));
  EXPECT_TRUE(
      close(sums_at(boosted(x, TreeLoss::classes, third > x, x), both).sigmoid(), f64({{2}, {1}}) / 3, 1e-3));
  // A value that is only known to be over 0 says nothing against a mean of 1.5.
  EXPECT_TRUE(
      close(sums_at(boosted(x, TreeLoss::squared, third, at::where(third == 0, HUGE_VAL, third)), both),
            f64({{1.5}, {1.5}}), 1e-3));
}

TEST(Forest, ThePlanMatchesTheTensorOperations) {
  Rng rng(0);
  const Tensor x = randn(rng, {777, 5}).to(at::kFloat);
  for (const int outputs : {1, 3}) {
    const Tensor y = x.narrow(1, 0, outputs) * x.narrow(1, 2, outputs);
    const Forest forest = boosted(x, TreeLoss::squared, y, y, outputs, {}, 70);
    const Tensor expected = forest.forward(x);
    EXPECT_LT(number((expected - y).std()), 0.3);
    const at::NoGradGuard no_grad;
    EXPECT_TRUE(close(forest.forward(x), expected, 1e-5));
  }
}

TEST(Forest, RefusesAQuestionAboutAColumnThatItLacks) {
  Rng rng(0);
  const Forest forest(2, 1, 1, rng);
  forest.named_buffers()["columns"].fill_(2);
  const at::NoGradGuard no_grad;
  EXPECT_THAT(refusal([&] { return forest.forward(at::ones({1, 2})); }), HasSubstr("does not have"));
}

}  // namespace
}  // namespace credence::test
