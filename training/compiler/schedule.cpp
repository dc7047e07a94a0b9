#include "credence/training/compiler/schedule.h"

#include <map>

namespace credence::compiler {
namespace {

bool is_given(const Node& node) { return node.op == Op::input || node.op == Op::constant; }

/// Returns the length of the loop in which a node runs, or 0 if it runs in none.
int rows_of(const Node& node) {
  if (node.op == Op::sum) return node.operands[0].count;
  return node.op == Op::gather || (node.count > 1 && node.op != Op::function) ? node.count : 0;
}

/// Takes the sums that have constant weights out of the result, and returns the rest.
Value split_sinks(Graph& graph, Value result, std::vector<std::pair<double, Value>>& sinks) {
  const std::vector<Value> operands = graph[result].op == Op::linear && graph.is_whole(result)
                                          ? graph[result].operands
                                          : std::vector{graph.constant(0), graph.constant(1), result};
  std::vector<Product> rest{{graph.constant(1), operands[0]}};
  for (std::size_t i = 1; i < operands.size(); i += 2) {
    const Node& term = graph[operands[i + 1]];
    if (const std::optional<double> weight = graph.number(operands[i]); weight && term.op == Op::sum) {
      sinks.emplace_back(*weight, term.operands[0]);
    } else {
      rest.push_back({operands[i], operands[i + 1]});
    }
  }
  return graph.linear(rest);
}

}  // namespace

Schedule schedule(Graph& graph, Value result, bool is_summed) {
  std::vector<std::pair<double, Value>> sinks;
  Schedule made{.groups = {},
                .rest = is_summed ? split_sinks(graph, result, sinks) : result,
                .uses = {},
                .escapes = {}};
  const std::vector<Node>& nodes = graph.nodes();
  made.uses.resize(nodes.size());
  made.escapes.resize(nodes.size());

  // Levels count back from the end. Loops have even ones, and the nodes between them odd ones.
  std::vector<int> levels(nodes.size(), -1);
  const auto require = [&](Value operand, int level, bool in_step) {
    const bool loops = rows_of(graph[operand]) > 0;
    const bool shares = loops && in_step && operand.count > 1 && graph.is_whole(operand);
    const int needed = !loops ? level | 1 : shares ? level : (level | 1) + 1;
    int& own = levels[operand.node];
    if (!shares || (own >= 0 && own != needed)) made.escapes[operand.node] = true;
    own = std::max(own, needed);
    ++made.uses[operand.node];
  };
  require(made.rest, 1, false);
  for (const auto& sink : sinks) require(sink.second, 0, true);
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (levels[id] < 0) continue;
    for (const Value operand : nodes[id].operands) require(operand, levels[id], rows_of(nodes[id]) > 0);
  }

  std::map<std::pair<int, int>, Group> by_level;
  const auto group_at = [&](int level, int rows) -> Group& {
    return by_level.try_emplace({-level, rows}, rows > 0 ? Group::Kind::loop : Group::Kind::scalars, rows)
        .first->second;
  };
  for (int id = 0; id < std::ssize(nodes); ++id) {
    if (levels[id] >= 0 && !is_given(nodes[id])) group_at(levels[id], rows_of(nodes[id])).nodes.push_back(id);
  }
  for (const auto& sink : sinks) group_at(0, sink.second.count).sinks.push_back(sink);
  for (auto& [key, group] : by_level) {
    if (group.kind == Group::Kind::loop) {
      made.groups.push_back(std::move(group));
      continue;
    }
    for (const int id : group.nodes) {
      const auto kind = nodes[id].op == Op::function ? Group::Kind::function : Group::Kind::scalars;
      if (made.groups.empty() || kind == Group::Kind::function || made.groups.back().kind != kind)
        made.groups.push_back({kind});
      made.groups.back().nodes.push_back(id);
    }
  }
  return made;
}

}  // namespace credence::compiler
