#include "credence/training/pipeline/auto/stacking.h"

namespace credence::automatic {
namespace {

constexpr double kWorstScore = -30;  // for each target, so that one outlier cannot choose

std::pair<Tensor, Tensor> score_batch(const Ensemble<ClassModel>& ensemble, const Batch& batch) {
  const LogitCases cases = ensemble.forward(batch[0]);
  const Tensor log_probs = (cases.log_probs() + cases.log_weight.unsqueeze(1)).logsumexp(1);
  return {log_probs.gather(1, batch[1].to(at::kLong)).squeeze(1), at::full({1}, NAN)};
}

std::pair<Tensor, Tensor> score_batch(const Ensemble<DensityModel>& ensemble, const Batch& batch) {
  const auto answer = ensemble.predictive(batch[0], at::kDouble);
  const Tensor lower = batch[1].to(at::kDouble);
  const Tensor upper = batch[2].to(at::kDouble);
  const Tensor width = upper - lower;
  // A fixed point of each cell stands in for an integral that has no closed form, or that is not worth its
  // time.
  const bool integrates = answer->integrates_exactly() || lower.size(1) == 1;
  Rng rng(0);
  const Tensor log_probs = has_open_intervals(batch) || (integrates && width.max().item<double>() > 5e-3)
                               ? answer->log_prob_between(lower, upper)
                               : answer->log_prob(lower + width * rng.uniform_like(width));
  return {log_probs.nan_to_num(-HUGE_VAL).clamp_min(kWorstScore * static_cast<double>(lower.size(1))),
          covered(*answer, lower, upper).mean(1)};
}

/// Golden-section search for the least of a function with one valley.
double least_between(double low, double high, const std::function<double(double)>& function) {
  constexpr double kRatio = 0.618034;
  double inner = low + kRatio * (high - low);
  double value = function(inner);
  for (int i = 0; i < 7; ++i) {
    const double other = high - kRatio * (high - low);
    if (const double there = function(other); there < value) {
      high = std::exchange(inner, other);
      value = there;
    } else {
      low = std::exchange(high, other);  // The interval turns round, which keeps `inner` at its golden point.
    }
  }
  return inner;
}

double rows_in(std::span<const Fold> folds) {
  double rows = 0;
  for (const Fold& fold : folds) rows += static_cast<double>(fold.held_out[0].size(0));
  return rows;
}

/// Data that have shown no surprise in n rows still leave about that chance of one.
double least_tail(std::span<const Fold> folds) { return std::min(0.3 / rows_in(folds), 0.01); }

}  // namespace

template <class Model>
HeldOut score_held_out(std::span<const Candidate<Model>> candidates, std::span<const Fold> folds,
                       Calibration calibration) {
  const at::NoGradGuard no_grad;
  std::vector<Tensor> log_probs, inside;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    Ensemble<Model> ensemble;
    ensemble.set_tail(calibration.tail);
    for (const Candidate<Model>& candidate : candidates) {
      for (std::size_t i = fold; i < candidate.members.size(); i += folds.size()) {
        ensemble.add({candidate.members[i].model, candidate.members[i].view,
                      candidate.weight / static_cast<double>(candidate.members.size()),
                      candidate.log_scale + calibration.log_scale});
      }
    }
    std::tie(log_probs.emplace_back(), inside.emplace_back()) = score_batch(ensemble, folds[fold].held_out);
  }
  return {at::cat(log_probs), at::cat(inside).mean().item<double>()};
}

template <class Model>
void rescale(Candidate<Model>& candidate, std::span<const Fold> folds) {
  const auto score = [&](double log_scale) {
    candidate.log_scale = log_scale;
    candidate.log_probs =
        score_held_out<Model>({&candidate, 1}, folds, {.tail = least_tail(folds)}).log_probs;
    return -candidate.log_probs.mean().template item<double>();
  };
  score(least_between(-0.7, candidate.recipe.stops_early ? 0.7 : 2, score));
}

Tensor stacking_weights(const Tensor& log_probs) {
  const Tensor likelihood = log_probs.softmax(1);
  Tensor weights = at::ones_like(likelihood[0]) / likelihood.size(1);
  for (std::int64_t round = 0; round < std::clamp<std::int64_t>(likelihood.size(0) / 10, 30, 300); ++round)
    weights = weights * likelihood.t().mv(likelihood.mv(weights).reciprocal()) / likelihood.size(0);
  return weights;
}

template <class Model>
Calibration calibrate(std::span<const Candidate<Model>> candidates, std::span<const Fold> folds) {
  const double noise = 0.3 / std::sqrt(rows_in(folds));  // of a coverage of 90%
  const auto cost = [&](Calibration calibration) {
    const auto [log_probs, coverage] = score_held_out(candidates, folds, calibration);
    return -log_probs.mean().template item<double>() + std::fmax(std::abs(coverage - 0.9) - noise, 0);
  };
  Calibration best{.tail = least_tail(folds)};
  best.log_scale = least_between(-1.2, 0.5, [&](double log_scale) { return cost({log_scale, best.tail}); });
  for (double now = cost(best); best.tail < 0.02; best.tail *= 4) {
    const double heavier = cost({best.log_scale, 4 * best.tail});
    // A heavier tail inflates the variance, so it needs real evidence.
    if (heavier > now - 2 / rows_in(folds)) break;
    now = heavier;
  }
  return best;
}

template HeldOut score_held_out(std::span<const Candidate<DensityModel>>, std::span<const Fold>, Calibration);
template HeldOut score_held_out(std::span<const Candidate<ClassModel>>, std::span<const Fold>, Calibration);
template void rescale(Candidate<DensityModel>&, std::span<const Fold>);
template void rescale(Candidate<ClassModel>&, std::span<const Fold>);
template Calibration calibrate(std::span<const Candidate<DensityModel>>, std::span<const Fold>);
template Calibration calibrate(std::span<const Candidate<ClassModel>>, std::span<const Fold>);

}  // namespace credence::automatic
