#pragma once
// The boundary between portable code and the kernels, which are compiled once for each instruction set. Only
// plain data crosses it, so that no library template is ever instantiated with instructions that the
// processor may lack.
//
// Every matrix is stored in panels. With P = `Kernels::panel`, which is two SIMD vectors, element (a, b)
// stands at [a / P][b][a % P], and the last panel is padded. The three kinds are:
//
//   values, gradients   [row / P][feature][row % P]      SIMD lanes run across rows.
//   a layer's weights   [input / P][output][input % P]   Adam's buffers have the same layout.
//   a layer's bias      [output / P][output % P]         It follows the layer's weights.
//
// In float32, the forward product and the inputs' gradient both read the weights where they lie.

#include <cstdint>
#include <span>
#include <string>

#include "credence/models/kernels/density/program.h"
#include "credence/models/kernels/executor.h"

namespace credence::kernels::cpu {

/// A range of a flat buffer that one thread reduces and updates: a layer's bias, or one panel of its weights.
struct Piece {
  static constexpr int kBias = -1;

  int block;            ///< The index of the layer among the blocks.
  int panel;            ///< The panel of the layer's inputs, or `kBias`.
  std::int64_t offset;  ///< The start in the flat buffer, in floats.
  int size;             ///< The length in floats, which is a multiple of the panel width.
};

/// A plan whose `Dense` offsets point into the executor's own buffers.
struct Program {
  std::span<const Block> blocks;
  std::span<const Slot> inputs;
  std::span<const Piece> pieces;
  int features;
  std::int64_t size;  ///< The length of a flat buffer in floats, padding included.
};

/// Says how a call's rows are divided. Each of `threads` workers has an even share of the panels of rows, and
/// takes them through the blocks one tile at a time.
struct Partition {
  static constexpr int kMaxThreads = 256;

  int threads;
  int tile;  ///< The number of panels of rows in a tile.
  /// Each worker has, in this order, a tile's values, their gradients, and for a plan with layers of
  /// variances a scratch area as long as a flat buffer.
  float* workspace;
  std::int64_t stride;  ///< The distance from one worker's workspace to the next, in floats.
};

/// What the threads of a step exchange. Each takes its share of the rows forward and back.
enum class Sharing : std::uint8_t {
  /// For few weights, each thread keeps a copy of every buffer, adds up all the gradients and updates its
  /// copy. The threads then wait for each other only once a step.
  replicas,
  /// Each thread adds up the gradients of its share of the pieces, and updates those.
  gradients,
  /// For more weights than activations, the tiles hold the whole batch, and each thread finds the gradient of
  /// its share of the pieces from all the rows.
  activations,
};

/// The flat buffers of a training call. With `Sharing::replicas`, each pointer is to the first thread's copy.
struct Training {
  /// With replicas a thread has three gradients: that of its rows in even steps, the same in odd steps, and
  /// the sum. The first two alternate so that it can start a step while others still read its last one.
  static constexpr int kReplicaGradients = 3;

  Sharing sharing;
  std::int64_t stride;  ///< The distance from one thread's copy of a buffer to the next, in floats.
  float* weights;
  float* moment1;
  float* moment2;
  /// This is null if no running average is kept.
  float* average;
  /// The working gradients, `stride` apart: one in all if activations are shared, one for each thread if
  /// gradients are, and [kReplicaGradients][threads] for replicas.
  float* gradients;
  /// If this is set, it receives the batch's gradient, and nothing is updated.
  float* result;
};

/// A mixture of K = `components` normals in d = `targets` dimensions for each row, as row-major arrays.
struct Mixtures {
  std::int64_t rows;
  int components;
  int targets;
  bool full;                ///< Whether `precision` is [rows, K, d, d] and not [rows, K, d].
  const float* log_height;  ///< [rows, K]: the log of a component's weight times its density at its mean.
  const float* mean;        ///< [rows, K, d]
  const float* precision;
};

/// A search for the modes of `Mixtures`.
struct Climb {
  int starts;
  int iterations;
  const float* jacobian;  ///< Null, or [d, 4]: the offset, gain, low and high of a `WarpJacobian`.
  float* location;        ///< [rows, starts, d]: the starts, and then where they end.
  float* precision;       ///< The same shape: the precision there.
};

/// `count` splines, each to be inverted at `points` values.
struct Splines {
  std::int64_t count, points;
  int knots;
  const float *x_knots, *y_knots, *slopes;  ///< [count, knots]
  const float* y;                           ///< [points, count], as the results are.
  float *x, *log_det;
};

/// The entry points of one instruction set.
struct Kernels {
  const char* name;
  int panel;  ///< The width of a panel, in floats.
  /// `train` and `forward` do the work of the `Executor`'s functions, and return the mean loss.
  double (*train)(const Program&, const Partition&, const Rows&, const Steps&, const Training&);
  double (*forward)(const Program&, const Partition&, const Rows&, const float* weights, const Pass&);
  /// Does the work of a pass `across_units`, in a workspace of the features and one more panel.
  void (*forward_row)(const Program&, float* workspace, const float* row, const float* weights, const Pass&);
  /// Finds the quantiles of mixtures of one target. `scores` are the standard normal's quantiles at `levels`,
  /// and `to` is [rows, levels].
  void (*quantiles)(const Mixtures&, std::span<const double> levels, const double* scores, float* to);
  /// Moves each start uphill to a mode of its row's mixture.
  void (*climb)(const Mixtures&, const Climb&);
  /// Inverts splines `begin` to `end - 1`, and writes the log slope of each inverse.
  void (*invert_splines)(const Splines&, std::int64_t begin, std::int64_t end);
  /// The interpreters of a compiled density.
  const density::Kernels* density;
};

/// Returns the kernels of that name, or by default the best that this processor runs.
const Kernels& select_kernels(const std::string& instruction_set = {});

}  // namespace credence::kernels::cpu
