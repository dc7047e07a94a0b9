#pragma once
// A tile's way through a plan's blocks, forward and back.

#include <type_traits>
#include <variant>

#include "credence/models/kernels/blocks/mixture_head.h"
#include "credence/models/kernels/blocks/spread.h"
#include "credence/models/kernels/cpu/dense.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

template <class Body>
CREDENCE_INLINE void for_each_vector(const Tile& tile, const Minibatch& batch, const Body& body) {
  for (int panel = 0, panels = tile.panels(); panel < panels; ++panel) {
    for (int v = 0; v < kVectors; ++v) body(tile.lanes(panel, v, batch));
  }
}

/// Returns the tile's share of the batch's loss.
inline float forward_pass(const Program& program, const float* weights, const Minibatch& batch,
                          const Tile& tile) {
  Vec loss{};
  const auto run = [&]<class B>(const B block) {
    if constexpr (std::is_same_v<B, Dense>) {
      dense_forward(block, weights, tile);
    } else {
      for_each_vector(tile, batch,
                      [&](const Lanes<Vec>& rows) { loss += rows.weight * forward(block, rows); });
    }
  };
  for (const Block& block : program.blocks) std::visit(run, block);
  return sum_lanes(loss);
}

/// Calls `finished(index)` after each block, while its gradient is in the cache.
template <class Finished>
void backward_pass(const Program& program, const float* weights, const Minibatch& batch, const Tile& tile,
                   const Finished& finished) {
  const auto run = [&]<class B>(const B block) {
    if constexpr (std::is_same_v<B, Dense>) {
      dense_backward(block, weights, tile);
    } else {
      for_each_vector(tile, batch, [&](const Lanes<Vec>& rows) { backward(block, rows); });
    }
  };
  for (auto index = static_cast<int>(program.blocks.size()); index-- > 0;) {
    std::visit(run, program.blocks[index]);
    finished(index);
  }
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
