#include "credence/models/flow.h"

#include <torch/csrc/jit/frontend/tracer.h>

#include "credence/models/bijectors/flow_distribution.h"
#include "credence/models/distributions/normal.h"
#include "credence/models/predictives/weighted_sample.h"

namespace credence {
namespace {

constexpr float kTail = 0.3F;  // the mean distance past a cap, in standard deviations

/// The point at `level` of an interval, as `kernels::DrawInInterval` draws it.
Tensor spread(const Tensor& lower, const Tensor& upper, const Tensor& level, float tail = kTail) {
  const Tensor past = -tail * level.log();
  return at::where(upper.isinf(), lower + past,
                   at::where(lower.isinf(), upper - past, lower + (upper - lower) * level));
}

class FlowPredictive final : public SampledPredictive {
 public:
  FlowPredictive(CouplingFlow flow, const Tensor& x, Tensor context, at::ScalarType dtype)
      : flow_(std::move(flow)),
        context_(std::move(context)),
        zeros_(at::zeros_like(with_axis(x.sum(-1), -1, flow_->size()), dtype)),
        standard_(zeros_, log_stddev(zeros_)) {}

  Tensor log_prob(const Tensor& y) const override {
    return flow_->log_prob(y.type_as(zeros_), context_, &memo_);
  }

  bool integrates_exactly() const override {
    return flow_->size() == 1 && flow_->options().base == Base::normal;
  }

  Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const override {
    const Tensor open = (upper - lower).isinf();
    if (!integrates_exactly()) {
      // Importance sampling from the spread of training.
      constexpr std::int64_t kPoints = 32;
      const Tensor level = even_points(zeros_, kPoints, flow_->size()).unsqueeze(1);
      const Tensor log_proposal = at::where(open, (level / kTail).log(), 0.0).sum(-1);
      return (log_prob(spread(lower, upper, level)) - log_proposal).logsumexp(0) - std::log(kPoints);
    }
    const Tensor from = to_base(lower);
    const Tensor to = to_base(upper);
    const Tensor stretch = at::where(open, 0.0, ((to - from) / (upper - lower)).log());
    const Tensor score = (standard_.log_prob_between(from, to) + stretch).squeeze(-1);
    return at::where((upper - lower).squeeze(-1) < 1e-6, log_prob(lower), score);
  }

  Tensor cdf(const Tensor& y) const override {
    return integrates_exactly() ? standard_.cdf(to_base(y)) : sample_points().cdf(y);
  }

  Tensor quantile(const Tensor& levels) const override {
    if (flow_->size() > 1) return sample_points().quantile(levels);
    return from_base(flow_->base_quantile(levels).unsqueeze(-1)).value.movedim(0, -1);
  }

  Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const override {
    return FlowDistribution(flow_, zeros_, context_).sample(rng, sample_shape);
  }

  void join(std::int64_t member, std::int64_t members) override {
    member_ = member;
    members_ = members;
  }

 private:
  /// The members of an ensemble deal out one set of points, so that many cost little more than one.
  [[nodiscard]] Tensor own_points() const {
    const std::int64_t each = std::max<std::int64_t>(64, 512 / members_);
    return even_points(zeros_, each * members_, flow_->size()).slice(0, member_, std::nullopt, members_);
  }

  /// For one target. Infinities stay as they are.
  [[nodiscard]] Tensor to_base(const Tensor& y) const {
    return at::where(y.isinf(), y,
                     flow_->forward(y.nan_to_num(0, 0, 0).type_as(zeros_), context_, &memo_).value);
  }

  /// The same points [count, d] of the base for every row.
  [[nodiscard]] Mapped from_base(const Tensor& z) const {
    // The points of several targets are only a sample, so they need no more than the float32 of a plan.
    const Tensor like = flow_->size() > 1 && zeros_.is_cpu() && !torch::jit::tracer::isTracing()
                            ? zeros_.to(at::kFloat)
                            : zeros_;
    const auto [y, log_det] = flow_->inverse(z.type_as(like).unsqueeze(1) + like, context_, &memo_);
    return {y.type_as(zeros_), log_det.type_as(zeros_)};
  }

  WeightedSample make_points() const override {
    const bool single = flow_->size() == 1;
    const Tensor even = single ? even_points(zeros_, 128, 1) : own_points();
    // One target affords a quadrature whose levels crowd towards the tails.
    const Tensor angle = M_PI * even.select(1, 0);
    const Tensor z =
        flow_->base_quantile(single ? 0.5 * (1 - angle.cos()).unsqueeze(1) : even).type_as(zeros_);
    const Tensor weight = (single ? angle.sin() : at::ones_like(angle)).type_as(zeros_);
    const Mapped y = from_base(z);
    return {y.value, weight / weight.sum(), flow_->base_log_prob(z).unsqueeze(1) - y.log_det};
  }

  CouplingFlow flow_;
  Tensor context_;
  Tensor zeros_;  // [rows, d]
  Normal standard_;
  std::int64_t member_ = 0, members_ = 1;
  mutable CouplingFlowImpl::Memo memo_;
};

}  // namespace

FlowImpl::FlowImpl(const FlowOptions& options, Rng rng) : options_(options), flow_(nullptr) {
  std::int64_t context = options.inputs;
  if (const auto& widths = options.summary; !widths.empty() && context > 0) {
    context = widths.back();
    summary_ =
        register_module("summary", DenseStack(options.inputs, std::vector(widths.begin(), widths.end() - 1),
                                              context, options.couplings.activation, rng));
  }
  flow_ = register_module("flow", CouplingFlow(options.targets, context, options.couplings, rng));
}

Tensor FlowImpl::context_of(const Tensor& x) const {
  return summary_ ? summary_->forward(x) : options_.inputs > 0 ? x : Tensor{};
}

Tensor FlowImpl::loss(const Batch& batch, Rng& rng) {
  check_batch(batch, options_.inputs, options_.targets);
  const Tensor context = context_of(batch[0]);
  if (batch.size() == 2) return -flow_->log_prob(batch[1], context);
  const Tensor y = spread(batch[1], batch[2], rng.uniform_like(batch[1]), options_.targets > 1 ? kTail : 0);
  if (options_.targets > 1) return -flow_->log_prob(y, context);
  // One target's map rises, so a tail of the target is a tail of the base.
  const auto [z, log_det] = flow_->forward(y, context);
  const Tensor inward = at::where(batch[2].isinf(), -z, z).squeeze(1);
  const Tensor tail =
      flow_->options().base == Base::normal ? at::special_log_ndtr(inward) : at::log_sigmoid(inward);
  return -at::where((batch[2] - batch[1]).squeeze(1).isinf(), tail, flow_->base_log_prob(z) + log_det);
}

std::optional<kernels::Plan> FlowImpl::plan(const Batch& data) const {
  check_batch(data, options_.inputs, options_.targets);
  PlanBuilder builder(*this);
  const kernels::Slot x = builder.input(options_.inputs);
  const kernels::Slot y = builder.input(options_.targets);
  const kernels::Slot side = data.size() == 3 ? builder.input(y.width) : kernels::Slot{};
  if (side.width > 0)
    builder.add(kernels::DrawInInterval{y, side, y.width > 1 ? kTail : 0, builder.draws(y.width)});
  flow_->plan(builder, y, summary_ ? summary_->plan(builder, x) : x, y.width == 1 ? side : kernels::Slot{});
  return builder.plan();
}

std::unique_ptr<Predictive> FlowImpl::predictive(const Tensor& x, at::ScalarType dtype) const {
  return std::make_unique<FlowPredictive>(flow_, x, context_of(x), dtype);
}

}  // namespace credence
