#pragma once
// A model's loss as plain data: blocks that read and write slots of one row's workspace. The workspace is an
// array of features, each with a value and a gradient. An executor runs the blocks in order, and then in
// reverse for the gradient.
//
// Shapes here are those of one row, and losses are in nats. A block that "adds" a term adds it to the row's
// loss. `Dense` is a matrix product. Every other block is element-wise: it has `items()` pieces of work that
// do not depend on each other, and blocks/ has their mathematics. A block that draws noise has a `stream`,
// which is the number of its first random draw among those of a row. A "bounded" log scale has passed through
// `bounded` of special.h.

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

namespace credence {

/// The function that follows a dense layer.
enum class Activation : std::uint8_t { identity, relu, tanh, elu, silu };
/// The form of a mixture component's covariance: one scale for all targets, one for each, or a full matrix.
enum class Covariance : std::uint8_t { isotropic, diagonal, full };
/// The standard distribution to which a flow maps its data.
enum class Base : std::uint8_t { normal, logistic };

/// These give the spelling of an enumeration's values in options, in order.
constexpr auto option_names(Activation /*kind*/) {
  return std::array{"identity", "relu", "tanh", "elu", "silu"};
}
constexpr auto option_names(Covariance /*kind*/) { return std::array{"isotropic", "diagonal", "full"}; }
constexpr auto option_names(Base /*kind*/) { return std::array{"normal", "logistic"}; }

/// The bound on the log of a predicted scale, in standardized units: nothing overflows float32 within it.
inline constexpr float kLogScaleBound = 12;

}  // namespace credence

namespace credence::kernels {

/// A range of `width` consecutive features of the workspace, which starts at `first`. It may be empty.
struct Slot {
  int first = 0;
  int width = 0;

  /// The workspace's index of the slot's feature `i`.
  [[nodiscard]] constexpr int operator[](int i) const { return first + i; }
  /// The `count` features that start at the slot's feature `from`.
  [[nodiscard]] constexpr Slot part(int from, int count) const { return {first + from, count}; }
};

/// A normal prior of mean zero on a layer's parameters. It adds to their gradient, and nothing to the loss.
struct WeightPrior {
  /// One over the prior's variance.
  float precision = 0;
  /// The share of the prior's log density that one row bears: one over the number of rows, or 0 for no prior.
  float share = 0;
  /// Whether the parameters are the log standard deviations of a normal posterior. The layer then multiplies
  /// by their variances, exp(2 parameter), and the prior acts through the KL divergence.
  bool variances = false;
  /// The precision of the weights on the last input, which differs where that input stands for an intercept.
  float last_precision = precision;
};

/// Computes out = activation(W in + b), where W is [out.width, in.width] and b is [out.width]. With no inputs
/// it gives every row the parameters b. The backward pass sees only `out`, from which the slope of SiLU
/// cannot be found, so in training SiLU needs a `Units` block.
struct Dense {
  /// The `bias` of a layer that has none. Such a layer must have inputs, and no activation.
  static constexpr std::int64_t kNoBias = -1;

  Slot in, out;
  /// `weight` and `bias` are offsets into the module's parameters, flattened in order.
  std::int64_t weight = 0;
  std::int64_t bias = 0;
  Activation activation = Activation::identity;
  /// Whether the backward pass writes the gradient of `in`. Data needs none.
  bool input_gradient = true;
  WeightPrior prior{};

  [[nodiscard]] constexpr bool has_bias() const { return bias != kNoBias; }
};

/// Computes out = activation(mean + sqrt(variance) noise) and square = out^2, with standard normal noise. All
/// four slots are [units], but `variance` and `square` may be empty. After a layer of means and one of
/// variances, this is the local reparameterization of Kingma et al. (2015).
struct Units {
  /// This is added to each variance, so that the slope of its square root stays finite.
  static constexpr float kLeastVariance = 1e-12F;
  Slot mean, variance, out, square;
  Activation activation = Activation::identity;
  int stream = 0;
  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Computes out [draws, units] = mean + sqrt(variance) noise, where `mean` and `variance` are [units]. Draws
/// come in antithetic pairs: the second of a pair has the opposite of the first one's standard normal noise.
struct NormalDraws {
  Slot mean, variance, out;
  int stream = 0;

