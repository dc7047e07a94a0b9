#pragma once
// A function of a vector, as a graph of operations on scalars and columns. Nothing in this folder knows
// tensors, or is part of the public interface.

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "credence/models/kernels/density/program.h"

namespace credence::compiler {

using kernels::density::Op;

/// Consecutive elements of a node. A single one is a scalar, which stands for every row beside a column.
struct Value {
  int node = 0, offset = 0, count = 1;

  auto operator<=>(const Value&) const = default;
};

/// A weight, which is a scalar, and the term that it multiplies.
struct Product {
  Value weight, term;
};

/// Numbers that do not depend on the argument. `owner` keeps them alive.
struct Numbers {
  std::shared_ptr<const void> owner{};
  const double* first = nullptr;
  std::int64_t stride = 1;

  double operator[](std::int64_t i) const { return first[i * stride]; }
};

/// Adds the input's gradient to `by_input`, given that of the output.
using Pullback = std::function<void(std::span<const double> by_output, std::span<double> by_input)>;
/// An operation on a whole vector. It returns the way back, which is empty if no gradient passes. The input
/// and the output last until then. Several threads may call it at once.
using Function = std::function<Pullback(std::span<const double> input, std::span<double> output)>;

struct Node {
  Op op;
  int count = 1;
  /// For a gather these are its table.
  std::vector<Value> operands{};
  std::shared_ptr<const std::vector<int>> index{};
  std::shared_ptr<const Function> function{};
  Numbers numbers{};
  /// This is false if no gradient passes through it to the argument.
  bool varies = false;
};

/// Builds a graph, in which operands come before their uses. It makes no node twice, and works out at once
/// what is constant.
class Graph {
 public:
  /// Starts a graph whose first node is an argument of that size.
  explicit Graph(std::int64_t size);

  [[nodiscard]] Value argument() const { return whole(0); }
  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const Node& operator[](Value value) const { return nodes_[value.node]; }
  [[nodiscard]] Value whole(int node) const { return {node, 0, nodes_[node].count}; }
  [[nodiscard]] bool is_whole(Value value) const { return value == whole(value.node); }
  /// Returns the value of a constant scalar.
  [[nodiscard]] std::optional<double> number(Value value) const;

  Value constant(double number);
  /// Returns a column of constants, or a scalar if they are all alike.
  Value constants(const Numbers& numbers, std::int64_t count);
  /// Returns element `i` of a column, or the scalar itself.
  Value element(Value value, std::int64_t i);
  /// Returns the column of the scalars `at(i)`, or a scalar if they are all alike.
  Value gather(std::int64_t count, const std::function<Value(std::int64_t)>& at);
  /// Returns a column of `count` rows that is no constant and lies in memory of its own.
  Value copy(std::int64_t count, const std::function<Value(std::int64_t)>& at);

  /// Applies an element-wise operation. Operands past its arity are ignored.
  Value apply(Op op, Value a, Value b = {}, Value c = {});
  Value linear(const std::vector<Product>& products);
  Value scale(double factor, Value value) { return linear({{constant(factor), value}}); }
  /// Returns the sum over `rows` rows.
  Value sum(Value value, std::int64_t rows);
  /// Returns the `count` outputs of a function, whose input must come from `copy`.
  Value call(std::shared_ptr<const Function> function, Value input, std::int64_t count);

 private:
  std::optional<Value> simplified(Op op, Value a, Value b, Value c);
  Value folded(const Node& node);
  Value add(Node node);

  std::vector<Node> nodes_;
  std::unordered_multimap<std::uint64_t, int> by_hash_;
  std::unordered_map<std::uint64_t, int> scalars_;
};

/// Returns a graph of only what `result` needs, and updates that. A sum or a scaling that is used once joins
/// the linear node that uses it, and sums over rows move inside constant factors.
Graph simplify(const Graph& graph, Value& result);

}  // namespace credence::compiler
