#pragma once
// The one matrix product of the CPU path: a few scalars times a panel, accumulated in registers.

#include <cstddef>

#include "credence/models/kernels/number.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

constexpr int kVectors = 2;  // in a panel
constexpr int kPanel = kVectors * kLanes;
constexpr int kHeight = kLanes == 16 ? 8 : 6;  // sums that fit the registers, for each vector

/// A matrix in panels, read a scalar at a time as A(m, k). Its lanes run along k, or if `Across` along m.
template <bool Across>
struct Scalars {
  static constexpr int kNextM = Across ? 1 : kPanel;
  static constexpr int kNextK = Across ? kPanel : 1;

  const float* data;
  std::ptrdiff_t next_panel;  // from k to k + kPanel
};

/// Calls `finish(m, v, sum over k of A(m, k) b[k][v])` for `Height` values of m from `first`, and v <
/// `Width`.
template <int Height, int Width, bool Across, class Finish>
CREDENCE_INLINE void product_block(Scalars<Across> a, const Vec* b, int first, int depth,
                                   const Finish& finish) {
  Vec sum[Height][Width] = {};
  const float* panel = a.data + first * a.kNextM;
  for (int left = depth; left > 0; left -= kPanel, panel += a.next_panel) {
    const float* scalar = panel;
    const Vec* const end = b + min(left, kPanel) * kVectors;
#pragma GCC unroll 2
    for (; b != end; b += kVectors, scalar += a.kNextK) {
#pragma GCC unroll 8
      for (int m = 0; m < Height; ++m) {
#pragma GCC unroll 2
        for (int v = 0; v < Width; ++v) sum[m][v] += scalar[m * a.kNextM] * b[v];
      }
    }
  }
#pragma GCC unroll 8
  for (int m = 0; m < Height; ++m) {
#pragma GCC unroll 2
    for (int v = 0; v < Width; ++v) finish(first + m, v, sum[m][v]);
  }
}

/// Covers 0 <= m < count with calls of `block.template operator()<Height>(first)`. The blocks are about
/// equally tall, because a short one has too few sums to hide the latency of each.
template <int Height = kHeight, class Body>
CREDENCE_INLINE void for_each_block(int count, const Body& block, int first = 0) {
  for (int left = (count - first + Height - 1) / Height; count - first > left * (Height - 1);
       --left, first += Height) {
    block.template operator()<Height>(first);
  }
  if constexpr (Height > 1) for_each_block<Height - 1>(count, block, first);
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
