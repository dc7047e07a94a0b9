#include <algorithm>

#include "credence/training/compiler/graph.h"

namespace credence::compiler {
namespace {

/// Builds a graph again from the nodes that its result needs.
class Rebuilder {
 public:
  Rebuilder(const Graph& old, Value result)
      : fresh(old.argument().count),
        old_(old),
        uses_(old.nodes().size()),
        absorbed_(uses_.size()),
        made_(uses_.size()) {
    uses_[result.node] = 1;
    for (int id = result.node; id > 0; --id) {
      if (uses_[id] == 0) continue;
      for (const Value operand : old.nodes()[id].operands) ++uses_[operand.node];
    }
    for (int id = result.node; id > 0; --id) {
      if (uses_[id] > 0) mark_absorbed(old.nodes()[id]);
    }
    made_[0] = fresh.argument();
    for (int id = 1; id <= result.node; ++id) {
      if (uses_[id] > 0 && !absorbed_[id]) made_[id] = rebuild(id);
    }
  }

  /// Returns what an old value has become. A column may have become a scalar.
  Value of(Value value) {
    const Value made = made_[value.node];
    if (old_.is_whole(value) || made.count == 1) return made;
    if (value.count == 1) return fresh.element(made, value.offset);
    return fresh.gather(value.count, [&](std::int64_t i) { return fresh.element(made, value.offset + i); });
  }

  Graph fresh;

 private:
  void mark_absorbed(const Node& node) {
    const auto absorb = [&](Value value) {
      if (old_[value].op == Op::linear && old_.is_whole(value) && uses_[value.node] == 1)
        absorbed_[value.node] = true;
    };
    if (node.op == Op::sum) absorb(node.operands[0]);
    for (std::size_t i = 1; node.op == Op::linear && i < node.operands.size(); i += 2) {
      // Among scalars, a weight that varies would need a product for each absorbed term, which saves nothing.
      if (node.count > 1 || old_.number(node.operands[i])) absorb(node.operands[i + 1]);
    }
  }

  /// Returns the products that add up to a value. It keeps its own stack, since a sum that was built in a
  /// loop is as deep as it is long.
  std::vector<Product> expand(int root) {
    std::vector<Product> products;
    const Value one = fresh.constant(1);
    for (std::vector<std::pair<Value, int>> open{{one, root}}; !open.empty();) {
      const auto [factor, id] = open.back();
      open.pop_back();
      const std::vector<Value>& operands = old_.nodes()[id].operands;
      if (old_.number(operands[0]) != 0) products.push_back({factor, of(operands[0])});
      for (std::size_t i = 1; i < operands.size(); i += 2) {
        const Value weight = fresh.linear({{factor, of(operands[i])}}), term = operands[i + 1];
        if (absorbed_[term.node]) {
          open.emplace_back(weight, term.node);
        } else {
          products.push_back({weight, of(term)});
        }
      }
    }
    return products;
  }

  /// A term with a constant weight gets a sum of its own, so that no row adds or scales it. The other terms
  /// stay in one sum, whose gradient is then known before the rows are run.
  Value sum_of(Value column) {
    if (!absorbed_[column.node]) return fresh.sum(of(column), column.count);
    std::vector<Product> outside, inside;
    for (const auto& [weight, term] : expand(column.node)) {
      if (term.count == 1 || fresh.number(weight)) {
        outside.push_back({weight, fresh.sum(term, column.count)});
      } else {
        inside.push_back({weight, term});
      }
    }
    outside.push_back({fresh.constant(1), fresh.sum(fresh.linear(inside), column.count)});
    return fresh.linear(outside);
  }

  Value rebuild(int id) {
    const Node& node = old_.nodes()[id];
    const std::vector<Value>& operands = node.operands;
    switch (node.op) {
      case Op::constant:
        return fresh.constants(node.numbers, node.count);
      case Op::linear:
        return fresh.linear(expand(id));
      case Op::sum:
        return sum_of(operands[0]);
      case Op::gather:
        return fresh.copy(node.count, [&](std::int64_t i) { return of(operands[(*node.index)[i]]); });
      case Op::function:
        return fresh.call(node.function, of(operands[0]), node.count);
      default:
        return fresh.apply(node.op, of(operands[0]), of(operands[operands.size() / 2]), of(operands.back()));
    }
  }

  const Graph& old_;
  std::vector<int> uses_;
  std::vector<bool> absorbed_;
  std::vector<Value> made_;
};

}  // namespace

Graph simplify(const Graph& graph, Value& result) {
  // The second round joins the sums that the first has moved outward.
  Rebuilder first(graph, result);
  result = first.of(result);
  Rebuilder second(first.fresh, result);
  result = second.of(result);
  return std::move(second.fresh);
}

}  // namespace credence::compiler
