#include "credence/training/pipeline/auto/trees.h"

#include "credence/models/kernels/random.h"
#include "credence/models/kernels/trees/boosting.h"
#include "credence/training/loop/parallel.h"

namespace credence::automatic {
namespace {

using kernels::TreeLoss;

constexpr float kTreeRate = 0.1F;
constexpr std::int64_t kLeastRowsForTrees = 50, kMostSums = 64;
constexpr std::int64_t kMostTreeCells = 1 << 23;  // for one forest; more rows are thinned

std::vector<float> floats_of(const Tensor& values) {
  const Tensor dense = values.to(at::kFloat).contiguous();
  return {dense.const_data_ptr<float>(), dense.const_data_ptr<float>() + dense.numel()};
}

/// `TreeData::first` and `second`, from the targets of a batch. A cell stands for its middle, and a wild
/// value for a large one.
std::pair<Tensor, Tensor> tree_targets(const Batch& batch, TreeLoss loss) {
  constexpr double kReach = 6;
  if (loss == TreeLoss::classes) return {batch[1], batch[1]};
  if (loss != TreeLoss::squared) return {batch[loss == TreeLoss::count ? 1 : 2], batch[3]};
  const Tensor middle =
      at::where(batch[1].isinf(), batch[2], at::where(batch[2].isinf(), batch[1], (batch[1] + batch[2]) / 2))
          .clamp(-kReach, kReach);
  return {at::where(batch[1].isinf(), batch[1], middle), at::where(batch[2].isinf(), batch[2], middle)};
}

/// One forest as it grows.
class Grove {
 public:
  /// `held_out` may be empty.
  Grove(const RowSource& training, const Batch& held_out, const Sizes& sizes, const Tensor& groups,
        bool weighted, std::uint64_t seed)
      : groups_(groups),
        columns_(groups.max().item<std::int64_t>() + 1),
        outputs_(sizes.sums()),
        loss_(sizes.of_classes                ? TreeLoss::classes
              : !sizes.of_rates               ? TreeLoss::squared
              : training.held[1].size(1) == 1 ? TreeLoss::count
                                              : TreeLoss::amount),
        factors_(order_levels(training)),
        booster_(gather(training, held_out, weighted), kTreeRate, seed) {}

  /// Grows so many more trees, and returns the loss of the held-out rows.
  double grow(std::int64_t trees) {
    for (std::int64_t i = 0; i < trees; ++i) booster_.grow();
    return booster_.held_out_loss();
  }

  /// The constant and the next so many trees.
  [[nodiscard]] std::shared_ptr<Forest> forest(std::int64_t trees) const {
    const kernels::Trees& all = booster_.trees();
    const auto first = [&](const Tensor& flat, at::IntArrayRef shape) {
      return flat.view(shape).narrow(0, 0, 1 + trees).clone();
    };
    return std::make_shared<Forest>(
        Forest::Parts{groups_, factors_, first(at::tensor(all.columns), {-1, kernels::kTreeDepth}),
                      first(at::tensor(all.thresholds), {-1, kernels::kTreeDepth}),
                      first(at::tensor(all.leaves), {-1, kernels::kTreeLeaves, outputs_})});
  }

  [[nodiscard]] Advice advice(std::int64_t trees) const {
    const kernels::Trees& all = booster_.trees();
    const auto asked = [&](const Tensor& flat) {
      return flat.narrow(0, kernels::kTreeDepth, trees * kernels::kTreeDepth);
    };
    const Tensor columns = asked(at::tensor(all.columns));
    const Tensor gains = at::zeros({columns_}).index_add_(0, columns, asked(at::tensor(all.gains)));
    return {(gains / gains.max()).nan_to_num(1).index_select(0, groups_), groups_, columns,
            asked(at::tensor(all.thresholds))};
  }

 private:
  /// A level's factor is its mean target, shrunk towards that of all. Other inputs have the factor 1.
  [[nodiscard]] Tensor order_levels(const RowSource& training) const {
    constexpr double kPriorRows = 10;
    const Tensor is_level = groups_.bincount().index_select(0, groups_) > 1;
    if (!is_level.any().item<bool>()) return at::ones({groups_.size(0)});
    const Batch some = training.thinned(kMostTreeCells / groups_.size(0));
    const auto [first, second] = tree_targets(some, loss_);
    const bool is_rate = loss_ == TreeLoss::count || loss_ == TreeLoss::amount;
    const Tensor y = at::where(first.isinf(), second, first).select(1, 0);
    const Tensor size = is_rate ? second.select(1, 0).exp() : at::ones_like(y);
    const Tensor excess = y - size * (y.sum() / size.sum());
    return at::where(is_level, some[0].t().mv(excess) / (some[0].t().mv(size) + kPriorRows), 1.0);
  }

