#include "credence/training/compiler/executable.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <stdexcept>

namespace credence::compiler {
namespace {

using kernels::density::kPadding;

Scalars lower_scalars(const Graph& graph, const Group& group, Slots& slots) {
  Scalars made;
  for (const int id : group.nodes) {
    const Node& node = graph.nodes()[id];
    const auto count = static_cast<int>(node.operands.size()), first = static_cast<int>(made.operands.size());
    const bool is_linear = node.op == Op::linear;
    const int out = slots.place(id, is_linear ? 1 : 1 + count);
    made.steps.push_back({node.op, out, first, count});
    for (const Value operand : node.operands) made.operands.push_back(slots.of(operand));
    const int* from = &made.operands[first];
    for (int i = 0; i < count && node.varies; ++i) {
      // In a product, each factor's partial derivative is the other factor.
      const int partial = !is_linear ? out + 1 + i
                          : i == 0   ? slots.holding(1)
                                     : from[i % 2 == 1 ? i + 1 : i - 1];
      if (graph[node.operands[i]].varies) made.edges.push_back({from[i], out, partial});
    }
  }
  std::ranges::reverse(made.edges);
  return made;
}

}  // namespace

Slots::Slots(const Graph& graph, Executable& made)
    : graph_(graph), made_(made), firsts_(graph.nodes().size()) {
  place(0, graph.argument().count);
}

int Slots::take(std::int64_t count) {
  const std::int64_t first = std::ssize(made_.values);
  if (first + count > INT_MAX - kPadding)
    throw std::length_error("the model needs over two billion numbers at once");
  made_.values.resize(first + count);
  return static_cast<int>(first);
}

int Slots::of(Value value) {
  const std::optional<double> number = graph_.number(value);
  return number ? holding(*number) : firsts_[value.node] + value.offset;
}

int Slots::holding(double number) {
  const auto [found, is_new] = numbers_.try_emplace(std::bit_cast<std::uint64_t>(number));
  if (is_new) {
    found->second = take(1);
    made_.values.back() = number;
  }
  return found->second;
}

Executable lower(const Graph& graph, Value result, bool is_summed) {
  Graph simple = simplify(graph, result);
  const Schedule order = schedule(simple, result, is_summed);
  Executable made;
  Slots slots(simple, made);
  made.total = slots.take(1);
  for (const Group& group : order.groups) {
    if (group.kind == Group::Kind::scalars) {
      made.stages.emplace_back(lower_scalars(simple, group, slots));
    } else if (group.kind == Group::Kind::loop) {
      made.stages.emplace_back(lower_loop(simple, order, group, slots, made));
    } else {
      const Node& node = simple.nodes()[group.nodes[0]];
      made.stages.emplace_back(Call{node.function, slots.of(node.operands[0]), node.operands[0].count,
                                    slots.place(group.nodes[0], node.count), node.count});
    }
  }
  made.result = slots.of(order.rest);
  made.results = order.rest.count;
  slots.take(kPadding);
  return made;
}

}  // namespace credence::compiler
