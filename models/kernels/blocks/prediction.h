#pragma once
// The blocks that only prediction has.

#include "credence/models/kernels/blocks/bijectors.h"
#include "credence/models/kernels/spline_bin.h"

namespace credence::kernels {

template <class T>
CREDENCE_INLINE void forward(const Hinges& block, const Lanes<T>& row, int /*item*/) {
  const T* __restrict const in = &row.value(block.in.first);
  T* __restrict const out = &row.value(block.out.first);
  const T low = splat<T>(block.low), high = splat<T>(block.high);
  for (std::int64_t j = 0; j < block.out.width; ++j) {
    const T line = (in[block.sources[j] * row.stride] - block.origins[j]) * block.slopes[j];
    out[j * row.stride] = min(max(line, low), high) + block.shift;
  }
}

template <class T>
CREDENCE_INLINE void forward(const TreeSums& block, const Lanes<T>& row, int /*item*/) {
  T* const sums = &row.value(block.sums.first);
  for (int j = 0; j < block.sums.width; ++j) row.value(block.sums[j]) = T{};
  for (int j = 0; j < block.in.width; ++j)
    sums[block.groups[j] * row.stride] += row.value(block.in[j]) * block.factors[j];
  const auto outputs = static_cast<std::uint32_t>(block.out.width);
  for (int o = 1; o < block.out.width; ++o) row.value(block.out[o]) = T{};
  T first{};  // Most forests have this output alone, which then stays in a register.
  for (std::int64_t tree = 0; tree < block.trees; ++tree) {
    Bits<T> leaf{};
    for (int depth = kTreeDepth; depth-- > 0;) {
      const std::int64_t at = tree * kTreeDepth + depth;
      leaf = 2 * leaf + to_bit(sums[block.columns[at] * row.stride] > block.thresholds[at]);
    }
    const float* const leaves = block.leaves + tree * kTreeLeaves * outputs;
    if (outputs > 1) leaf *= outputs;
    first += look_up(leaves, leaf);
    for (int o = 1; o < block.out.width; ++o) row.value(block.out[o]) += look_up(leaves + o, leaf);
  }
  row.value(block.out[0]) = first;
}

/// Gives the tail the moments of the mixture, whose weights need not add up to 1.
template <class T>
CREDENCE_INLINE void add_tail(const PoolNormals& block, const Lanes<T>& row) {
  const NormalSlots& from = block.from;
  const int targets = block.to.means.width;
  for (int j = 0; j < targets; ++j) {
    T total{}, mean{}, squares{};
    // This is West's update, which loses no digits where the mean is far from zero.
    for (int k = 0, at = j; k < from.log_weights.width; ++k, at += targets) {
      const T weight = exp(max(row.value(from.log_weights[k]), splat<T>(-80)));
      const T apart = row.value(from.means[at]) - mean;
      const T before = total;
      total += weight;
      const T share = weight / total;
      mean += share * apart;
      squares += before * share * apart * apart + weight * exp(2.0F * row.value(from.log_stds[at]));
    }
    row.value(block.to.means[j]) = mean;
    row.value(block.to.log_stds[j]) = 0.5F * log(squares / total) + block.log_scale;
  }
  row.value(block.to.log_weights[0]) = splat<T>(block.log_weight);
}

template <class T>
CREDENCE_INLINE void forward(const PoolNormals& block, const Lanes<T>& row, int /*item*/) {
  if (block.is_tail) return add_tail(block, row);
  const Slot logits = block.from.log_weights;
  if (logits.width <= 1) {
    row.value(block.to.log_weights[0]) = splat<T>(block.log_weight);
  } else {
    T top = row.value(logits[0]), total{};
    for (int k = 1; k < logits.width; ++k) top = max(top, row.value(logits[k]));
    for (int k = 0; k < logits.width; ++k) total += exp(row.value(logits[k]) - top);
    const T offset = block.log_weight - log(total);
    for (int k = 0; k < logits.width; ++k)
      row.value(block.to.log_weights[k]) = row.value(logits[k]) - top + offset;
  }
  const int sharing = block.from.means.width / block.from.log_stds.width;
  for (int i = 0; i < block.to.means.width; ++i) {
    const T log_std = bounded(row.value(block.from.log_stds[i / sharing]), kLogScaleBound).value;
    const T excess = max(log_std - block.log_widest, T{});
    const T mean = row.value(block.from.means[i]);
    row.value(block.to.means[i]) = any(excess > 0.0F) ? mean * exp(-excess) : mean;
    row.value(block.to.log_stds[i]) = log_std - excess + block.log_scale;
  }
}

/// The bin of feature j's spline whose heights hold `y`.
template <class T>
CREDENCE_INLINE SplineBin<T> bin_at_height(const Uncouple& block, const Lanes<T>& row, int j, T y) {
  const int bins = block.bins, widths = block.parameters[j * (3 * bins - 1)], heights = widths + bins,
            slopes = heights + bins;
  SplinePoint<T>::normalize(row, widths, bins, block.gain);
  SplinePoint<T>::normalize(row, heights, bins, block.gain);
  const float least = 2 * block.bound * Spline::kLeastShare,
              spare = 2 * block.bound - static_cast<float>(bins) * least;
  SplineBin<T> bin{};
  T left = splat<T>(-block.bound), bottom = left;
  for (int k = 0; k < bins; ++k) {
    const T right = left + least + spare * row.value(widths + k),
            top = bottom + least + spare * row.value(heights + k);
    const auto here = y >= bottom;
    bin = {here ? left : bin.x0,
           here ? right : bin.x1,
           here ? bottom : bin.y0,
           here ? top : bin.y1,
           here ? (k > 0 ? row.value(slopes + k - 1) : T{}) : bin.d0,
           here ? (k + 1 < bins ? row.value(slopes + k) : T{}) : bin.d1};
    left = right;
    bottom = top;
  }
  bin.d0 = exp(bounded(block.gain * bin.d0, Spline::kLogSlopeBound).value);
  bin.d1 = exp(bounded(block.gain * bin.d1, Spline::kLogSlopeBound).value);
  return bin;
}

template <class T>
CREDENCE_INLINE T forward(const Uncouple& block, const Lanes<T>& row, int j) {
  T value = row.value(block.value[j]), log_det{};
  if (block.parameters.width > 0) {
    const T y = min(max(value, splat<T>(-block.bound)), splat<T>(block.bound));
    const SplineBin<T> bin = bin_at_height(block, row, j, y);
    const T xi = bin.share_of_width(min(y, bin.y1), [](auto which, T a, T b) { return which ? a : b; });
    log_det = y == value ? -log(bin.slope_at(xi)) : T{};
    value = y == value ? bin.x0 + (bin.x1 - bin.x0) * xi : value;
  }
  if (block.log_scale.width > 0) {
    const T log_scale = bounded(row.value(block.log_scale[j]), block.log_scale_bound).value;
    value *= exp(-log_scale);
    log_det -= log_scale;
  }
  row.value(block.value[j]) = value - row.value(block.shift[j]);
  return log_det;
}

}  // namespace credence::kernels
