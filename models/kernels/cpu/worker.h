#pragma once
// One thread's part in training and scoring. The team stays in one parallel region for a whole call.

#include <omp.h>

#include "credence/models/kernels/cpu/flush_denormals.h"
#include "credence/models/kernels/cpu/passes.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

/// A number that one thread writes and all read, on a cache line of its own.
struct alignas(64) Partial {
  double value;
};

/// A team's size is fixed, so that results are too. If OpenMP grants fewer threads, each plays several members.
template <class Body>
CREDENCE_INLINE void for_my_members(const Team& team, const Body& body) {
  for (int member = omp_get_thread_num(); member < team.threads; member += omp_get_num_threads()) body(member);
}

/// Adds in a fixed order, which an OpenMP reduction does not.
inline double total(const Partial* partials, const Team& team) {
  double sum = 0;
  for (int member = 0; member < team.threads; ++member) sum += partials[member].value;
  return sum;
}

/// The tile in a member's workspace that starts at `first` in the batch.
inline Tile tile_of(const Program& program, const Team& team, int member, int first, int rows) {
  const std::ptrdiff_t size = std::ptrdiff_t{team.tile} * program.features * kVectors;
  Vec* values = vectors(team.workspace) + member * size;
  return {values, values + team.threads * size, program.features, first, rows};
}

/// Calls `body(tile, is_first)` on a member's even share of the batch's panels. No share is empty.
template <class Body>
void for_each_tile(const Program& program, const Team& team, int member, const Minibatch& batch, const Body& body) {
  const std::int64_t panels = panels_for(batch.size);
  const auto begin = static_cast<int>(panels * member / team.threads) * kPanel;
  const int end = min(static_cast<int>(panels * (member + 1) / team.threads) * kPanel, batch.size);
  for (int first = begin; first < end; first += team.tile * kPanel) {
    body(tile_of(program, team, member, first, min(team.tile * kPanel, end - first)), first == begin);
  }
}

inline double run_forward(const Program& program, const Team& team, const Rows& rows, const float* weights,
                          std::uint64_t noise_key, Slot output, float* to) {
  const Minibatch batch = whole_batch(rows.count, noise_key);
  Partial losses[Team::kMaxThreads];
#pragma omp parallel num_threads(team.threads) if (team.threads > 1)
  {
    const FlushDenormals flush;
    for_my_members(team, [&](int member) {
      losses[member].value = 0;
      for_each_tile(program, team, member, batch, [&](const Tile& tile, bool /*is_first*/) {
        gather(program, rows, batch, tile);
        losses[member].value += forward_pass(program, weights, batch, tile);
        if (to != nullptr) scatter(tile, output, to);
      });
    });
  }
  return total(losses, team);
}

/// The three phases of a step, between which the team waits.
struct Step {
  const Program& program;
  const Team& team;
  const Training& state;
  Minibatch batch;
  AdamStep adam;
  bool average;

  /// Takes a member's rows forward and back, and returns their loss.
  [[nodiscard]] double propagate(int member, const Rows& rows) const {
    double loss = 0;
    for_each_tile(program, team, member, batch, [&](const Tile& tile, bool is_first) {
      gather(program, rows, batch, tile);
      loss += forward_pass(program, state.weights, batch, tile);
      std::size_t next = program.pieces.size();
      backward_pass(program, state.weights, batch, tile, [&](int block) {
        for (; !state.by_weights && next > 0 && program.pieces[next - 1].block == block; --next) {
          const Piece& piece = program.pieces[next - 1];
          piece_gradient(layer_of(piece), piece, tile, !is_first, gradient_of(member));
        }
      });
    });
    return loss;
  }

  /// Leaves the batch's gradient of a piece in `gradient_of(member)`, and returns its squared norm.
  [[nodiscard]] float reduce(int member, const Piece& piece) const {
    Vec* sum = vectors(gradient_of(member) + piece.offset);
    const int count = piece.size / kLanes;
    for (int other = 0; other < team.threads; ++other) {
      if (state.by_weights) {
        for_each_tile(program, team, other, batch, [&](const Tile& tile, bool /*is_first*/) {
          piece_gradient(layer_of(piece), piece, tile, other > 0, state.gradients);
        });
      } else if (other != member) {
        const Vec* part = vectors(gradient_of(other) + piece.offset);
        for (int i = 0; i < count; ++i) sum[i] += part[i];
      }
    }
    Vec squares[kVectors] = {};
    for (int i = 0; i < count; i += kVectors) {
      for (int v = 0; v < kVectors; ++v) squares[v] += sum[i + v] * sum[i + v];
    }
    return sum_lanes(squares[0] + squares[1]);
  }

  void update(int member, const Piece& piece, float clip) const {
    const AdamStep constants = adam;
    const Vec* gradient = vectors(gradient_of(member) + piece.offset);
    Vec* weights = vectors(state.weights + piece.offset);
    Vec* moment1 = vectors(state.moment1 + piece.offset);
    Vec* moment2 = vectors(state.moment2 + piece.offset);
    const int count = piece.size / kLanes;
    for (int i = 0; i < count; ++i) adam_update(constants, clip * gradient[i], weights[i], moment1[i], moment2[i]);
    if (!average) return;
    Vec* mean = vectors(state.average + piece.offset);
    for (int i = 0; i < count; ++i) average_update(constants, weights[i], mean[i]);
  }

  /// A member owns the pieces whose middles lie in its share of the flat buffer.
  template <class Body>
  void for_each_piece(int member, const Body& body) const {
    for (const Piece& piece : program.pieces) {
      const std::int64_t middle = (piece.offset + piece.size / 2) * team.threads;
      if (middle >= member * program.size && middle < (member + 1) * program.size) body(piece);
    }
  }

  [[nodiscard]] const Dense& layer_of(const Piece& piece) const {
    return *std::get_if<Dense>(&program.blocks[piece.block]);
  }
  [[nodiscard]] float* gradient_of(int member) const {
    return state.gradients + (state.by_weights ? 0 : member * program.size);
  }
};

inline double run_training(const Program& program, const Team& team, const Rows& rows, const Steps& steps,
                           const Training& state) {
  Partial losses[Team::kMaxThreads];
  Partial norms[Team::kMaxThreads];
  const bool clips = steps.adam.max_norm > 0;
  const auto wait = [&] {
    if (team.threads > 1) {
#pragma omp barrier
    }
  };
#pragma omp parallel num_threads(team.threads) if (team.threads > 1)
  {
    const FlushDenormals flush;
    for_my_members(team, [&](int member) { losses[member].value = 0; });
    for (std::int64_t t = steps.first; t < steps.first + steps.count; ++t) {
      const Step step{program, team, state, steps.batches.at(t), steps.adam.at(t), steps.adam.average};
      for_my_members(team, [&](int member) { losses[member].value += step.propagate(member, rows); });
      wait();
      for_my_members(team, [&](int member) {
        norms[member].value = 0;
        step.for_each_piece(member, [&](const Piece& piece) {
          norms[member].value += step.reduce(member, piece);
          if (!clips) step.update(member, piece, 1);
        });
      });
      wait();
      if (!clips) continue;
      const float clip = steps.adam.clip(static_cast<float>(total(norms, team)));
      for_my_members(team, [&](int member) {
        step.for_each_piece(member, [&](const Piece& piece) { step.update(member, piece, clip); });
      });
      wait();
    }
  }
  return total(losses, team) / static_cast<double>(steps.count);
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
