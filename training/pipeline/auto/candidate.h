#pragma once

#include "credence/training/pipeline/auto/member_trainer.h"

namespace credence::automatic {

/// The networks of one recipe.
template <class Model>
struct Candidate {
  using Member = Ensemble<Model>::Member;

  Candidate(Recipe its_recipe, std::size_t all_folds) : recipe(std::move(its_recipe)), of_folds(all_folds) {}

  void add(std::size_t fold, const TrainedMember<Model>& run) {
    of_folds[fold].push_back(run.member);
    ++runs;
    total_work += run.work;
    total_lateness += run.lateness;
  }

  /// How many of the first folds have a network.
  [[nodiscard]] std::size_t folds() const {
    return std::ranges::find_if(of_folds, &std::vector<Member>::empty) - of_folds.begin();
  }
  [[nodiscard]] double work_of_a_run() const { return total_work / static_cast<double>(runs); }
  [[nodiscard]] double lateness() const { return total_lateness / static_cast<double>(runs); }
  [[nodiscard]] double mean_score() const { return log_probs.mean().template item<double>(); }

  /// So many networks, from the folds in turn, or else the one that has seen all the rows.
  [[nodiscard]] std::vector<Member> first_members(std::int64_t count) const {
    if (whole) return {*whole};
    std::vector<Member> some;
    for (std::size_t round = 0; std::ssize(some) < count; ++round) {
      for (const std::vector<Member>& own : of_folds) {
        if (round < own.size() && std::ssize(some) < count) some.push_back(own[round]);
      }
    }
    return some;
  }

  Recipe recipe;
  std::vector<std::vector<Member>>
      of_folds;                 ///< For each fold, those that did not train on its held-out rows.
  std::optional<Member> whole;  ///< If set, it stands for them all in the finished model.
  std::int64_t runs = 0;
  double total_work = 0, total_lateness = 0;  ///< These add up those of `TrainedMember`.

  double weight = 1;
  double log_scale = 0;
  /// The nats a row by which endless networks would beat one. The mixture of n loses w^2 / n of that.
  double variance = 0;
  Tensor log_probs;  ///< The held-out rows' log likelihoods under these networks alone.
  Tensor
      errors;  ///< The errors of their means, [rows]. It is undefined unless the target is one plain number.
};

/// How many of each candidate's networks to keep, for an answer of at most so much `work`. Each further one
/// goes where it gains most for its cost, as long as that is over `price`, in nats for a unit of work.
template <class Model>
std::vector<std::int64_t> members_to_keep(std::span<const Candidate<Model>> candidates, const Sizes& sizes,
                                          double work, double price) {
  constexpr double kForEachComponent = 1500;  // in the search for quantiles
  const auto cost = [&](const Candidate<Model>& own) {
    // Flows share out one set of points, so that many cost little more than one.
    if (own.recipe.couplings > 0) return kForEachComponent;
    return cost_of(own.recipe, sizes) +
           (sizes.of_classes ? 0 : kForEachComponent * static_cast<double>(own.recipe.components));
  };
  // The calibration saw a fold's networks together, so no fewer than those may stay.
  std::vector<std::int64_t> counts;
  for (const Candidate<Model>& own : candidates)
    work -= cost(own) * static_cast<double>(counts.emplace_back(std::ssize(own.of_folds[0])));
  if (counts == std::vector<std::int64_t>{1} && !candidates[0].whole && candidates[0].runs > 1) {
    ++counts[0];
    work -= cost(candidates[0]);
  }
  while (true) {
    std::optional<std::size_t> next;
    double best = price;
    for (std::size_t c = 0; c < candidates.size(); ++c) {
      const Candidate<Model>& own = candidates[c];
      const double gain = own.variance * own.weight * own.weight /
                          static_cast<double>(counts[c] * (counts[c] + 1)) / cost(own);
      if (own.whole || counts[c] == own.runs || cost(own) > work || gain <= best) continue;
      next = c;
      best = gain;
    }
    if (!next) return counts;
    ++counts[*next];
    work -= cost(candidates[*next]);
  }
}

}  // namespace credence::automatic
