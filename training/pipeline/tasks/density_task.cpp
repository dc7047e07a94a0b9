// Numeric targets, by any `DensityModel`.

#include <torch/csrc/jit/frontend/tracer.h>

#include "credence/training/pipeline/answers/moment_matching.h"
#include "credence/training/pipeline/tasks/number_task.h"
#include "credence/training/pipeline/tasks/table_model.h"

namespace credence {
namespace {

/// In training, a target beyond this many standard deviations counts as "at least that far", which float32
/// can hold.
constexpr double kWildTarget = 1e4;

class DensityTask final : public NumberTask {
 public:
  DensityTask(const Description& description, std::shared_ptr<TableModel<DensityModel>> model)
      : NumberTask(description),
        stages_(register_module("stages", std::move(model))),
        has_frame_(description.has_frame()),
        rate_(description.targets.at(0).rate) {
    const auto draw = [this](const Tensor& x, Rng& rng) {
      return Batch(2, stages_->model().predictive(x, at::kFloat)->sample(rng, {}));
    };
    stages_->attach(can_, std::bind_front(&DensityTask::encode_targets, this),
                    rate_ ? nullptr : TableModel<DensityModel>::TargetsSampler(draw),
                    std::bind_front(&DensityTask::mean_of, this));
  }

  NamedTensors saved() const override { return stages_->saved(); }
  std::int64_t rows_at_once() const override { return stages_->model().rows_at_once(); }

  TrainSummary fit(TrainingRun run, Description& description) override {
    constexpr std::int64_t kRowsToAnswer = 4096, kRowsToRead = 200'000;
    run.options.max_row_loss = kMostLoss * static_cast<double>(description.targets.size());
    // A series' past moments say nothing of its future ones, and censored values do not show theirs.
    if (has_frame_ || row_roles_.event) return stages_->fit(run, description);
    return stages_->fit(run, description, [&] {
      const std::vector<std::int64_t> many =
          row_roles_.in_proportion(run.table, some_rows(run.features.folds().rows(), kRowsToRead));
      if (rate_) return match_total(run.table, many, *rate_, description);
      const std::vector<std::int64_t> some = some_rows(many, std::min(kRowsToAnswer, 8 * rows_at_once()));
      const MomentRows rows{inputs().encode(run.table, some), targets_->read(run.table, some),
                            targets_->read(run.table, many), rows_at_once()};
      description.targets =
          match_moments(description.targets, rows,
                        [&](const Tensor& x, at::ScalarType dtype) { return calibrated({x}, dtype); });
      targets_ = replace_module("targets", std::make_shared<TargetEncoder>(description.targets));
    });
  }

 private:
  [[nodiscard]] const Inputs& inputs() const override { return stages_->inputs(); }

  /// An amount's likelihood fits the logs of the values, which leaves the mean a little off. So the unit is
  /// set for the answers to add up to the rows' total, as far as that is more than noise.
  void match_total(const Table& table, RowNumbers rows, RateTarget& rate, Description& description) const {
    if (rate.is_count) return;
    std::vector<Tensor> means;
    for (std::size_t first = 0, count = rows_at_once(); first < rows.size(); first += count) {
      const RowNumbers some = rows.subspan(first, std::min(count, rows.size() - first));
      means.push_back(
          answer({.x = inputs().encode(table, some), .frame = inputs().frame(table, some)}, at::kFloat)
              ->moments()
              .mean);
    }
    const Tensor mean = at::cat(means), miss = targets_->read(table, rows) - mean;
    const auto z_squared = (miss.sum().square() / miss.square().sum()).item<double>();
    rate.unit *= 1 + (miss.sum() / mean.sum()).item<double>() * z_squared / (1 + z_squared);
    description.targets[0].rate = rate;
  }

  /// Exposures relative to the usual one, [rows, 1], from a frame that may be undefined.
  [[nodiscard]] Tensor relative_exposure(const Tensor& frame, const Tensor& like) const {
    return frame.defined() ? frame / row_roles_.usual_exposure
                           : at::ones_like(like.narrow(1, 0, 1), at::kDouble);
  }

  /// The ends of the interval in which each target lies, on the model's scale: two float32 [rows, targets].
  /// For a rate, they are the rest of a batch of rates.
  [[nodiscard]] Batch encode_targets(const Table& table, RowNumbers rows) const {
    const Tensor y = targets_->read(table, rows);
    if (rate_) {
      const Tensor scaled = (rate_->is_count ? y : y / rate_->unit).to(at::kFloat), none = scaled.slice(1, 1);
      return {rate_->is_count ? scaled : none, rate_->is_count ? none : scaled,
              rate_->log_exposure(relative_exposure(inputs().frame(table, rows), y)).to(at::kFloat)};
    }
    auto [lower, upper] = targets_->interval(y, row_roles_.censored(table, rows));
    if (const Tensor frame = inputs().frame(table, rows); frame.defined()) {
      Tensor level, scale;
      std::tie(level, scale) = level_and_scale(frame);
      // A wilder error counts as this one, or a single mistyped value would swamp every mean.
      constexpr double kWildError = 60;
      const auto relative = [&](const Tensor& end) {
        return at::where(end.isinf(), end, ((end - level) / scale).clamp(-kWildError, kWildError));
      };
      lower = relative(lower);
      upper = relative(upper);
    }
    const Tensor low = at::where(lower < -kWildTarget, -HUGE_VAL, lower.clamp_max(kWildTarget));
    const Tensor high = at::where(upper > kWildTarget, HUGE_VAL, upper.clamp_min(-kWildTarget));
    return {low.to(at::kFloat), high.to(at::kFloat)};
  }

