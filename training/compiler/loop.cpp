// From a group of columns to the steps of a loop, with their places in the tile.

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <ranges>

#include "credence/models/kernels/random.h"
#include "credence/training/compiler/executable.h"

namespace credence::compiler {
namespace {

using kernels::density::kPadding;
using kernels::density::Operand;
using kernels::density::RowStep;
using kernels::density::Space;

std::int64_t padded(std::int64_t rows) { return (rows + kPadding - 1) / kPadding * kPadding; }

/// The rows that a loop runs, if it leaves out those that repeat another, and how many each stands for.
struct DistinctRows {
  std::vector<int> rows;
  std::vector<double> counts;
};

/// In a final loop, rows that agree in all their data and indices add the same to the sum. Surveys and
/// designed experiments have many such. Returns nothing unless a quarter of the rows would go.
DistinctRows find_distinct_rows(const Graph& graph, const Schedule& order, const Group& group) {
  constexpr int kFewRows = 64;
  if (group.sinks.empty() || group.rows < kFewRows) return {};
  std::vector<Value> read;
  read.reserve(group.sinks.size());
  std::vector<const Node*> keys;
  for (const auto& sink : group.sinks) read.push_back(sink.second);
  for (const int id : group.nodes) {
    const Node& node = graph.nodes()[id];
    read.insert(read.end(), node.operands.begin(), node.operands.end());
    if (node.op == Op::gather) keys.push_back(&node);
  }
  for (const Value value : read) {
    if (value.count == 1) continue;
    if (graph[value].op == Op::constant) {
      keys.push_back(&graph[value]);
    } else if (order.escapes[value.node] || !std::ranges::binary_search(group.nodes, value.node)) {
      return {};
    }
  }
  const auto cell = [](const Node* key, int row) -> std::uint64_t {
    return key->index ? (*key->index)[row] : std::bit_cast<std::uint64_t>(key->numbers[row]);
  };
  // An open-addressed table of the distinct rows so far, which is at most half full.
  std::vector<int> table(std::bit_ceil(2U * group.rows), -1);
  DistinctRows found;
  for (int row = 0; row < group.rows; ++row) {
    std::uint64_t place = 0;
    for (const Node* key : keys) place = kernels::derive(place, cell(key, row));
    const auto differs = [&](const Node* key) {
      return cell(key, row) != cell(key, found.rows[table[place]]);
    };
    for (place %= table.size(); table[place] >= 0 && std::ranges::any_of(keys, differs);)
      place = (place + 1) % table.size();
    if (table[place] >= 0) {
      ++found.counts[table[place]];
      continue;
    }
    if (4 * std::ssize(found.rows) > 3L * group.rows) return {};
    table[place] = static_cast<int>(found.rows.size());
    found.rows.push_back(row);
    found.counts.push_back(1);
  }
  return found;
}

/// While it works, an operand in the tile or among the data has a column's number as its offset. `finish`
/// chooses the tile's size, and multiplies.
class LoopBuilder {
 public:
  LoopBuilder(const Graph& graph, const Schedule& order, const Group& group, Slots& slots, Executable& made)
      : graph_(graph),
        order_(order),
        slots_(slots),
        made_(made),
        distinct_(find_distinct_rows(graph, order, group)) {
    loop_.is_final = !group.sinks.empty();
    loop_.rows = distinct_.rows.empty() ? group.rows : std::ssize(distinct_.rows);
    for (const int id : group.nodes) forward(id);
    for (const auto& [weight, column] : group.sinks) {
      const Operand weights = distinct_.rows.empty() ? filled(weight) : data({}, weight);
      emit(loop_.forward, Op::dots, value(column), {weights, {Space::scalar_gradient, made.total}});
      pass_back(column, weights, std::nullopt);
    }
    for (const int id : group.nodes | std::views::reverse) backward(id);
  }

