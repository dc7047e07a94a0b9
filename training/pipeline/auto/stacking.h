#pragma once
// Weighing and calibrating networks by the rows that they did not train on.

#include <numbers>

#include "credence/training/pipeline/auto/candidate.h"

namespace credence::automatic {

/// What is done to the whole ensemble.
struct Adjustment {
  double log_scale = 0;
  double tail = 0;
};

/// Data that have shown no surprise in n rows still leave about that chance of one.
inline double least_tail(std::span<const Fold> folds) { return std::min(0.3 / rows_in(folds), 0.01); }

/// The networks that did not train on that fold.
template <class Model>
std::shared_ptr<Ensemble<Model>> ensemble_of_fold(std::span<const Candidate<Model>> candidates,
                                                  std::size_t fold, Adjustment adjustment) {
  const auto ensemble = std::make_shared<Ensemble<Model>>();
  ensemble->set_tail(adjustment.tail);
  for (const Candidate<Model>& candidate : candidates) {
    for (auto member : candidate.of_folds[fold]) {
      member.weight = candidate.weight / static_cast<double>(candidate.of_folds[fold].size());
      member.log_scale = candidate.log_scale + adjustment.log_scale;
      ensemble->add(std::move(member));
    }
  }
  return ensemble;
}

/// Each fold's held-out rows, under its own ensemble.
template <class Model>
RowScores score_held_out(std::span<const Candidate<Model>> candidates, std::span<const Fold> folds,
                         Adjustment adjustment, bool with_coverage = true) {
  const at::NoGradGuard no_grad;
  std::vector<RowScores> scores;
  for (std::size_t fold = 0; fold < folds.size(); ++fold) {
    const Batch& batch = folds[fold].held_out;
    scores.push_back(score_answer(answer_of(*ensemble_of_fold(candidates, fold, adjustment), batch[0]), batch,
                                  with_coverage));
  }
  return RowScores::joined(scores);
}

/// Whether some of the networks are flows, whose marginals and moments take hundreds of draws for each row. A
/// flow sets its own spread, so the search scores it as it is, and the pipeline widens it if it must.
template <class Model>
bool has_flows(std::span<const Candidate<Model>> candidates) {
  return std::ranges::any_of(candidates,
                             [](const Candidate<Model>& own) { return own.recipe.couplings > 0; });
}

/// The errors [rows] of the means for a batch of one target, within the range of its values. A value past a
/// cap is as near to the mean as it may be.
inline Tensor errors_of_means(const Predictive& answer, const Batch& batch) {
  const Tensor lower = batch[1].to(at::kDouble), upper = batch[2].to(at::kDouble);
  const Tensor known = at::where(lower.isinf(), upper, at::where(upper.isinf(), lower, (lower + upper) / 2));
  const Tensor mean = answer.moments({known.amin(0), known.amax(0)}).mean;
  return (at::where((upper - lower).isinf(), mean.clamp(lower, upper), known) - mean).squeeze(1);
}

/// Sets a candidate's `variance`, from what two of its networks gain by being mixed.
template <class Model>
void measure_variance(Candidate<Model>& candidate, std::span<const Fold> folds) {
  constexpr double kMost = 0.5;
  if (candidate.whole) return;
  if (candidate.runs < 2) {
    candidate.variance = kMost;
    return;
  }
  const at::NoGradGuard no_grad;
  std::vector<Tensor> each;
  for (auto member : candidate.first_members(2)) {
    Ensemble<Model> one;
    member.log_scale = candidate.log_scale;
    one.add(std::move(member));
    each.push_back(score_answer(answer_of(one, folds[0].held_out[0]), folds[0].held_out, false).log_probs);
  }
  const Tensor both = at::stack(each);
  candidate.variance =
      std::min(kMost, 2 * (both.logsumexp(0) - std::numbers::ln2 - both.mean(0)).mean().item<double>());
}

/// Gives a candidate the scale that suits it best alone, its `log_probs` and its `errors`.
template <class Model>
void rescale(Candidate<Model>& candidate, std::span<const Fold> folds) {
  const bool is_flow = has_flows<Model>({&candidate, 1});
  const auto score = [&](double log_scale) {
    candidate.log_scale = log_scale;
    candidate.log_probs =
        score_held_out<Model>({&candidate, 1}, folds, {.tail = is_flow ? 0 : least_tail(folds)},
                              /*with_coverage=*/false)
            .log_probs;
    return -candidate.log_probs.mean().template item<double>();
  };
  score(is_flow ? 0 : folds[0].trust * least_between(-0.7, candidate.recipe.stops_early ? 0.7 : 2, score));
  if constexpr (std::is_same_v<Model, DensityModel>) {
    if (has_rates(folds[0].held_out) || folds[0].held_out[1].size(1) > 1) return;
    const at::NoGradGuard no_grad;
    std::vector<Tensor> errors;
    for (const Fold& fold : folds) {
      const auto own = ensemble_of_fold<Model>({&candidate, 1}, errors.size(), {});
      errors.push_back(errors_of_means(*answer_of(*own, fold.held_out[0]), fold.held_out));
    }
    candidate.errors = at::cat(errors);
  }
}

/// A mixture's weights, and what they maximize, in nats a row.
struct Stack {
  Tensor weights;
  double score = 0;
};

/// The mixture that best predicts rows with these log probabilities [rows, candidates] (Yao et
/// al., 2018). The fewer the rows, the nearer they stay to equal. If there are `errors` of the same shape,
/// the log of the mixture's root mean square error counts too, since the likelihood barely sees a wrong mean.
inline Stack stack(const Tensor& log_probs, const Tensor& errors = {}) {
  constexpr double kForTheMean = 2;
  const Tensor likelihood = log_probs.softmax(1);
  const Tensor products = errors.defined() ? errors.t().mm(errors) + 1e-12 : Tensor{};
  Tensor weights = at::ones_like(likelihood[0]) / likelihood.size(1);
  // Steps of EM from equal weights, which stop early where the rows are few.
  for (std::int64_t round = 0; round < std::clamp<std::int64_t>(likelihood.size(0) / 10, 30, 300); ++round) {
    Tensor factors = likelihood.t().mv(likelihood.mv(weights).reciprocal()) / likelihood.size(0);
    if (products.defined()) {
      // The step is short enough not to overshoot, however large the candidates' errors are beside the
      // mixture's.
      const Tensor pull = products.mv(weights), square = weights.dot(pull);
      const Tensor slope = factors - 1 - kForTheMean * (pull / square - 1);
      const Tensor curvature = 1 + kForTheMean * weights.dot(products.diagonal()) / square;
      factors = (slope / curvature).clamp(-1, 1).exp();
    }
    weights = weights * factors / weights.dot(factors);
  }
  const Tensor score = (log_probs + weights.log()).logsumexp(1).mean();
  return {weights,
          (products.defined() ? score - kForTheMean / 2 * weights.dot(products.mv(weights)).log() : score)
              .item<double>()};
}

template <class Model>
Stack stack(std::span<const Candidate<Model>> candidates) {
  const auto side_by_side = [&](Tensor Candidate<Model>::* part) {
    std::vector<Tensor> columns(candidates.size());
    std::ranges::transform(candidates, columns.begin(), part);
    return columns[0].defined() ? at::stack(columns, 1) : Tensor{};
  };
  return stack(side_by_side(&Candidate<Model>::log_probs), side_by_side(&Candidate<Model>::errors));
}

/// Weighs the candidates, and drops the lightest until at most so many are left and all earn their place. Two
/// models stay in any case, since their disagreement is the ensemble's uncertainty about itself.
template <class Model>
void choose(std::vector<Candidate<Model>>& candidates, std::size_t most, double least_weight) {
  while (true) {
    const Tensor weights = stack<Model>(candidates).weights;
    for (std::int64_t c = 0; Candidate<Model>& candidate : candidates)
      candidate.weight = std::max(weights[c++].item<double>(), 1e-6);
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate<Model>::weight);
    const std::size_t fewest = candidates[0].whole || candidates[0].runs < 2 ? 2 : 1;
    if (candidates.size() <= fewest ||
        (candidates.size() <= most && candidates.back().weight >= least_weight))
      return;
    candidates.pop_back();
  }
}

/// Maximizes the likelihood, as far as the 90% intervals' coverage allows.
template <class Model>
Adjustment calibrate(std::span<const Candidate<Model>> candidates, std::span<const Fold> folds) {
  const auto cost = [&](Adjustment adjustment) {
    return calibration_loss(score_held_out(candidates, folds, adjustment), rows_in(folds));
  };
  Adjustment best{.tail = least_tail(folds)};
  if (has_flows(candidates)) return best;
  best.log_scale = folds[0].trust *
                   least_between(-1.2, 0.5, [&](double log_scale) { return cost({log_scale, best.tail}); });
  for (double now = cost(best); best.tail < 0.02; best.tail *= 4) {
    const double heavier = cost({best.log_scale, 4 * best.tail});
    // A heavier tail inflates the variance, so it needs real evidence.
    if (heavier > now - 2 / rows_in(folds)) break;
    now = heavier;
  }
  return best;
}

}  // namespace credence::automatic
