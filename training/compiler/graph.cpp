#include "credence/training/compiler/graph.h"

#include <algorithm>
#include <bit>
#include <climits>
#include <stdexcept>

#include "credence/models/kernels/cpu/kernels.h"
#include "credence/models/kernels/random.h"

namespace credence::compiler {
namespace {

using kernels::derive;

std::uint64_t bits_of(double number) { return std::bit_cast<std::uint64_t>(number); }
std::uint64_t key_of(Value value) {
  return static_cast<std::uint64_t>(value.node) << 32U | static_cast<std::uint32_t>(value.offset);
}

int checked(std::int64_t count) {
  if (count > INT_MAX / 2) throw std::length_error("a tensor of the model has over a billion rows");
  return static_cast<int>(count);
}

Numbers owning(std::vector<double> numbers) {
  const auto owner = std::make_shared<const std::vector<double>>(std::move(numbers));
  return {owner, owner->data()};
}

std::uint64_t hash_of(const Node& node) {
  constexpr int kSamples = 64;
  std::uint64_t hash = derive(static_cast<std::uint64_t>(node.op), node.count);
  for (const Value operand : node.operands) hash = derive(hash, key_of(operand));
  for (int i = 0; i < node.count && node.index; i += 1 + node.count / kSamples)
    hash = derive(hash, (*node.index)[i]);
  for (int i = 0; i < node.count && node.op == Op::constant; ++i)
    hash = derive(hash, bits_of(node.numbers[i]));
  return hash;
}

bool same(const Node& a, const Node& b) {
  if (a.op != b.op || a.count != b.count || a.operands != b.operands || a.function != b.function)
    return false;
  for (int i = 0; i < a.count && a.op == Op::constant; ++i) {
    if (bits_of(a.numbers[i]) != bits_of(b.numbers[i])) return false;
  }
  return !a.index || *a.index == *b.index;
}

}  // namespace

Graph::Graph(std::int64_t size) : nodes_{{.op = Op::input, .count = checked(size), .varies = true}} {}

std::optional<double> Graph::number(Value value) const {
  const Node& node = (*this)[value];
  return node.op == Op::constant && value.count == 1 ? std::optional(node.numbers[value.offset])
                                                     : std::nullopt;
}

Value Graph::add(Node node) {
  const auto is_constant = [&](Value value) { return (*this)[value].op == Op::constant; };
  if (node.op <= Op::linear && std::ranges::all_of(node.operands, is_constant)) return folded(node);
  const std::uint64_t hash = hash_of(node);
  for (auto [found, end] = by_hash_.equal_range(hash); found != end; ++found) {
    if (same(nodes_[found->second], node)) return whole(found->second);
  }
  node.varies = has_gradient(node.op) &&
                std::ranges::any_of(node.operands, [&](Value value) { return (*this)[value].varies; });
  nodes_.push_back(std::move(node));
  return whole(by_hash_.emplace(hash, checked(std::ssize(nodes_) - 1))->second);
}

Value Graph::folded(const Node& node) {
  const int count = static_cast<int>(node.operands.size());
  const kernels::density::ScalarStep step{node.op, count, 0, count};
  std::vector<int> slots(count);
  std::vector<double> values(count + 4), results(node.count);
  for (int i = 0; i < node.count; ++i) {
    for (int j = 0; const Value operand : node.operands) {
      values[j] = (*this)[operand].numbers[operand.offset + (operand.count > 1 ? i : 0)];
      slots[j] = j;
      ++j;
    }
    kernels::cpu::select_kernels().density->scalars(&step, 1, slots.data(), values.data());
    results[i] = values[count];
  }
  return constants(owning(std::move(results)), node.count);
}

Value Graph::constant(double number) {
  const auto [found, is_new] = scalars_.try_emplace(bits_of(number), checked(std::ssize(nodes_)));
  if (is_new) nodes_.push_back({.op = Op::constant, .numbers = owning({number})});
  return {found->second};
}

Value Graph::constants(const Numbers& numbers, std::int64_t count) {
  for (std::int64_t i = 1; i < count; ++i) {
    if (numbers[i] != numbers[0])
      return add({.op = Op::constant, .count = checked(count), .numbers = numbers});
  }
  return constant(numbers[0]);
}

Value Graph::element(Value value, std::int64_t i) {
  const Node& node = (*this)[value];
  const int offset = value.offset + (value.count > 1 ? static_cast<int>(i) : 0);
  return node.op == Op::gather ? node.operands[(*node.index)[offset]] : Value{value.node, offset};
}

Value Graph::gather(std::int64_t count, const std::function<Value(std::int64_t)>& at) {
  const Value first = at(0);
  const std::int64_t step = count > 1 ? at(1).offset - first.offset : 0;
  std::int64_t run = 1;
  while (run < count && at(run) == Value{first.node, static_cast<int>(first.offset + run * step)}) ++run;
  if (const Numbers numbers = (*this)[first].numbers; run == count && (*this)[first].op == Op::constant)
    return constants({numbers.owner, numbers.first + first.offset * numbers.stride, step * numbers.stride},
                     count);
  if (run == count && (step == 0 || step == 1))
    return {first.node, first.offset, step == 0 ? 1 : checked(count)};
  std::vector<double> numbers;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::optional<double> known = number(at(i));
    if (!known) return copy(count, at);
    numbers.push_back(*known);
  }
  return constants(owning(std::move(numbers)), count);
}