  [[nodiscard]] constexpr int items() const { return mean.width; }
};

/// Sets every feature of `out` to `value`.
struct Constant {
  Slot out;
  float value = 1;

  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Computes out = in^2. It has no backward pass, so `in` must be data.
struct Square {
  Slot in, out;
  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Encodes data piecewise linearly. The first `plain` features are copied. Each later one lies between 0 and
/// 1 and becomes `bins` ramps, each of which rises from -1/2 to 1/2 over its own equal part of that range. So
/// `out` is [plain + (in.width - plain) bins].
struct Ramps {
  Slot in, out;
  int plain = 0;
  int bins = 1;
  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Fills `to` with every `step`th feature of the workspace, starting at `from`. If `input_gradient` is set,
/// the backward pass adds to the gradient of those features, which a later block must therefore have written.
struct Copy {
  int from = 0;
  int step = 1;
  Slot to;
  bool input_gradient = true;
  bool is_last_use =
      false;  ///< If so, no later block reads those features, and this one writes their gradient.

  [[nodiscard]] constexpr int items() const { return to.width; }
};

/// Turns intervals into points, in place. Both slots are [targets]. `lower` becomes a uniform draw from a
/// finite interval. For an open one it becomes the finite end, moved into the interval by an exponential draw
/// of mean `tail`. `upper` becomes the open side: 1 for above, -1 for below and 0 for neither.
struct DrawInInterval {
  Slot lower, upper;
  float tail = 0;
  int stream = 0;

  [[nodiscard]] constexpr int items() const { return lower.width; }
};

/// Turns each grey level from 0 to 255 into 1, with probability level / 255, or else 0. It works in place.
struct Binarize {
  Slot pixels;
  int stream = 0;

  [[nodiscard]] constexpr int items() const { return pixels.width; }
};

/// Makes grey levels from 0 to 255 continuous, in place. It takes (level + uniform noise) / 256, or the logit
/// of that if `logit` is set, subtracts `center` and divides by `scale`. Adds minus the log-determinant.
struct Dequantize {
  /// The argument of the logit stays this far from 0 and 1.
  static constexpr float kMargin = 1e-6F;

  Slot pixels;
  bool logit = false;
  float center = 0;
  float scale = 1;
  int stream = 0;

  [[nodiscard]] constexpr int items() const { return pixels.width; }
};

/// Makes the reparameterized draw out = mean + exp(log_std) noise, with a bounded `log_std`. All three slots
/// are [latents]. Adds the draw's log density.
struct GaussianDraw {
  Slot mean, log_std, out;
  int stream = 0;
  /// If set, the block adds the KL divergence from the standard normal in place of the log density.
  bool closed_form_kl = false;

  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Computes out = (in + shift) exp(log_scale), where `log_scale` is bounded by `bound`. The slots have one
/// width, but an empty `log_scale` makes the map additive. Adds minus the log-determinant.
struct Affine {
  Slot in, out, shift, log_scale;
  float bound = kLogScaleBound;
  /// The open side [1] from `DrawInInterval`, or empty. A row with one adds no log-determinant.
  Slot side{};

  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Maps `in` to `out` by a rational-quadratic spline within `bound` of zero, and by the identity outside.
/// Adds minus the log-determinant. `parameters` is [in.width, 3 bins - 1]: the logits of the bins' widths,
/// those of their heights, and the log slopes at the inner knots.
struct Spline {
  /// Each bin has at least this share of the range in width and in height.
  static constexpr float kLeastShare = 1e-3F;
  /// The log slopes at the knots are bounded by this.
  static constexpr float kLogSlopeBound = 7;

  Slot in, out, parameters;
  int bins = 8;
  float bound = 4;
  /// All the parameters are multiplied by this first.
  float gain = 1;
  /// The open side [1] from `DrawInInterval`, or empty. A row with one adds no log-determinant.
  Slot side{};

