#include "credence/models/layers/forest.h"

#include "credence/models/layers/prediction_plan.h"

namespace credence {
namespace {

using kernels::kTreeDepth, kernels::kTreeLeaves;

Forest::Parts empty_parts(std::int64_t inputs, std::int64_t trees, std::int64_t outputs, Rng& rng) {
  if (trees < 1 || trees > kMaxWeights / kTreeLeaves / outputs)
    throw std::invalid_argument(c10::str("a forest cannot have ", trees, " trees"));
  return {rng.parameter({inputs}, 0).to(at::kLong), rng.parameter({inputs}, 0),
          rng.parameter({trees, kTreeDepth}, 0).to(at::kLong), rng.parameter({trees, kTreeDepth}, 0),
          rng.parameter({trees, kTreeLeaves, outputs}, 0)};
}

}  // namespace

Forest::Forest(const Parts& parts)
    : parts_{register_buffer("groups", parts.groups), register_buffer("factors", parts.factors),
             register_buffer("columns", parts.columns), register_buffer("thresholds", parts.thresholds),
             register_buffer("leaves", parts.leaves)} {}

Forest::Forest(std::int64_t inputs, std::int64_t trees, std::int64_t outputs, Rng& rng)
    : Forest(empty_parts(inputs, trees, outputs, rng)) {}

Tensor Forest::columns_of(const Tensor& x, const Tensor& groups, const Tensor& factors,
                          std::int64_t columns) {
  const Tensor terms = (x * factors).t().contiguous();
  return at::zeros_like(terms.narrow(0, 0, columns)).index_add(0, groups, terms);
}

Tensor Forest::forward(const Tensor& x) const {
  if (runs_fused(x)) {
    PlanBuilder builder;
    const kernels::Slot sums = plan(builder, builder.input(inputs()));
    return PredictionPlan(std::move(builder), sums)(x);
  }
  constexpr std::int64_t kAtOnce = 64;  // So that a row needs no more memory than in a network.
  const Tensor columns = columns_of(x, parts_.groups, parts_.factors, parts_.groups.sizes()[0]);
  const Tensor bits = (x.new_ones({kTreeDepth, 1}).cumsum(0) - 1).exp2();
  const std::int64_t all = parts_.leaves.sizes()[0];
  Tensor total;
  for (std::int64_t first = 0; first < all; first += kAtOnce) {
    const std::int64_t count = std::min(kAtOnce, all - first);
    const auto some = [&](const Tensor& by_tree) { return by_tree.narrow(0, first, count); };
    const Tensor asked =
        columns.index_select(0, some(parts_.columns).flatten()).unflatten(0, {count, kTreeDepth});
    const Tensor leaf = ((asked > some(parts_.thresholds).unsqueeze(2)) * bits).sum(1).to(at::kLong);
    const Tensor sum =
        some(parts_.leaves).gather(1, leaf.unsqueeze(2).expand({-1, -1, parts_.leaves.sizes()[2]})).sum(0);
    total = first == 0 ? sum : total + sum;
  }
  return total;
}

kernels::Slot Forest::plan(PlanBuilder& builder, kernels::Slot x) const {
  const kernels::Slot out = builder.slot(parts_.leaves.size(2));
  builder.add(kernels::TreeSums{x, builder.slot(x.width), out, builder.indices(parts_.groups, x.width),
                                builder.table(parts_.factors), static_cast<int>(trees()),
                                builder.indices(parts_.columns, x.width), builder.table(parts_.thresholds),
                                builder.table(parts_.leaves)});
  return out;
}

}  // namespace credence