  [[nodiscard]] kernels::TreeData gather(const RowSource& training, const Batch& held_out,
                                         bool weighted) const {
    const std::int64_t step = 1 + training.size() * columns_ / kMostTreeCells;
    const std::int64_t at_once = step * (1 + kMostTreeCells / 8 / groups_.size(0));
    std::vector<Tensor> x, first, second, weight;
    const auto add = [&](const Batch& batch, bool has_weights) {
      x.push_back(Forest::columns_of(batch[0], groups_, factors_, columns_));
      std::tie(first.emplace_back(), second.emplace_back()) = tree_targets(batch, loss_);
      weight.push_back(has_weights ? batch.back().flatten() : at::ones({batch[0].size(0)}));
    };
    for (std::int64_t row = 0; row < training.size(); row += at_once)
      add(training.slice(row, std::min(row + at_once, training.size()), step), weighted);
    const std::int64_t training_rows = at::cat(weight).size(0);
    if (!held_out.empty()) add(held_out, false);
    const Tensor weights = at::cat(weight);
    return {static_cast<int>(weights.size(0)),
            static_cast<int>(training_rows),
            static_cast<int>(columns_),
            static_cast<int>(outputs_),
            loss_,
            floats_of(at::cat(x, 1)),
            floats_of(at::cat(first)),
            floats_of(at::cat(second)),
            floats_of(weights)};
  }

  Tensor groups_;
  std::int64_t columns_, outputs_;
  TreeLoss loss_;
  Tensor factors_;
  kernels::Booster booster_;
};

}  // namespace

Tensor groups_of_inputs(const Inputs& inputs) {
  const Tensor starts_a_column = at::ones({inputs.width()}, at::kLong);
  for (std::size_t j = 0; const Feature& feature : inputs.encoder().features()) {
    const std::int64_t first = inputs.encoder().places(j++).levels;
    if (first >= 0)
      starts_a_column.narrow(0, first + 1, static_cast<std::int64_t>(feature.indicators()) - 1).zero_();
  }
  return starts_a_column.cumsum(0) - 1;
}

Forests grow_forests(const RowSource& data, const Sizes& sizes, const Tensor& groups,
                     std::span<const Fold> folds, double effort, const TrainingRun& run, int threads,
                     const std::function<void(double)>& on_progress) {
  constexpr std::int64_t kRound = 20, kPatience = 80;
  constexpr double kWorthwhile = 0.002;  // of the loss
  if (sizes.rows < kLeastRowsForTrees || sizes.sums() > kMostSums) return {};
  const std::int64_t most = std::llround(std::min(std::sqrt(effort), 3.0) *
                                         std::min(1200.0, 3000 / static_cast<double>(sizes.sums())));
  // With several sums, the levels of a category have no one order.
  const Tensor own_groups = sizes.sums() == 1 ? groups : at::arange(sizes.inputs);
  // A single fold is the user's or a forecast's, whose held-out rows must stay unseen.
  std::vector<std::unique_ptr<Grove>> groves(folds.size() + (folds.size() > 1 ? 1 : 0));
  const auto each = [&](const std::function<void(std::int64_t)>& body) {
    in_parallel(std::ssize(groves), threads, body, /*alone=*/true);
  };
  each([&](std::int64_t i) {
    const bool is_fold = i < std::ssize(folds);
    RowSource training = data;
    if (is_fold) training.subset = folds[i].training_rows;
    groves[i] = std::make_unique<Grove>(training, is_fold ? folds[i].held_out : Batch{}, sizes, own_groups,
                                        run.options.weighted, kernels::derive(run.options.seed, i));
  });

  std::vector<double> losses(groves.size());
  double least = HUGE_VAL, at_last_gain = HUGE_VAL;
  std::int64_t grown = 0, best = 0, last_gain = 0;
  while (grown < most && grown < last_gain + kPatience) {
    // A weak signal is overfitted within a few trees, so the first rounds are short.
    const std::int64_t count = std::clamp<std::int64_t>(grown / 2, 4, kRound);
    each([&](std::int64_t i) { losses[i] = groves[i]->grow(count); });
    grown += count;
    const double loss = std::accumulate(losses.begin(), losses.end(), 0.0);
    if (loss < least) std::tie(least, best) = std::pair(loss, grown);
    if (loss < (1 - kWorthwhile) * at_last_gain) std::tie(at_last_gain, last_gain) = std::pair(loss, grown);
    on_progress(static_cast<double>(grown) / static_cast<double>(most + kRound));
    if (run.options.ranks->any(is_interrupted(run.callbacks))) break;
  }
  if (best == 0) return {};
  Forests found{.whole = groves.back()->forest(best)};
  for (const auto& grove : std::span(groves).first(folds.size())) {
    found.of_folds.push_back(grove->forest(best));
    found.advice.push_back(grove->advice(best));
  }
  return found;
}

}  // namespace credence::automatic