  Loop finish() {
    // A tile's columns should fit in the first-level cache, but a step should not be shorter than its start.
    constexpr std::int64_t kCached = 3500, kLeast = 128, kMost = 512;
    loop_.columns = std::ssize(data_);
    const std::int64_t rows =
        std::clamp(padded(kCached / (tile_columns_ + loop_.columns + 1)), kLeast, kMost);
    const std::int64_t tiles = (loop_.rows + rows - 1) / rows,
                       size = padded((loop_.rows + tiles - 1) / tiles);
    loop_.tile_rows = size;
    const std::int64_t first = std::ssize(made_.tiles);
    const auto locate = [&](Operand& operand) {
      if (operand.space == Space::tile) operand.offset = first + operand.offset * size;
      if (operand.space == Space::data) operand.offset *= size;
    };
    std::ranges::for_each(loop_.operands, locate);
    for (auto* steps : {&loop_.forward, &loop_.backward}) {
      for (RowStep& step : *steps) locate(step.out);
    }
    made_.tiles.resize(first + tile_columns_ * size);
    for (const auto& [number, column] : filled_)
      std::fill_n(&made_.tiles[first + column.offset * size], size, number);
    loop_.data.resize(tiles * size * loop_.columns);
    for (std::int64_t i = 0; i < loop_.rows; ++i) {
      double* cell = loop_.data.data() + i / size * size * loop_.columns + i % size;
      for (std::int64_t j = 0; const auto& [numbers, factor] : data_)
        cell[size * j++] = numbers.first != nullptr ? numbers[row_at(i)] : factor * distinct_.counts[i];
    }
    return std::move(loop_);
  }

 private:
  /// Where a node of this loop has its value, its partial derivatives and its gradient.
  struct Places {
    Operand value{}, partials[3]{}, gradient{};
    RowStep gather{};
  };

  [[nodiscard]] std::int64_t row_at(std::int64_t i) const {
    return distinct_.rows.empty() ? i : distinct_.rows[i];
  }

  Operand in_tile() { return {Space::tile, tile_columns_++}; }
  /// Returns a column that lasts until the backward pass.
  Operand lasting() {
    return loop_.is_final ? in_tile()
                          : Operand{Space::kept, std::exchange(made_.kept, made_.kept + padded(loop_.rows))};
  }
  Operand filled(double number) {
    const auto [found, is_new] = filled_.try_emplace(number);
    return is_new ? found->second = in_tile() : found->second;
  }
  /// Returns a column of constants, or without any, of the rows' counts times `factor`.
  Operand data(const Numbers& numbers, double factor = 1) {
    data_.emplace_back(numbers, factor);
    return {Space::data, std::ssize(data_) - 1};
  }

  Operand value(Value operand) {
    if (operand.count == 1) return {Space::scalar, slots_.of(operand)};
    if (const auto found = places_.find(operand.node); found != places_.end()) return found->second.value;
    if (graph_[operand].op != Op::constant) return {Space::values, slots_.of(operand)};
    return places_[operand.node].value = data(graph_[operand].numbers);
  }

  RowStep& emit(std::vector<RowStep>& steps, Op op, Operand out, const std::vector<Operand>& operands) {
    steps.push_back({op, out, static_cast<int>(loop_.operands.size()), static_cast<int>(operands.size())});
    loop_.operands.insert(loop_.operands.end(), operands.begin(), operands.end());
    return steps.back();
  }
  std::vector<RowStep>& back() { return loop_.is_final ? loop_.forward : loop_.backward; }

  void forward(int id) {
    const Node& node = graph_.nodes()[id];
    if (node.op == Op::sum) {
      loop_.sums.push_back(slots_.place(id, 1));
      emit(loop_.forward, Op::dots, value(node.operands[0]), {filled(1), {Space::scalar, loop_.sums.back()}});
      return;
    }
    Places own;
    own.value = order_.escapes[id] ? Operand{Space::values, slots_.place(id, padded(node.count))} : lasting();
    if (order_.escapes[id]) own.gradient = {Space::gradients, own.value.offset};
    if (node.op == Op::gather) {
      own.gather = gather(node, own.value);
    } else {
      std::vector<Operand> operands(node.operands.size());
      std::ranges::transform(node.operands, operands.begin(), std::bind_front(&LoopBuilder::value, this));
      for (std::size_t i = 0; is_element_wise(node.op) && i < node.operands.size(); ++i) {
        const bool is_known = node.op == Op::exp || node.op == Op::multiply;
        operands.push_back(!is_known && node.varies && graph_[node.operands[i]].varies ? lasting()
                                                                                       : Operand{});
        own.partials[i] = node.op == Op::exp ? own.value : is_known ? operands[1 - i] : operands.back();
      }
      emit(loop_.forward, node.op, own.value, operands);
    }
    places_[id] = own;
  }

