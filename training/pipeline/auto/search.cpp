#include "credence/training/pipeline/auto/search.h"

#include <set>

#include <ATen/Parallel.h>

#include "credence/training/pipeline/auto/runner.h"

namespace credence::automatic {
namespace {

// For 1,000 rows at an effort of 1: the work of all the networks, and the rows that a run of length 1 sees.
constexpr double kWork = 9e10;
constexpr double kRowsSeen = 256'000;
constexpr double kShareOfTheRace = 0.4;
constexpr double kWorkOfAnAnswer = 140'000;  // for one row, over all the members
// More work must gain so many nats a row: for the whole budget of training, and for that of an answer.
constexpr double kNatsForTheBudget = 0.02, kNatsForAnAnswer = 0.006;
constexpr std::size_t kMostChosen = 5;
constexpr double kLeastWeight = 0.04;

/// How far one list of log probabilities is ahead of another, in the mean, and that mean's standard error.
Gain lead_of(const Tensor& ahead, const Tensor& behind) {
  return mean_gain(ahead - behind, static_cast<double>(ahead.size(0)));
}

/// The race takes the first folds that hold out enough rows to tell a poor recipe from a good one.
std::size_t folds_to_race(std::span<const Fold> folds, double informative) {
  const double enough = std::clamp(informative * rows_in(folds) / 3.1, 150.0, 700.0) / informative;
  std::size_t count = 1;
  while (count < folds.size() && rows_in(folds.first(count)) < enough) ++count;
  return count;
}

template <class Model>
class Search {
 public:
  Search(const RowSource& data, const Sizes& sizes, std::vector<Fold> folds, double effort,
         const TrainingRun& run)
      : effort_(effort),
        budget_(effort * kWork * std::pow(std::max(0.5, static_cast<double>(sizes.rows) / 1000), 0.65)),
        folds_(std::move(folds)),
        raced_(folds_to_race(folds_, sizes.informative)),
        // Tables of rates often number their few classes of risk, whose effects need not lie on a line.
        trainer_{data, sizes, InputView::continuous_inputs(data.thinned(2000)[0], sizes.of_rates ? 4 : 8), 1,
                 run},
        runner_(trainer_, folds_, threads_) {
    const auto rows = static_cast<double>(sizes.rows);
    double work_of_an_epoch = 0;
    for (Recipe& recipe : recipes_for(data, sizes, trainer_.continuous.size(0))) {
      work_of_an_epoch += static_cast<double>(raced_) * recipe.length * rows * cost_of(recipe, sizes);
      candidates_.emplace_back(std::move(recipe), folds_.size());
    }
    if (has_flows<Model>(candidates_)) budget_ *= 2;  // A flow alone takes as long as all the rest.
    const double wanted = std::sqrt(effort) * kRowsSeen * std::max(0.5, std::pow(rows / 1000, 0.8)) / rows;
    const double share = raced_ == folds_.size() ? 2 * kShareOfTheRace : kShareOfTheRace;
    trainer_.epochs = std::clamp(share * budget_ / work_of_an_epoch, std::min(15.0, wanted), wanted);
  }

  Found<Model> find(const Tensor& groups) {
    const auto start = std::chrono::steady_clock::now();
    Found<Model> found;
    add_trees(groups);
    if (race() && lengthen() && complete()) add_rounds();
    finish(found);
    found.summary = runner_.summary();
    found.summary.seconds = seconds_since(start);
    found.state = runner_.state();
    return found;
  }

 private:
  using Candidates = std::vector<Candidate<Model>>;

  [[nodiscard]] std::span<const Fold> first_folds(std::size_t count) const {
    return std::span(folds_).first(count);
  }
  [[nodiscard]] double left() const { return budget_ - runner_.spent(); }

  void add_trees(const Tensor& groups) {
    if (candidates_[0].recipe.name != "constant") return;  // There are no inputs.
    const double work = 0.25 * budget_;
    runner_.expect(work + budget_);
    trainer_.forests = grow_forests(trainer_.data, trainer_.sizes, groups, folds_, effort_, trainer_.run,
                                    threads_, [&, before = 0.0](double share) mutable {
                                      runner_.advance(work * (share - before));
                                      before = share;
                                    });
    const Forests& forests = trainer_.forests;
    if (!forests.whole) return;
    Candidate<Model>& trees = candidates_.emplace_back(
        recipe_of_trees(trainer_.sizes, forests.whole->trees(), std::llround(rows_in(folds_))),
        folds_.size());
    auto member = trees.whole.emplace(trainer_.train_after_trees<Model>(trees.recipe, folds_));
    for (std::size_t fold = 0; fold < folds_.size(); ++fold) {
      member.view = forests.of_folds[fold];
      trees.add(fold, {member});
    }
  }

  /// Trains the candidates on whichever of the first `count` folds they lack, and scores them on those.
  bool train(std::span<Candidate<Model>> some, std::size_t count, double later) {
    std::vector<Job<Model>> jobs;
    for (Candidate<Model>& candidate : some) {
      for (std::size_t fold = candidate.folds(); fold < count; ++fold) jobs.push_back({&candidate, fold});
    }
    if (!runner_.run(std::move(jobs), later)) return false;
    score(some, count);
    return true;
  }

