#pragma once
// A compiled log density as plain data, in float64. training/compiler makes it, and the kernels run it.

#include <cstdint>

namespace credence::kernels::density {

/// An operation of a graph, or of a step that runs it. operations.h defines the element-wise ones.
enum class Op : std::uint8_t {
  // These are element-wise functions of a.
  exp,
  log,
  log1p,
  expm1,
  sqrt,
  square,
  tanh,
  softplus,
  sigmoid,
  lgamma,
  abs,
  sin,
  cos,
  atan,
  erfc,
  log_normal_cdf,
  // These are element-wise functions of a and b.
  multiply,
  times,  ///< A product that is zero wherever a is, even if b is not finite.
  divide,
  power,
  maximum,
  log_add_exp,
  bernoulli,  ///< The log probability of the outcome b, for the logit a.
  // These four pass on no gradient. A comparison gives 0 or 1.
  largest,
  less,
  less_equal,
  equal,
  // These are element-wise functions of a, b and c.
  choose,  ///< b where a is not zero, and elsewhere c.
  normal,  ///< -((a - b) c)^2 / 2, which is the part of a normal log density that needs the value.

  /// A bias plus a sum of products. Its operands are the bias, and then each weight and its term.
  linear,
  /// Elements that an index picks from a table.
  gather,

  // These are only in graphs.
  input,
  constant,
  sum,
  function,

  // These are only steps.
  assign,      ///< out = a b
  accumulate,  ///< out += a b
  dots,        ///< For each pair of operands, adds the inner product of `out` and the first to the second.
  scatter,     ///< Adds each row of a to its bin of `out`, which reverses a gather.
};

constexpr bool is_element_wise(Op op) { return op < Op::linear; }
constexpr int arity(Op op) { return op < Op::multiply ? 1 : op < Op::choose ? 2 : 3; }
constexpr bool has_gradient(Op op) { return op < Op::largest || op > Op::equal; }

/// Vectors are padded to a multiple of this, so that a kernel can read and write whole registers.
inline constexpr int kPadding = 8;

/// An operation on single numbers, which are named by their slots among the values. An element-wise one
/// leaves its partial derivatives in the slots after `out`.
struct ScalarStep {
  Op op;
  int out;
  int first, count;  ///< Its range of the operands.
};

/// One term of the chain rule: gradient[to] += gradient[from] values[partial].
struct Edge {
  int to, from, partial;
};

/// The arrays in which an operand of a loop may lie.
enum class Space : std::uint8_t {
  none,
  scalar,           ///< One of the values, which stands for every row.
  scalar_gradient,  ///< One of the gradients.
  values,           ///< A number for each row, among the values.
  gradients,        ///< The same among the gradients.
  kept,             ///< A number for each row, which only the loop's own backward pass reads.
  data,             ///< A column of constants, stored tile by tile.
  tile,             ///< A number for each row of the current tile.
};

struct Operand {
  Space space = Space::none;
  std::int64_t offset = 0;
};

/// An operation on a tile of rows. An element-wise one has a place for each partial derivative after its
/// operands.
struct RowStep {
  Op op;
  Operand out;
  int first, count;  ///< Its range of the operands.
  /// For a gather or a scatter: each row's place in the table, and how many bins each place has. Rows take
  /// the bins in turn, so that the sums of a sorted index do not wait for each other.
  const int* index = nullptr;
  int bins = 1;
};

/// Steps that are run on one tile of rows after another.
struct RowPass {
  const RowStep* steps;
  int count;
  const Operand* operands;
  std::int64_t tile_rows;
  const double* data;
  std::int64_t columns;  ///< The number of columns in `data`.
};

/// One thread's working memory.
struct Memory {
  double *values, *gradients, *kept, *tile;
};

/// The entry points of one instruction set.
struct Kernels {
  void (*scalars)(const ScalarStep* steps, std::int64_t count, const int* operands, double* values);
  void (*edges)(const Edge* edges, std::int64_t count, const double* values, double* gradients);
  /// Runs rows `begin` to `end - 1`. The first must start a tile.
  void (*rows)(const RowPass&, const Memory&, std::int64_t begin, std::int64_t end);
};

}  // namespace credence::kernels::density