  /// Emits a gather, and returns the step that reverses it.
  RowStep gather(const Node& node, Operand out) {
    constexpr int kBins = Loop::Table::kBins;
    std::vector<int> slots(node.operands.size());
    std::ranges::transform(node.operands, slots.begin(), std::bind_front(&Slots::of, &slots_));
    const bool has_table = 2 * kBins * std::ssize(slots) <= loop_.rows;
    std::vector<int>& index = loop_.indices.emplace_back(padded(loop_.rows));
    for (std::int64_t i = 0; i < loop_.rows; ++i) {
      const int place = (*node.index)[row_at(i)];
      index[i] = has_table ? place : slots[place];
    }
    Loop::Table table{{}, 0, 0};
    if (has_table) {
      table = {slots, slots_.take(std::ssize(slots)), slots_.take(kBins * std::ssize(slots))};
      loop_.tables.push_back(table);
    }
    emit(loop_.forward, Op::gather, out, {{Space::scalar, table.first}}).index = index.data();
    return {Op::scatter,          {Space::scalar_gradient, table.first_bin}, 0, 0, index.data(),
            has_table ? kBins : 1};
  }

  /// Adds `gradient` times `partial` to a column's gradient. No partial means 1.
  void pass_back(Value column, Operand gradient, std::optional<Operand> partial) {
    if (!graph_[column].varies) return;
    const auto found = places_.find(column.node);
    Operand outside{Space::gradients, slots_.of(column)};
    Operand& target = found != places_.end() ? found->second.gradient : outside;
    const bool is_first = target.space == Space::none;
    if (is_first && !partial && order_.uses[column.node] == 1) {
      target = gradient;
      return;
    }
    if (is_first) target = in_tile();
    emit(back(), is_first ? Op::assign : Op::accumulate, target,
         {gradient, partial.value_or(Operand{Space::scalar, slots_.holding(1)})});
  }

  void backward(int id) {
    const Node& node = graph_.nodes()[id];
    if (!node.varies) return;
    if (node.op == Op::sum)
      return pass_back(node.operands[0], filled(1), Operand{Space::scalar_gradient, slots_.of({id})});
    const Places own = places_[id];
    if (own.gradient.space == Space::none) return;
    if (node.op == Op::gather) {
      RowStep& step = emit(back(), Op::scatter, own.gather.out, {own.gradient});
      step.index = own.gather.index;
      step.bins = own.gather.bins;
      return;
    }
    std::vector<Operand> dots;
    for (std::size_t i = 0; i < node.operands.size(); ++i) {
      const Value operand = node.operands[i];
      if (!graph_[operand].varies) continue;
      const bool is_linear = node.op == Op::linear;
      const Value other = is_linear && i > 0 ? node.operands[i % 2 == 1 ? i + 1 : i - 1] : Value{};
      const Operand partial = !is_linear ? own.partials[i] : i == 0 ? filled(1) : value(other);
      if (operand.count == 1) {
        dots.insert(dots.end(), {partial, {Space::scalar_gradient, slots_.of(operand)}});
      } else {
        pass_back(operand, own.gradient,
                  is_linear && graph_.number(other) == 1 ? std::nullopt : std::optional(partial));
      }
    }
    if (!dots.empty()) emit(back(), Op::dots, own.gradient, dots);
  }

  const Graph& graph_;
  const Schedule& order_;
  Slots& slots_;
  Executable& made_;
  DistinctRows distinct_;
  Loop loop_;
  std::unordered_map<int, Places> places_;
  std::vector<std::pair<Numbers, double>> data_;
  std::map<double, Operand> filled_;
  std::int64_t tile_columns_ = 0;
};

}  // namespace

Loop lower_loop(const Graph& graph, const Schedule& order, const Group& group, Slots& slots,
                Executable& made) {
  return LoopBuilder(graph, order, group, slots, made).finish();
}

}  // namespace credence::compiler
