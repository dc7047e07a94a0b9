#pragma once
// Running a search's jobs: on all the threads and ranks, with progress and checkpoints.

#include <mutex>

#include <fmt/format.h>
#include <zlib.h>

#include "credence/models/kernels/random.h"
#include "credence/training/loop/parallel.h"
#include "credence/training/pipeline/auto/run_log.h"
#include "credence/training/pipeline/auto/stacking.h"

namespace credence::automatic {

/// One more network for a candidate, on a fold.
template <class Model>
struct Job {
  Candidate<Model>* candidate;
  std::size_t fold;
};

template <class Model>
class Runner {
 public:
  /// The trainer and the folds must outlive it.
  Runner(const MemberTrainer& trainer, const std::vector<Fold>& folds, int threads)
      : trainer_(trainer), folds_(folds), threads_(threads), log_(trainer.run.resumed) {}

  /// Trains the networks, and gives them to their candidates. `later` is the work that is expected after
  /// these jobs. Returns false if it is interrupted, when the candidates get only those that had finished.
  bool run(std::vector<Job<Model>> jobs, double later) {
    // The longest first, so that no thread waits at the end.
    std::ranges::stable_sort(jobs, std::greater{}, [&](const Job<Model>& job) { return work_of(job); });
    std::vector<TrainedMember<Model>> trained(jobs.size());
    double expected = later;
    for (const Job<Model>& job : jobs) expected += log_.has(name_of(job)) ? 0 : work_of(job);
    expect(expected);
    const Ranks& ranks = *trainer_.run.options.ranks;
    in_parallel(
        ranks, std::ssize(jobs), threads_, [&](std::int64_t i) { trained[i] = run_job(jobs[i], runs_ + i); },
        /*alone=*/true);
    for (std::int64_t i = 0; const auto& [candidate, fold] : jobs) {
      TrainedMember<Model>& own = trained[i];
      if (!share(own, candidate->recipe, ranks.owner_of(i++))) continue;
      candidate->add(fold, own);
      spent_ += own.work;
      summary_.steps += own.steps;
      if (!own.path.empty()) summary_.path = own.path;
      ++runs_;
    }
    if (ranks.any(is_interrupted(trainer_.run.callbacks))) summary_.outcome = Outcome::interrupted;
    return summary_.outcome != Outcome::interrupted;
  }

  /// Says how much work is still to come.
  void expect(double work) { left_ = work; }
  /// Reports that so much of it is done, or that so much has turned out not to be needed.
  void advance(double done, double spared = 0) {
    const std::scoped_lock lock(turn_);
    done_ += done;
    left_ = std::max(left_ - done - spared, 0.0);
    if (done_ > 0) shown_ = std::max(shown_, done_ / (done_ + left_));
    if (trainer_.run.callbacks.on_progress) trainer_.run.callbacks.on_progress({}, shown_);
  }

  [[nodiscard]] double spent() const { return spent_; }
  [[nodiscard]] std::int64_t runs() const { return runs_; }
  [[nodiscard]] const TrainSummary& summary() const { return summary_; }
  [[nodiscard]] TrainState state() const { return log_.state(); }

 private:
  [[nodiscard]] double work_of(const Job<Model>& job) const {
    return trainer_.most_work(job.candidate->recipe);
  }

  [[nodiscard]] std::string name_of(const Job<Model>& job) const {
    const Recipe& recipe = job.candidate->recipe;
    return fmt::format("{}-{}-{}-{}", recipe.name, trainer_.epochs_of(recipe), job.fold,
                       job.candidate->of_folds[job.fold].size());
  }

  TrainedMember<Model> run_job(const Job<Model>& job, std::int64_t number) {
    const Callbacks& callbacks = trainer_.run.callbacks;
    const Recipe& recipe = job.candidate->recipe;
    const std::string name = name_of(job);
    std::unique_lock lock(turn_);
    if (log_.has(name)) return log_.restore(name, make_member<Model>(recipe, trainer_.sizes, Rng(0)));
    lock.unlock();
    if (is_interrupted(callbacks)) return {};
    const std::uint64_t seed = kernels::derive(
        trainer_.run.options.seed, crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
    const int ranks = trainer_.run.options.ranks->size();
    double unreported = work_of(job);
    TrainedMember<Model> trained =
        trainer_.train<Model>(recipe, folds_[job.fold], job.fold, seed, [&](double work) {
          unreported -= work;
          advance(ranks * work);
        });
    if (!trained.member.model) return {};
    advance(0, ranks * unreported);
    lock.lock();
    log_.add(name, trained);
    trained.best.member = number;
    if (callbacks.on_check) callbacks.on_check(trained.best);
    if (callbacks.on_checkpoint && seconds_since(saved_at_) >= callbacks.checkpoint_seconds) {
      callbacks.on_checkpoint(log_.state());
      saved_at_ = std::chrono::steady_clock::now();
    }
    return trained;
  }

  /// Gives every rank the owner's run, and returns whether it had finished.
  bool share(TrainedMember<Model>& trained, const Recipe& recipe, int owner) const {
    const Ranks& ranks = *trainer_.run.options.ranks;
    bool has_finished = trained.member.model != nullptr;
    ranks.share(owner, has_finished, trained.steps, trained.work, trained.lateness, trained.path);
    if (!has_finished) return false;
    if (ranks.rank() != owner) trained.member = make_member<Model>(recipe, trainer_.sizes, Rng(0));
    share_tensors(ranks, owner, *trained.member.model);
    if (trained.member.view) share_tensors(ranks, owner, *trained.member.view);
    return true;
  }

  const MemberTrainer& trainer_;
  const std::vector<Fold>& folds_;
  int threads_;
  std::mutex turn_;  // The log and the caller's callbacks serve one thread at a time.
  RunLog<Model> log_;
  std::chrono::steady_clock::time_point saved_at_ = std::chrono::steady_clock::now();
  double spent_ = 0;                        // This counts the runs of a checkpoint too,
  double done_ = 0, left_ = 0, shown_ = 0;  // and these do not, so that they tell the time.
  std::int64_t runs_ = 0;
  TrainSummary summary_;
};

}  // namespace credence::automatic