  void score(std::span<Candidate<Model>> some, std::size_t count) const {
    const auto one = [&](std::int64_t c) {
      rescale(some[c], first_folds(count));
      measure_variance(some[c], first_folds(count));
    };
    in_parallel(std::ssize(some), threads_, one, /*alone=*/true);
  }

  /// Tries every recipe on the first folds, and drops those that add little to the others.
  bool race() {
    if (!train(candidates_, raced_, 0.5 * budget_)) return false;
    Candidates ranked = candidates_;
    std::ranges::stable_sort(ranked, std::greater{}, &Candidate<Model>::mean_score);
    for (const Candidate<Model>& candidate : ranked)
      tried_.push_back({candidate.recipe.name, lead_of(ranked[0].log_probs, candidate.log_probs)});
    baseline_ = {candidates_[0]};
    // The trees have all their folds already, so they may as well be judged on those.
    if (candidates_.back().whole) trees_ = {candidates_.back()};
    choose(candidates_, kMostChosen + 1, kLeastWeight);
    drop_those_that_do_not_pay();
    return true;
  }

  /// Where the recipes agree, as on a noisy table, the cheap ones will do.
  void drop_those_that_do_not_pay() {
    constexpr std::size_t kLeastKept = 3;
    while (candidates_.size() > kLeastKept) {
      const double with_all = stack<Model>(candidates_).score;
      std::vector<double> profits;
      for (std::size_t c = 0; c < candidates_.size(); ++c) {
        Candidates others = candidates_;
        others.erase(others.begin() + static_cast<std::ptrdiff_t>(c));
        const double price = kNatsForTheBudget * work_to_complete(candidates_[c]) / budget_;
        profits.push_back(price > 0 ? std::max(0.0, with_all - stack<Model>(others).score) - price * nat()
                                    : 0);
      }
      const auto worst = std::ranges::min_element(profits);
      if (*worst > -0.05 * kNatsForTheBudget * nat()) return;
      candidates_.erase(candidates_.begin() + (worst - profits.begin()));
      choose(candidates_, kMostChosen + 1, kLeastWeight);
    }
  }

  /// The gain that matters as much as a nat does for numbers. For classes that are nearly certain, or for
  /// rare events, a small gain is a large share of the loss.
  [[nodiscard]] double nat() const {
    return trainer_.sizes.of_classes ? std::min(1.0, -2 * candidates_[0].mean_score())
                                     : trainer_.sizes.informative;
  }

  /// The work of taking a candidate through the folds that it lacks.
  [[nodiscard]] double work_to_complete(const Candidate<Model>& candidate) const {
    return candidate.work_of_a_run() * static_cast<double>(folds_.size() - candidate.folds());
  }
  /// That of all the candidates that have this weight or more.
  [[nodiscard]] double work_to_complete(double least_weight = 0) const {
    double work = 0;
    for (const Candidate<Model>& own : candidates_)
      work += own.weight >= least_weight ? work_to_complete(own) : 0;
    return work;
  }

  /// Where the signal is strong, tries a heavy candidate for longer if it had not overfitted early.
  bool lengthen() {
    constexpr double kHeavy = 0.25, kLate = 0.25, kStrongSignal = 0.5, kClearGain = 0.02, kLeastFactor = 1.7,
                     kMostFactor = 3;
    std::set<std::string> settled;
    while (!trainer_.run.asked.training.epochs) {
      const auto next = std::ranges::find_if(candidates_, [&](const Candidate<Model>& own) {
        return own.weight >= kHeavy && own.lateness() > kLate && !settled.contains(own.recipe.name) &&
               own.mean_score() - baseline_[0].mean_score() > kStrongSignal * nat();
      });
      if (next == candidates_.end()) break;
      const double room = left() - work_to_complete(0.5 * next->weight) + work_to_complete(*next);
      const double factor = std::min(
          kMostFactor, room / (trainer_.most_work(next->recipe) * static_cast<double>(folds_.size())));
      settled.insert(next->recipe.name);
      if (factor < kLeastFactor) continue;
      Candidates longer;
      longer.emplace_back(next->recipe, folds_.size()).recipe.length *= factor;
      if (!train(longer, raced_, work_to_complete() + (factor - 1) * work_to_complete(*next))) return false;
      const double gain = longer[0].mean_score() - next->mean_score();
      if (gain > kClearGain * nat()) settled.erase(next->recipe.name);
      if (gain > 0) *next = std::move(longer[0]);
      choose(candidates_, kMostChosen + 1, kLeastWeight);
    }
    return true;
  }

