#pragma once
// A scheduled graph, with a place in memory for everything.

#include <variant>

#include "credence/training/compiler/schedule.h"

namespace credence::compiler {

struct Scalars {
  std::vector<kernels::density::ScalarStep> steps;
  std::vector<int> operands;
  std::vector<kernels::density::Edge> edges;  ///< They are in the order of the backward pass.
};

struct Call {
  std::shared_ptr<const Function> function;
  int input, inputs, output, outputs;  ///< Each is a first slot and a count.
};

struct Loop {
  /// The few values that many rows gather. They are copied to `first` before the loop, and their gradients
  /// are collected in `kBins` bins each, from `first_bin` on.
  struct Table {
    static constexpr int kBins = 4;

    std::vector<int> slots;
    int first, first_bin;
  };

  std::int64_t rows = 0, tile_rows = 0;
  /// A final loop has its backward steps among the forward ones.
  std::vector<kernels::density::RowStep> forward, backward;
  std::vector<kernels::density::Operand> operands;
  std::vector<std::vector<int>> indices;
  std::vector<Table> tables;
  std::vector<int> sums;  ///< The slots that it adds to.
  std::int64_t columns = 0;
  std::vector<double> data;
  bool is_final = false;
};

struct Executable {
  std::vector<std::variant<Scalars, Call, Loop>> stages;
  /// The values and the tiles before the first run. Each gradient has the slot of its value. The argument has
  /// the first ones.
  std::vector<double> values, tiles;
  std::int64_t kept = 0;
  int result = 0, results = 0;  ///< The first slot and the count.
  int total = 0;                ///< The slot among the gradients in which the final loops add up their sinks.
};

/// Gives slots to the nodes of a graph, as the stages ask for them.
class Slots {
 public:
  Slots(const Graph& graph, Executable& made);

  /// Returns the first of `count` new slots.
  int take(std::int64_t count);
  /// Returns the slot of a value's first element. Its node must be a constant or have been placed.
  int of(Value value);
  int place(int node, std::int64_t count) { return firsts_[node] = take(count); }
  /// Returns a slot that holds the number.
  int holding(double number);

 private:
  const Graph& graph_;
  Executable& made_;
  std::vector<int> firsts_;
  std::unordered_map<std::uint64_t, int> numbers_;
};

/// Turns a group of columns into steps.
Loop lower_loop(const Graph& graph, const Schedule& order, const Group& group, Slots& slots,
                Executable& made);

/// Simplifies and schedules a graph, and turns it into steps. A result that `is_summed` is a log density.
Executable lower(const Graph& graph, Value result, bool is_summed);

}  // namespace credence::compiler