  [[nodiscard]] constexpr int items() const { return out.width; }
};

/// Adds minus the log density of `in`, whose features are independent draws from the standard distribution
/// `base`.
struct BaseDensity {
  Slot in;
  Base base = Base::normal;
  /// The open side [1] from `DrawInInterval`, or empty. A row with one scores the probability of that tail.
  Slot side{};

  [[nodiscard]] constexpr int items() const { return in.width; }
};

/// Adds the negative log-likelihood of targets that are 0 or 1. If `target` is as wide as `logits`, the terms
/// are summed. If it is [1], the logits are draws for that one target, and the terms are averaged.
struct BernoulliHead {
  Slot logits, target;

  [[nodiscard]] constexpr int items() const { return logits.width; }
};

/// Adds the negative log-likelihood of the class index `target` [1], averaged over the draws in `logits`
/// [draws, classes].
struct CategoricalHead {
  Slot logits, target;
  int classes = 2;

  [[nodiscard]] constexpr int items() const { return logits.width / classes; }
};

/// Adds the negative log-likelihood of independent normal targets, with a bounded `log_std`. Every slot is
/// [targets].
struct NormalHead {
  Slot mean, log_std, target;
  /// The open sides from `DrawInInterval`, or empty. A target with an open side scores the probability of
  /// that tail.
  Slot side;
  [[nodiscard]] constexpr int items() const { return target.width; }
};

/// Says where the parameters of a mixture of K components and d targets stand among a network's outputs:
/// logits [K], means [K, d], log scales [K, d] or [K], and for full covariance the coefficients [K, d (d - 1)
/// / 2] of each target's regression on the residuals of the earlier ones.
struct MixtureLayout {
  int components = 1;
  int targets = 1;
  Covariance covariance = Covariance::diagonal;

  /// The number of log scales that a component has.
  [[nodiscard]] constexpr int scales() const { return covariance == Covariance::isotropic ? 1 : targets; }
  /// The number of regression coefficients that a component has: a strict lower triangle, stored by rows.
  [[nodiscard]] constexpr int pairs() const {
    return covariance == Covariance::full ? targets * (targets - 1) / 2 : 0;
  }
  /// These three give the offset at which component k's means, log scales or coefficients start.
  [[nodiscard]] constexpr int mean(int k) const { return components + k * targets; }
  [[nodiscard]] constexpr int log_scale(int k) const { return mean(components) + k * scales(); }
  [[nodiscard]] constexpr int regression(int k) const { return log_scale(components) + k * pairs(); }
  /// The number of outputs in all.
  [[nodiscard]] constexpr int size() const { return regression(components); }
};

/// Scores `target` [d] under each component of a Gaussian mixture, whose `parameters` are [layout.size()]. A
/// `MixtureHead` must follow.
struct MixtureComponents {
  Slot parameters, target;
  /// The open sides from `DrawInInterval`, or empty. They need a covariance that is not full.
  Slot side;
  MixtureLayout layout;

  [[nodiscard]] constexpr int items() const { return layout.components; }
};

/// Adds the mixture's negative log-likelihood. `logits` [K] is the start of the `parameters` of the block
/// before.
struct MixtureHead {
  Slot logits;

  [[nodiscard]] static constexpr int items() { return 1; }
};

/// The log of a predicted rate is bounded by this, and a rate's squared coefficient of variation is at least
/// that.
inline constexpr float kLogRateBound = 30, kLeastDispersion = 1e-6F;

/// Scores a count or an amount, `target` [1], under components with a bounded `log_rate` and `log_std`, both
/// [K]. With `logits` [K] a `MixtureHead` must follow. Without, K is 1 and this adds the negative
/// log-likelihood.
struct RateComponents {
  Slot logits, log_rate, log_std, target, log_exposure;
  bool is_count = true;

  [[nodiscard]] constexpr int items() const { return log_rate.width; }
};

// The next four blocks are for prediction alone. They have no backward pass, and their tables are in the
// host's memory, where whoever made the plan keeps them.

/// Computes out[j] = clamp((in[sources[j]] - origins[j]) slopes[j], low, high) + shift.
struct Hinges {
  Slot in, out;
  const std::int64_t* sources = nullptr;
  const float *origins = nullptr, *slopes = nullptr;
  float low = 0, high = 1, shift = 0;

