#pragma once
// A model's loss as plain data: blocks that read and write slots of one row's workspace.

#include <cstdint>
#include <variant>
#include <vector>

namespace credence {

enum class Activation : std::uint8_t { identity, relu, tanh, elu };
enum class Covariance : std::uint8_t { isotropic, diagonal, full };

/// The bound on the log of a predicted scale, in standardized units: nothing overflows float32 within it.
inline constexpr float kLogScaleBound = 12;

}  // namespace credence

namespace credence::kernels {

/// Consecutive features of the workspace. Each has a value and a gradient.
struct Slot {
  int first = 0;
  int width = 0;

  [[nodiscard]] constexpr int operator[](int i) const { return first + i; }
};

/// out = activation(W in + b), with W as [out, in].
struct Dense {
  Slot in, out;
  std::int64_t weight = 0;  ///< Offsets in the module's parameters, flattened in order.
  std::int64_t bias = 0;
  Activation activation = Activation::identity;
  bool input_gradient = true;  ///< False where `in` is data.
};

/// Turns intervals into points, in place. `lower` becomes a uniform draw from a finite interval, or the
/// finite end of an open one. `upper` becomes the open side: 1 above, -1 below, else 0.
struct Spread {
  Slot lower, upper;
  int stream = 0;  ///< The first of the row's draws that this block uses.
};

/// Where a mixture's parameters stand among a network's outputs: logits [K], means [K, d], log scales [K, d]
/// or [K], and for full covariance the strict lower triangles, by rows.
struct MixtureLayout {
  int components = 1;
  int targets = 1;
  Covariance covariance = Covariance::diagonal;

  [[nodiscard]] constexpr int scales() const { return covariance == Covariance::isotropic ? 1 : targets; }
  [[nodiscard]] constexpr int pairs() const {
    return covariance == Covariance::full ? targets * (targets - 1) / 2 : 0;
  }
  [[nodiscard]] constexpr int mean(int k) const { return components + k * targets; }
  [[nodiscard]] constexpr int log_scale(int k) const { return mean(components) + k * scales(); }
  [[nodiscard]] constexpr int regression(int k) const { return log_scale(components) + k * pairs(); }
  [[nodiscard]] constexpr int size() const { return regression(components); }
};

/// Adds the negative log-likelihood of `target` under a Gaussian mixture to the loss.
struct MixtureHead {
  Slot parameters, target;
  Slot side;  ///< From `Spread`, or empty. Open sides need independent targets.
  MixtureLayout layout;
};

using Block = std::variant<Dense, Spread, MixtureHead>;

struct Plan {
  static constexpr int kMaxInputs = 4;

  std::vector<Slot> inputs;   ///< One for each tensor of a batch.
  std::vector<Block> blocks;  ///< In forward order.
  int features = 0;
  std::int64_t parameters = 0;
};

}  // namespace credence::kernels
