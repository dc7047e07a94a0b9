#pragma once
// A layer with random weights: they are drawn into the tile's scratch memory, where the dense products find
// them.
//
// A piece holds one panel of the means and then the same of the log scales.

#include "credence/models/kernels/blocks/gaussian.h"
#include "credence/models/kernels/cpu/dense.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

/// In the scratch memory: a zero bias, the gradient of one panel, and the drawn weights.
CREDENCE_INLINE Dense drawn_layer(const GaussianLinear& layer) {
  return {layer.in, layer.out, std::int64_t{2} * layer.out.width * kPanel, 0};
}

/// Calls `body(posterior, unit, offset within the piece's means, whether each lane is a real input)`, in
/// vectors.
template <class Body>
CREDENCE_INLINE void for_each_weight(const GaussianLinear& layer, const float* weights, int panel,
                                     const Body& body) {
  const int count = layer.units * kVectors;
  const Vec* means = reinterpret_cast<const Vec*>(weights + layer.mean) + std::ptrdiff_t{2} * panel * count;
  for (int i = 0; i < count; ++i) {
    const BitsVec input = count_from(panel * kPanel + i % kVectors * kLanes);
    body(WeightPosterior<Vec>(layer, input, means[i], means[count + i]), i / kVectors, i,
         input < static_cast<std::uint32_t>(layer.in.width));
  }
}

inline void gaussian_forward(const GaussianLinear& layer, const float* weights, std::uint64_t noise_key,
                             const Tile& tile) {
  const Dense dense = drawn_layer(layer);
  for (int o = 0; o < layer.out.width; ++o) tile.scratch[o] = 0;
  Vec losses{};
  for (int panel = 0; panel < panels_for(layer.in.width); ++panel) {
    Vec* drawn = vectors(tile.scratch + dense.weight) + std::ptrdiff_t{panel} * layer.out.width * kVectors;
    for_each_weight(layer, weights, panel,
                    [&](const WeightPosterior<Vec>& posterior, int unit, int i, IntVec real) {
                      Vec loss{};
                      for (int s = 0; s < layer.samples(); ++s) {
                        drawn[s * layer.units * kVectors + i] = posterior.draw(noise_key, unit, s, loss);
                      }
                      losses += real ? loss : Vec{};
                    });
  }
  dense_forward(dense, tile.scratch, tile);
  const float loss = sum_lanes(losses);
  for (int panel = 0; panel < tile.panels(); ++panel) {
    for (int v = 0; v < kVectors; ++v) tile.value(panel, kLoss.first)[v] += loss;
  }
}

/// As `piece_gradient`. The tile is `fraction` of the batch.
inline void gaussian_gradient(const GaussianLinear& layer, const float* weights, const Piece& piece,
                              const Tile& tile, float fraction, bool add, float* gradients) {
  const Dense dense = drawn_layer(layer);
  const Piece one_panel{piece.block, piece.panel, dense.weight / 2, layer.out.width * kPanel};
  piece_gradient(dense, one_panel, tile, false, tile.scratch);
  const Vec* by_drawn = vectors(tile.scratch + one_panel.offset);
  const Vec* drawn = vectors(tile.scratch + dense.weight + std::ptrdiff_t{piece.panel} * one_panel.size);
  Vec* to = vectors(gradients + piece.offset);
  const int count = layer.units * kVectors;
  for_each_weight(layer, weights, piece.panel,
                  [&](const WeightPosterior<Vec>& posterior, int, int i, IntVec real) {
                    Vec by_mean = add ? to[i] : Vec{};
                    Vec by_log_std = add ? to[count + i] : Vec{};
                    for (int at = i; at < layer.samples() * count; at += count) {
                      posterior.chain(drawn[at], by_drawn[at], fraction, by_mean, by_log_std);
                    }
                    to[i] = real ? by_mean : Vec{};
                    to[count + i] = real ? by_log_std : Vec{};
                  });
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