  [[nodiscard]] static constexpr int items() { return 1; }
};

/// The questions in an oblivious tree. The answer to the first is the lowest bit of the leaf's number.
inline constexpr int kTreeDepth = 6;
inline constexpr int kTreeLeaves = 1 << kTreeDepth;

/// Adds up the leaves of oblivious trees. They ask about the sums of `in[j] factors[j]` by `groups[j]`, which
/// the block leaves in `sums`.
struct TreeSums {
  Slot in, sums, out;
  const std::int64_t* groups = nullptr;
  const float* factors = nullptr;
  int trees = 0;
  const std::int64_t* columns = nullptr;  ///< [trees, depth]
  const float* thresholds = nullptr;      ///< [trees, depth]
  const float* leaves = nullptr;          ///< [trees, leaves, out.width]

  [[nodiscard]] static constexpr int items() { return 1; }
};

/// A mixture of K independent normals in d dimensions: [K], [K, d] and [K, d].
struct NormalSlots {
  Slot log_weights, means, log_stds;
};

/// Copies a network's mixture into a larger one, in which it has the weight exp(`log_weight`) and is wider by
/// exp(`log_scale`). The network's weights are logits, which may be empty, and its log scales are not yet
/// bounded, and may be [K]. If `is_tail` is set, `from` is a finished mixture instead, and `to` becomes one
/// normal with its mean and its variance, widened likewise.
struct PoolNormals {
  NormalSlots from, to;
  float log_weight = 0, log_scale = 0;
  float log_widest = kLogScaleBound;  ///< As in `Ensemble::Member`.
  bool is_tail = false;

  [[nodiscard]] static constexpr int items() { return 1; }
};

/// Undoes a `Spline`, unless that has no parameters, and then an `Affine`, in place. Adds the log-determinant
/// of this inverse.
struct Uncouple {
  Slot value, shift, log_scale, parameters;
  float log_scale_bound = kLogScaleBound;
  int bins = 8;
  float bound = 4, gain = 1;

  [[nodiscard]] constexpr int items() const { return value.width; }
};

/// One operation of a plan.
using Block = std::variant<Dense, Units, NormalDraws, Constant, Square, Ramps, Copy, DrawInInterval, Binarize,
                           Dequantize, GaussianDraw, Affine, Spline, BaseDensity, BernoulliHead,
                           CategoricalHead, NormalHead, MixtureComponents, RateComponents, MixtureHead,
                           Hinges, TreeSums, PoolNormals, Uncouple>;

/// The first so many kinds of block are those that a GPU runs.
inline constexpr std::size_t kBlocksOfTraining = Block(Hinges{}).index();

/// Holds for every block but `Dense`.
template <class B>
concept ElementWise = requires(B block) { block.items(); };

/// Holds for the blocks that a pass across units can run.
template <class B>
concept Predicts = std::is_same_v<B, Dense> || std::is_same_v<B, Ramps> || std::is_same_v<B, Copy> ||
                   std::is_same_v<B, Hinges> || std::is_same_v<B, TreeSums> || std::is_same_v<B, PoolNormals>;

/// The slot in which a row's loss adds up.
inline constexpr Slot kLoss{0, 1};
/// If this slot is among a plan's inputs, it holds a factor on each row's loss.
inline constexpr Slot kRowWeight{1, 1};

/// A loss as a list of blocks. `PlanBuilder` makes one from a module.
struct Plan {
  /// A batch has at most this many tensors.
  static constexpr int kMaxInputs = 5;

  /// The slots that the executor fills from the data, one for each tensor of a batch.
  std::vector<Slot> inputs;
  /// The blocks, in the order of the forward pass.
  std::vector<Block> blocks;
  /// The width of the workspace.
  int features = kLoss.width + kRowWeight.width;
  /// The count of numbers in all the module's parameters, which is the length of a flat buffer.
  std::int64_t parameters = 0;

  /// Whether the batch's last tensor holds the rows' weights.
  [[nodiscard]] bool is_weighted() const {
    return !inputs.empty() && inputs.back().first == kRowWeight.first;
  }
};

}  // namespace credence::kernels