Value Graph::copy(std::int64_t count, const std::function<Value(std::int64_t)>& at) {
  Node node{.op = Op::gather, .count = checked(count)};
  std::vector<int> index(count);
  std::unordered_map<std::uint64_t, int> places;
  for (std::int64_t i = 0; i < count; ++i) {
    const Value own = at(i);
    const auto [found, is_new] = places.try_emplace(key_of(own), node.operands.size());
    if (is_new) node.operands.push_back(own);
    index[i] = found->second;
  }
  node.index = std::make_shared<const std::vector<int>>(std::move(index));
  return add(std::move(node));
}

std::optional<Value> Graph::simplified(Op op, Value a, Value b, Value c) {
  switch (op) {
    case Op::log:
      if ((*this)[a].op == Op::exp && is_whole(a)) return (*this)[a].operands[0];
      break;
    case Op::multiply:
      if (a.count == 1 || b.count == 1) return linear({a.count == 1 ? Product{a, b} : Product{b, a}});
      if (a == b) return apply(Op::square, a);
      break;
    case Op::times:
      if (number(a)) return number(a) == 0 ? a : linear({{a, b}});
      break;
    case Op::divide:
      if (number(b) || (b.count == 1 && a.count > 1)) {
        const Value inverse = add({.op = op, .operands = {constant(1), b}});
        return linear({{inverse, a}});
      }
      break;
    case Op::choose:
      if (number(a)) return number(a) != 0 ? b : c;
      break;
    default:
      break;
  }
  return std::nullopt;
}

Value Graph::apply(Op op, Value a, Value b, Value c) {
  if (const std::optional<Value> simpler = simplified(op, a, b, c)) return *simpler;
  Node node{.op = op, .operands = {a, b, c}};
  node.operands.resize(arity(op));
  node.count = std::ranges::max(node.operands, {}, &Value::count).count;
  return add(std::move(node));
}

Value Graph::linear(const std::vector<Product>& products) {
  int count = 1;
  for (const Product& product : products) count = std::max(count, product.term.count);
  double known = 0;
  std::vector<Product> own, scalars;
  for (auto [weight, term] : products) {
    if (term.count == 1 && (number(term) || (!number(weight) && term < weight))) std::swap(weight, term);
    if (const std::optional<double> factor = number(weight), other = number(term); factor && other) {
      known += *factor * *other;
    } else if (factor != 0) {
      (term.count == count ? own : scalars).push_back({weight, term});
    }
  }
  Value bias = constant(known);
  if (!scalars.empty()) {
    scalars.push_back({constant(1), bias});
    bias = linear(scalars);
  }
  if (own.empty()) return bias;
  if (own.size() == 1 && number(own[0].weight) == 1 && number(bias) == 0) return own[0].term;
  // In a recurrence the newest term arrives last, so it should wait for only one addition.
  if (count == 1) std::ranges::stable_sort(own, {}, [](const Product& product) { return product.term.node; });
  Node node{.op = Op::linear, .count = count, .operands = {bias}};
  for (const auto& [weight, term] : own) node.operands.insert(node.operands.end(), {weight, term});
  return add(std::move(node));
}

Value Graph::sum(Value value, std::int64_t rows) {
  if (value.count == 1) return scale(static_cast<double>(rows), value);
  if ((*this)[value].op != Op::constant) return add({.op = Op::sum, .operands = {value}});
  double total = 0;
  for (int i = 0; i < value.count; ++i) total += (*this)[value].numbers[value.offset + i];
  return constant(total);
}

Value Graph::call(std::shared_ptr<const Function> function, Value input, std::int64_t count) {
  return add(
      {.op = Op::function, .count = checked(count), .operands = {input}, .function = std::move(function)});
}

}  // namespace credence::compiler