  /// A forecast's frame in the units of the targets' encoding, which is linear. Each part is [rows, targets].
  [[nodiscard]] std::pair<Tensor, Tensor> level_and_scale(const Tensor& frame) const {
    const std::int64_t d = std::ssize(targets_->targets());
    const Tensor level = targets_->standardize(frame.narrow(1, 0, d));
    return {level, targets_->standardize(frame.narrow(1, 0, d) + frame.narrow(1, d, d)) - level};
  }
  /// Observes an answer that is in the model's units, and so for a forecast relative to the `frame`.
  [[nodiscard]] std::unique_ptr<Observed> observed(std::shared_ptr<const Predictive> own,
                                                   const Tensor& frame) const {
    if (rate_)
      return observe(*own, *rate_,
                     relative_exposure(frame, own->as_normals()->mixture().weights().log_probs()));
    if (!frame.defined()) return observe(std::move(own), *targets_);
    const auto [level, scale] = level_and_scale(frame);
    return observe(stretch(std::move(own), level, scale), *targets_);
  }

  /// The model's answer in its own units, after the calibration.
  [[nodiscard]] std::shared_ptr<const Predictive> calibrated(const ImputedInputs& imputed,
                                                             at::ScalarType dtype) const {
    Observation seen;
    if (imputed.draws > 1 && targets_->has_ties() && !imputed.frame.defined() && !rate_) {
      const auto [lower, upper] = targets_->edges();
      seen = {lower.clamp_min(-kWildTarget), upper.clamp_max(kWildTarget)};
    }
    return stages_->calibration().apply(stages_->model().predictive(imputed.x, dtype), imputed, seen, dtype);
  }

  [[nodiscard]] std::unique_ptr<Observed> answer(const ImputedInputs& imputed,
                                                 at::ScalarType dtype) const override {
    return observed(calibrated(imputed, dtype), imputed.frame);
  }
  /// The moments of that answer, with the uncertainty about a far value or a new category counted as
  /// epistemic.
  [[nodiscard]] Observed::Summary moments(const Observed& answer, const ImputedInputs& imputed,
                                          at::ScalarType dtype) const override {
    Observed::Summary found = answer.moments();
    if (imputed.draws == 1 || !found.std_epistemic.defined()) return found;
    if (!torch::jit::tracer::isTracing() && !imputed.excess.any().item<bool>()) return found;
    // More rows would not fill a gap, but they would settle all the uncertainty about a far value or a new
    // category that is not noise.
    const Tensor frame =
        imputed.frame.defined() ? imputed.frame.repeat_interleave(imputed.draws, 0) : Tensor{};
    const auto [mean, std, epistemic] =
        observed(stages_->model().predictive(imputed.x, dtype), frame)->moments();
    const Tensor noise = (std.square() - epistemic.square()).unflatten(0, {-1, imputed.draws}).mean(1);
    const Tensor ignorance = (found.std.square() - noise).clamp_min(0).sqrt();
    found.std_epistemic = at::where(imputed.excess > 0, ignorance, found.std_epistemic);
    return found;
  }

  [[nodiscard]] RowQuantiles serve_rows(const std::vector<double>& levels) const override {
    return [=, this, by_tensors = NumberTask::serve_rows(levels),
            quick = has_frame_ || rate_ ? RowPath{} : stages_->model().row_path(levels),
            x = std::vector<float>(inputs().width()),
            found = std::vector<double>()](std::span<const double> features) mutable {
      const std::size_t frame = has_frame_ ? 3 * targets_->targets().size() + 1 : row_roles_.exposure ? 1 : 0;
      inputs().encoder().encode(features.first(features.size() - std::min(frame, features.size())), x);
      if (!quick || (inputs().screen() != nullptr && !inputs().screen()->suspects(features, x).empty()))
        return by_tensors(features);
      found.clear();
      const ExtraSpread extra(stages_->calibration().width_of(x));
      for (const float z : quick(x, static_cast<float>(extra.log_scale), static_cast<float>(extra.variance)))
        found.push_back(targets_->targets()[found.size() / levels.size()].summarize(z));
      return std::span<const double>(found);
    };
  }

  std::shared_ptr<TableModel<DensityModel>> stages_;
  bool has_frame_;
  std::optional<RateTarget> rate_;
};

}  // namespace

std::shared_ptr<Task> make_task(const Description& description,
                                std::shared_ptr<TableModel<DensityModel>> model) {
  return std::make_shared<DensityTask>(description, std::move(model));
}

}  // namespace credence