  /// Trains the candidates on the other folds, without the lightest if the work would not last.
  bool complete() {
    while (candidates_.size() > 2 && work_to_complete() > left()) {
      const auto last =
          std::ranges::find_if(candidates_ | std::views::drop(2) | std::views::reverse,
                               [&](const auto& own) { return work_to_complete(own) > 0.03 * budget_; });
      if (last.base() == candidates_.begin() + 2) break;
      candidates_.erase(std::prev(last.base()));
    }
    if (std::ranges::none_of(candidates_, [](const auto& own) { return own.whole.has_value(); }))
      candidates_.insert(candidates_.end(), trees_.begin(), trees_.end());
    if (!train(candidates_, folds_.size(), 0)) return false;
    choose(candidates_, kMostChosen, kLeastWeight);
    return true;
  }

  /// Gives a candidate one more network for each fold, while that would steady the mixture enough.
  void add_rounds() {
    const auto folds = static_cast<double>(folds_.size());
    while (true) {
      const std::vector<std::int64_t> kept = to_keep();
      std::vector<Job<Model>> jobs;
      double work = 0;
      for (std::size_t c = 0; c < candidates_.size(); ++c) {
        Candidate<Model>& own = candidates_[c];
        const auto count = static_cast<double>(kept[c]);
        const double more = folds * own.work_of_a_run();
        const double gain = own.variance * own.weight * own.weight * (1 / count - 1 / (count + folds));
        if (own.whole || kept[c] < own.runs || work + more > left() ||
            gain < kNatsForTheBudget * nat() * more / budget_)
          continue;
        work += more;
        for (std::size_t fold = 0; fold < folds_.size(); ++fold) jobs.push_back({&own, fold});
      }
      if (jobs.empty() || !runner_.run(std::move(jobs), 0)) return;
      score(candidates_, folds_.size());
      choose(candidates_, kMostChosen, kLeastWeight);
    }
  }

  [[nodiscard]] std::vector<std::int64_t> to_keep() const {
    // On few rows the networks disagree most, and many of them do much better than a few.
    const double scarcity = std::clamp(2000 / static_cast<double>(trainer_.sizes.rows), 1.0, 3.0);
    const double work = kWorkOfAnAnswer * scarcity * std::max(1.0, std::sqrt(effort_));
    return members_to_keep<Model>(candidates_, trainer_.sizes, work,
                                  kNatsForAnAnswer * nat() / (work * scarcity * scarcity));
  }

  /// After an interruption, keeps the candidates that have come through the race, and returns the folds that
  /// they all have.
  std::size_t make_do() {
    std::erase_if(candidates_, [&](const Candidate<Model>& own) { return own.folds() < raced_; });
    if (candidates_.empty()) return 0;
    const std::size_t count = std::ranges::min(candidates_, {}, &Candidate<Model>::folds).folds();
    score(candidates_, count);
    choose(candidates_, kMostChosen, kLeastWeight);
    return count;
  }

  void finish(Found<Model>& found) {
    const bool is_whole =
        runner_.summary().outcome != Outcome::interrupted && train(baseline_, folds_.size(), 0);
    found.folds = is_whole ? folds_.size() : make_do();
    if (found.folds == 0) return;
    const std::span<const Fold> folds = first_folds(found.folds);
    const Adjustment calibration = calibrate<Model>(candidates_, folds);
    const bool is_slow = has_flows<Model>(candidates_);
    const RowScores scores =
        score_held_out<Model>(candidates_, folds, is_slow ? Adjustment{} : calibration, !is_slow);
    const Tensor best_alone = std::ranges::max(candidates_, {}, &Candidate<Model>::mean_score).log_probs;
    if (is_whole)
      found.record = {std::ssize(folds),
                      scores.log_probs.size(0),
                      tried_,
                      runner_.runs() + (trainer_.forests.whole ? 1 : 0),
                      runner_.summary().steps,
                      lead_of(scores.log_probs, baseline_[0].log_probs),
                      lead_of(scores.log_probs, best_alone),
                      scores.covered.mean().item<double>()};
    const std::vector<std::int64_t> counts = to_keep();
    for (std::size_t c = 0; Candidate<Model>& candidate : candidates_) {
      candidate.log_scale += calibration.log_scale;
      found.kept.push_back(candidate.first_members(counts[c++]));
    }
    found.chosen = candidates_;
    found.tail = calibration.tail;
  }

  int threads_ = at::get_num_threads();
  double effort_;
  double budget_;
  std::vector<Fold> folds_;
  std::size_t raced_;  // the folds of the race
  MemberTrainer trainer_;
  Runner<Model> runner_;
  Candidates candidates_;
  Candidates baseline_, trees_;  // the first recipe and any trees, even if they are dropped
  std::vector<TriedRecipe> tried_;
};

}  // namespace

template <class Model>
Found<Model> search(const RowSource& data, const Sizes& sizes, const Tensor& groups, std::vector<Fold> folds,
                    double effort, const TrainingRun& run) {
  Search<Model> state(data, sizes, std::move(folds), effort, run);
  Found<Model> found;
  alone([&] { found = state.find(groups); });
  return found;
}

template Found<DensityModel> search(const RowSource&, const Sizes&, const Tensor&, std::vector<Fold>, double,
                                    const TrainingRun&);
template Found<ClassModel> search(const RowSource&, const Sizes&, const Tensor&, std::vector<Fold>, double,
                                  const TrainingRun&);

}  // namespace credence::automatic
