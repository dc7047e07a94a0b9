#include "credence/models/layers/input_view.h"

#include <ATen/ATen.h>

namespace credence {
namespace {

// Whitening can magnify a row that breaks a correlation enormously, so its result is clamped.
constexpr float kWhitenedReach = 30;
constexpr double kNarrowestBin = 1e-12;

}  // namespace

Tensor InputView::continuous_inputs(const Tensor& x, std::int64_t least_values) {
  return ((std::get<0>(x.t().sort(1)).diff(1, 1) > 0).sum(1) + 1 >= least_values).nonzero().squeeze(1);
}

InputView::InputView(std::int64_t inputs, bool mixes, Ramps ramps, Rng& rng)
    : map_(register_buffer("map", mixes ? rng.parameter({inputs, inputs}, 0) : rng.parameter({inputs}, 0))) {
  (mixes ? map_.diagonal() : map_).fill_(1);
  if (ramps.inputs == 0) return;
  ranked_ = register_buffer("ranked", rng.parameter({ramps.inputs}, 0).to(at::kLong));
  knots_ = register_buffer("knots", rng.parameter({ramps.inputs, ramps.bins + 1}, 0));
}

Tensor InputView::forward(const Tensor& x) const {
  Tensor linear = map_.dim() == 1 ? x * map_ : x.mm(map_).clamp(-kWhitenedReach, kWhitenedReach);
  if (!knots_.defined()) return linear;
  const std::int64_t bins = knots_.sizes()[1] - 1;
  const Tensor values = x.index_select(1, ranked_).t().contiguous();
  const Tensor bin = (at::searchsorted(knots_, values) - 1).clamp(0, bins - 1);
  const Tensor low = knots_.gather(1, bin);
  const Tensor within =
      ((values - low) / (knots_.gather(1, bin + 1) - low).clamp_min(kNarrowestBin)).clamp(0, 1);
  return at::cat({linear, ((bin + within) / bins).t()}, 1);
}

kernels::Slot InputView::plan(PlanBuilder& builder, kernels::Slot x) const {
  const int bins = knots_.defined() ? static_cast<int>(knots_.size(1)) - 1 : 0;
  const int ramps = knots_.defined() ? bins * static_cast<int>(knots_.size(0)) : 0;
  const kernels::Slot out = builder.slot(x.width + ramps);
  const bool mixes = map_.dim() == 2;
  const float reach = mixes ? kWhitenedReach : kernels::kInfinity;
  builder.add(kernels::Hinges{mixes ? builder.dense(x, map_.t(), {}, Activation::identity) : x,
                              out.part(0, x.width), builder.indices(at::arange(x.width), x.width),
                              builder.table(at::zeros({x.width})),
                              builder.table(mixes ? at::ones({x.width}) : map_), -reach, reach});
  if (ramps == 0) return out;
  builder.add(
      kernels::Hinges{x, out.part(x.width, ramps), builder.indices(ranked_.repeat_interleave(bins), x.width),
                      builder.table(knots_.narrow(1, 0, bins)),
                      builder.table(knots_.diff(1, 1).clamp_min(kNarrowestBin).reciprocal()), 0, 1, -0.5F});
  return out;
}

void InputView::move_edges(std::int64_t j, const Tensor& places) {
  const Tensor edges = knots_[j];
  const Tensor levels = at::linspace(0, 1, edges.size(0), edges.options()).slice(0, 1, -1);
  edges.slice(0, 1, -1).copy_(places.quantile(levels).clamp(edges[0], edges[-1]));
}

void InputView::fit_ranks(const Tensor& x, const Tensor& which) {
  ranked_.copy_(which);
  const std::int64_t bins = knots_.size(1) - 1;
  for (std::int64_t j = 0; j < which.size(0); ++j) {
    const Tensor sorted = std::get<0>(x.select(1, which[j].item<std::int64_t>()).sort());
    const auto [values, inverse, counts] = at::unique_consecutive(sorted, false, true);
    const Tensor weight =
        counts.to(at::kDouble).clamp_max(static_cast<double>(x.size(0)) / static_cast<double>(bins));
    // Each distinct value sits at the middle of its cumulative weight, and the knots interpolate between the
    // values at even steps of that weight.
    const Tensor middle = weight.cumsum(0) - weight / 2;
    const Tensor wanted = at::lerp(middle[0], middle[-1], at::linspace(0, 1, bins + 1, at::kDouble));
    const Tensor below = (at::searchsorted(middle, wanted) - 1).clamp(0, values.size(0) - 2);
    const Tensor share = (wanted - middle.take(below)) / (middle.take(below + 1) - middle.take(below));
    knots_[j].copy_(at::lerp(values.take(below), values.take(below + 1), share.type_as(values)));
  }
}

void InputView::whiten(const Tensor& x, const Tensor& which) {
  constexpr double kRidge = 1e-4;
  const auto [values, vectors] = at::linalg_eigh(x.index_select(1, which).to(at::kDouble).t().cov());
  const Tensor whitening = (vectors * (values.clamp_min(0) + kRidge).rsqrt()).mm(vectors.t());
  map_.index_put_({which.unsqueeze(1), which}, whitening.type_as(map_));
}

}  // namespace credence
