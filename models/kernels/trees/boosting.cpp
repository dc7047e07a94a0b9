#include "credence/models/kernels/trees/boosting.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "credence/models/kernels/random.h"

namespace credence::kernels {
namespace {

// Coarse bins find the column and the neighbourhood of a threshold, and the rows there then give its value.
constexpr int kBins = 32;
constexpr int kColumnsAtOnce = 4;  // Their additions overlap, where one column's would wait for each other.
// A tree's questions are chosen on this share of the rows, or on so many.
constexpr float kRowShare = 0.5F, kMostSampled = 20'000;
constexpr float kLogBound = 20;

}  // namespace

Booster::Booster(TreeData data, float rate, std::uint64_t seed)
    : data_(std::move(data)),
      rate_(rate),
      seed_(seed),
      ridge_(data_.loss == TreeLoss::classes ? 1 : 3),
      scores_(static_cast<std::size_t>(data_.rows) * data_.outputs),
      derivatives_(static_cast<std::size_t>(data_.training_rows) * data_.outputs),
      sampled_(data_.training_rows),
      leaf_(data_.rows),
      histograms_(std::size_t{kColumnsAtOnce} * kBins * kTreeLeaves) {
  bins_.reserve(data_.columns);
  for (int j = 0; j < data_.columns; ++j) {
    if (bins_.emplace_back(bins_of(column(j).first(data_.training_rows))).starts.size() > 2)
      varying_.push_back(j);
  }
  start_at_the_mean();
}

std::span<const float> Booster::column(int j) const {
  return std::span(data_.x).subspan(static_cast<std::size_t>(j) * data_.rows, data_.rows);
}

Booster::Bins Booster::bins_of(std::span<const float> values) const {
  const int rows = data_.training_rows;
  Bins bins{std::vector<std::int32_t>(rows), {0}, std::vector<std::uint8_t>(rows)};
  std::ranges::iota(bins.order, 0);
  std::ranges::stable_sort(bins.order, {}, [&](std::int32_t row) { return values[row]; });
  // A bin closes once it has its share of the rows that are left, or before a value that would fill one
  // alone.
  for (int first = 0, end = 0; first < rows; first = end) {
    while (end < rows && values[bins.order[end]] == values[bins.order[first]]) ++end;
    const int start = bins.starts.back(), left = kBins - static_cast<int>(bins.starts.size());
    const int share = (rows - start) / (left + 1);
    if (first > start && left > 0 && std::max(first - start, end - first) >= share)
      bins.starts.push_back(first);
    for (int i = first; i < end; ++i) bins.of_row[bins.order[i]] = bins.starts.size() - 1;
  }
  bins.starts.push_back(rows);
  return bins;
}

float Booster::derivatives_of(int row, Sums* to, bool wanted) const {
  const int k = data_.outputs;
  const std::size_t at = static_cast<std::size_t>(row) * k;
  const float* score = &scores_[at];
  const float weight = data_.weight[row];
  float loss = 0;
  if (data_.loss == TreeLoss::squared) {
    for (int o = 0; o < k; ++o) {
      const float error = score[o] - std::clamp(score[o], data_.first[at + o], data_.second[at + o]);
      to[o] = {weight * error, weight};
      loss += 0.5F * error * error;
    }
    return weight * loss;
  }
  const float y = data_.first[row];
  if (data_.loss != TreeLoss::classes) {
    const float log_mean = std::clamp(score[0] + data_.second[row], -kLogBound, kLogBound);
    const bool counts = data_.loss == TreeLoss::count;
    const float up = std::exp(counts ? log_mean : log_mean / 2), down = counts ? y : y / up;
    to[0] = {weight * (up - down), weight * (up + down) / 2};
    if (!wanted) return 0;
    return weight * (counts ? up - y + y * (std::log(std::max(y, 1.0F)) - log_mean)
                            : 2 * (up + down) - 4 * std::sqrt(y));
  }
  if (k == 1) {
    const float chance = 1 / (1 + std::exp(-std::clamp(score[0], -kLogBound, kLogBound)));
    to[0] = {weight * (chance - y), weight * chance * (1 - chance)};
    return wanted ? -weight * std::log(std::max(y > 0 ? chance : 1 - chance, 1e-7F)) : 0;
  }
  const float top = *std::max_element(score, score + k);
  float total = 0;
  for (int o = 0; o < k; ++o) total += to[o].slope = std::exp(score[o] - top);
  for (int o = 0; o < k; ++o) {
    const float chance = to[o].slope / total;
    to[o] = {weight * (chance - (o == static_cast<int>(y) ? 1.0F : 0.0F)), weight * chance * (1 - chance)};
  }
  return wanted ? weight * (top + std::log(total) - score[static_cast<int>(y)]) : 0;
}

double Booster::held_out_loss() const {
  std::vector<Sums> unused(data_.outputs);
  double loss = 0;
  for (int row = data_.training_rows; row < data_.rows; ++row)
    loss += derivatives_of(row, unused.data(), true);
  return loss;
}

/// The first tree asks nothing, and holds the best constant, which damped Newton steps find.
void Booster::start_at_the_mean() {
  constexpr int kSteps = 12;
  const int k = data_.outputs;
  std::vector<float> mean(k);
  std::vector<Sums> own(k);
  for (int step = 0; step < kSteps; ++step) {
    std::vector<double> slope(k), curvature(k, ridge_);
    for (int row = 0; row < data_.training_rows; ++row) {
      derivatives_of(row, own.data(), false);
      for (int o = 0; o < k; ++o) {
        slope[o] += own[o].slope;
        curvature[o] += own[o].curvature;
      }
    }
    for (int o = 0; o < k; ++o)
      mean[o] -= static_cast<float>(std::clamp(0.7 * slope[o] / curvature[o], -2.0, 2.0));
    for (std::size_t i = 0; i < scores_.size(); i += k) std::ranges::copy(mean, &scores_[i]);
  }
  trees_.columns.assign(kTreeDepth, 0);
  trees_.thresholds.assign(kTreeDepth, 0);
  trees_.gains.assign(kTreeDepth, 0);
  for (int leaf = 0; leaf < kTreeLeaves; ++leaf)
    trees_.leaves.insert(trees_.leaves.end(), mean.begin(), mean.end());
}

void Booster::grow() {
  const int k = data_.outputs;
  for (int row = 0; row < data_.training_rows; ++row)
    derivatives_of(row, &derivatives_[static_cast<std::size_t>(row) * k], false);
  // The outputs take turns to choose the questions, and all then use the leaves.
  sample_rows(static_cast<int>(trees_.columns.size() / kTreeDepth % k));
  std::ranges::fill(leaf_, 0);
  float gain_before = 0;
  for (int depth = 0; depth < kTreeDepth; ++depth) {
    const Question question = best_question(1 << depth);
    const float threshold = question.gain < 0 ? 0 : exact_threshold(question);
    trees_.columns.push_back(question.column);
    trees_.thresholds.push_back(threshold);
    trees_.gains.push_back(std::max(0.0F, question.gain - std::exchange(gain_before, question.gain)));
    const float* __restrict values = column(question.column).data();
    std::uint8_t* __restrict leaf = leaf_.data();
    const auto bit = static_cast<std::uint8_t>(1 << depth);
    for (int row = 0, rows = data_.rows; row < rows; ++row) leaf[row] |= values[row] > threshold ? bit : 0;
  }
  add_leaves();
}

/// Rows with a steep slope are likelier to be drawn, and count for less (Ibragimov and Gusev, 2019).
void Booster::sample_rows(int output) {
  const int rows = data_.training_rows;
  const auto of = [&](int row) {
    return derivatives_[static_cast<std::size_t>(row) * data_.outputs + output];
  };
  double total = 0;
  for (int row = 0; row < rows; ++row) total += std::abs(of(row).slope);
  const auto usual = static_cast<float>(total / rows) + 1e-20F;
  const float per_slope = std::min(kRowShare, kMostSampled / static_cast<float>(rows)) / (2 * usual);
  const auto key = static_cast<std::uint32_t>(derive(seed_, draws_++));
  sample_.resize(rows);
  int count = 0;
  for (int row = 0; row < rows; ++row) {
    const Sums own = of(row);
    const float chance = std::min(1.0F, per_slope * (std::abs(own.slope) + usual));
    const bool drawn = uniform(key, static_cast<std::uint32_t>(row)) < chance;
    const float factor = static_cast<float>(drawn) / chance;
    sampled_[row] = {factor * own.slope, factor * own.curvature};
    sample_[count] = row;
    count += static_cast<int>(drawn);
  }
  sample_.resize(count);
}

Booster::Question Booster::best_question(int leaves) {
  const int all = static_cast<int>(varying_.size());
  const int wanted = static_cast<int>(std::ceil(std::min(0.4 * all, 2.5 * std::sqrt(all)) / kColumnsAtOnce));
  const int tried = std::min(all, wanted * kColumnsAtOnce);
  for (int i = 0; i < tried; ++i)
    std::swap(varying_[i], varying_[i + static_cast<int>(derive(seed_, draws_++) % (all - i))]);
  Question best;
  for (int first = 0; first < tried; first += kColumnsAtOnce) {
    const std::span some = std::span(varying_).subspan(first, std::min(kColumnsAtOnce, tried - first));
    fill_histograms(some, leaves, histograms_.data());
    for (std::size_t i = 0; i < some.size(); ++i) {
      const Question own = best_bin(some[i], leaves, &histograms_[i * kBins * leaves]);
      if (own.gain > best.gain) best = own;
    }
  }
  return best;
}

/// Fills [columns, bins, leaves], so that a scan over the bins has the leaves in SIMD lanes.
void Booster::fill_histograms(std::span<const int> columns, int leaves, Sums* to) const {
  std::fill_n(to, kColumnsAtOnce * kBins * leaves, Sums{});
  std::array<const std::uint8_t*, kColumnsAtOnce> bins{};
  std::array<Sums*, kColumnsAtOnce> cells{};
  for (std::size_t i = 0; i < kColumnsAtOnce; ++i) {
    bins[i] = bins_[columns[i % columns.size()]].of_row.data();
    cells[i] = to + i * kBins * leaves;
  }
  const std::uint8_t* const leaf = leaf_.data();
  for (const std::int32_t row : sample_) {
    const Sums own = sampled_[row];
    const std::size_t place = leaf[row];
    for (int i = 0; i < kColumnsAtOnce; ++i) cells[i][std::size_t{bins[i][row]} * leaves + place] += own;
  }
}

/// Leaves the histogram cumulative. The question is whether a row's bin is at least `Question::bin`.
Booster::Question Booster::best_bin(int j, int leaves, Sums* histogram) const {
  const int bins = static_cast<int>(bins_[j].starts.size()) - 1;
  for (int bin = 1; bin < bins; ++bin) {
    Sums* __restrict now = histogram + bin * leaves;
    const Sums* __restrict before = now - leaves;
    for (int leaf = 0; leaf < leaves; ++leaf)
      now[leaf] = {now[leaf].slope + before[leaf].slope, now[leaf].curvature + before[leaf].curvature};
  }
  const Sums* const total = histogram + (bins - 1) * leaves;
  Question best;
  const float ridge = ridge_;
  for (int bin = 1; bin < bins; ++bin) {
    const Sums* const below = histogram + (bin - 1) * leaves;
    float gain = 0;
#pragma omp simd reduction(+ : gain)
    for (int leaf = 0; leaf < leaves; ++leaf) gain += gain_of(below[leaf], total[leaf], ridge);
    if (gain > best.gain) best = {j, bin, gain};
  }
  return best;
}

/// Moves the threshold a row at a time through the two bins that meet at the question.
float Booster::exact_threshold(const Question& question) const {
  const Bins& bins = bins_[question.column];
  const std::span<const float> values = column(question.column);
  const int first = bins.starts[question.bin - 1], end = bins.starts[question.bin + 1];
  int place = bins.starts[question.bin];
  const auto value_at = [&](int i) { return values[bins.order[i]]; };
  if (value_at(first) < value_at(place - 1) || value_at(place) < value_at(end - 1)) {
    std::array<Sums, kTreeLeaves> below{}, total{};
    for (const std::int32_t row : sample_) {
      const Sums own = sampled_[row];
      const float is_below = bins.of_row[row] < question.bin - 1 ? 1 : 0;
      total[leaf_[row]] += own;
      below[leaf_[row]] += {is_below * own.slope, is_below * own.curvature};
    }
    double gain = 0, best = -HUGE_VAL;
    for (int i = first; i + 1 < end; ++i) {
      const std::int32_t row = bins.order[i];
      if (const int leaf = leaf_[row]; sampled_[row].curvature > 0) {
        gain -= gain_of(below[leaf], total[leaf], ridge_);
        gain += gain_of(below[leaf] += sampled_[row], total[leaf], ridge_);
      }
      if (gain > best && values[row] < value_at(i + 1)) {
        best = gain;
        place = i + 1;
      }
    }
  }
  const float middle = std::midpoint(value_at(place - 1), value_at(place));
  return middle < value_at(place) ? middle : value_at(place - 1);
}

void Booster::add_leaves() {
  constexpr float kLongestStep = 4;
  const int k = data_.outputs;
  std::vector<Sums> sums(std::size_t{kTreeLeaves} * k);
  for (int row = 0; row < data_.training_rows; ++row) {
    for (int o = 0; o < k; ++o)
      sums[leaf_[row] * k + o] += derivatives_[static_cast<std::size_t>(row) * k + o];
  }
  const std::size_t first = trees_.leaves.size();
  for (const auto& [slope, curvature] : sums)
    trees_.leaves.push_back(rate_ * std::clamp(-slope / (curvature + ridge_), -kLongestStep, kLongestStep));
  const float* const values = &trees_.leaves[first];
  for (int row = 0; row < data_.rows; ++row) {
    for (int o = 0; o < k; ++o) scores_[static_cast<std::size_t>(row) * k + o] += values[leaf_[row] * k + o];
  }
}

}  // namespace credence::kernels
