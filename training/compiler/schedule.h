#pragma once
// The order in which a graph's nodes run.

#include "credence/training/compiler/graph.h"

namespace credence::compiler {

/// Nodes that run together: scalars, one function, or columns of equal length in a loop over tiles of rows.
struct Group {
  enum class Kind : std::uint8_t { scalars, function, loop };

  Kind kind;
  int rows = 0;
  std::vector<int> nodes{};
  /// A final loop has these columns, whose weighted sums are terms of the result. Their gradient is then
  /// known beforehand, so each tile runs forward and backward at once, and nothing is kept for every row.
  std::vector<std::pair<double, Value>> sinks{};
};

struct Schedule {
  std::vector<Group> groups;
  /// The result, less the sums of the sinks.
  Value rest;
  /// For each node: how many operands it is, and whether any of those lies outside its own loop's tile.
  std::vector<int> uses;
  std::vector<bool> escapes;
};

/// Runs each node as late as it can, so that all that is indexed by row ends up in the final loops. Only a
/// result that `is_summed` into a log density has those.
Schedule schedule(Graph& graph, Value result, bool is_summed);

}  // namespace credence::compiler
