// The interpreters of a compiled density. This file is compiled once for each instruction set, whose
// namespace is CREDENCE_ISA.

#include "credence/models/kernels/density/operations.h"

namespace credence::kernels::density::CREDENCE_ISA {
namespace {

/// Holds `Step<op>::run` for each element-wise operation.
template <template <Op> class Step, class = std::make_integer_sequence<int, static_cast<int>(Op::linear)>>
struct Table;
template <template <Op> class Step, int... I>
struct Table<Step, std::integer_sequence<int, I...>> {
  static constexpr decltype(&Step<Op::exp>::run) kRun[]{&Step<static_cast<Op>(I)>::run...};
};

template <Op Code>
struct OnScalars {
  static void run(const double* values, const int* from, double* out) {
    const Partials<double> found = operate<Code>(values[from[0]], arity(Code) > 1 ? values[from[1]] : 0.0,
                                                 arity(Code) > 2 ? values[from[2]] : 0.0);
    out[0] = found.value;
    out[1] = found.by_a;
    if constexpr (arity(Code) > 1) out[2] = found.by_b;
    if constexpr (arity(Code) > 2) out[3] = found.by_c;
  }
};

void run_scalars(const ScalarStep* steps, std::int64_t count, const int* operands, double* values) {
  for (const ScalarStep* step = steps; step < steps + count; ++step) {
    const int* from = operands + step->first;
    if (step->op != Op::linear) {
      Table<OnScalars>::kRun[static_cast<int>(step->op)](values, from, values + step->out);
      continue;
    }
    double sum = values[from[0]];
    for (int i = 1; i < step->count; i += 2) sum += values[from[i]] * values[from[i + 1]];
    values[step->out] = sum;
  }
}

void run_edges(const Edge* edges, std::int64_t count, const double* values, double* gradients) {
  for (const Edge* edge = edges; edge < edges + count; ++edge)
    gradients[edge->to] += gradients[edge->from] * values[edge->partial];
}

CREDENCE_INLINE Wide load(const double* from) {
  Wide wide;
  __builtin_memcpy(&wide, from, sizeof wide);
  return wide;
}
CREDENCE_INLINE void store(double* to, Wide wide) { __builtin_memcpy(to, &wide, sizeof wide); }

CREDENCE_INLINE double total(Wide wide) {
  for (int half = kWidth / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) wide[i] += wide[i + half];
  }
  return wide[0];
}

/// The rows that the steps are working on. The lanes past the last row hold anything, so all that adds up
/// rows must leave them out.
struct Tile {
  [[nodiscard]] CREDENCE_INLINE double* at(const Operand& operand) const {
    return bases[static_cast<int>(operand.space)] + operand.offset;
  }
  /// The rows that fill whole vectors.
  [[nodiscard]] CREDENCE_INLINE std::int64_t whole() const { return rows & -kWidth; }
  /// Clears the lanes of the last vector that are past the rows.
  [[nodiscard]] CREDENCE_INLINE Wide trimmed(Wide last) const {
    Wide lane;
    for (int i = 0; i < kWidth; ++i) lane[i] = i;
    return lane < static_cast<double>(rows - whole()) ? last : Wide{};
  }

  double* bases[static_cast<int>(Space::tile) + 1];
  std::int64_t first, rows;
};

/// Reads an operand's rows, which for a scalar are all alike.
class Reader {
 public:
  CREDENCE_INLINE Reader(const Tile& tile, const Operand& operand, Wide& room) : from_(tile.at(operand)) {
    if (operand.space != Space::scalar && operand.space != Space::scalar_gradient) return;
    room = all<Wide>(*from_);
    from_ = reinterpret_cast<const double*>(&room);
    mask_ = 0;
  }
  CREDENCE_INLINE Wide operator[](std::int64_t row) const { return load(from_ + (row & mask_)); }

 private:
  const double* from_;
  std::int64_t mask_ = -1;
};

template <Op Code>
struct OnRows {
  static void run(const Tile& tile, const Operand* operands, double* out) {
    constexpr int kArity = arity(Code);
    Wide room[3];
    const Reader a(tile, operands[0], room[0]), b(tile, operands[kArity > 1 ? 1 : 0], room[1]),
        c(tile, operands[kArity > 2 ? 2 : 0], room[2]);
    double* partials[3]{};
    for (int j = 0; j < kArity; ++j) {
      if (operands[kArity + j].space != Space::none) partials[j] = tile.at(operands[kArity + j]);
    }
    for (std::int64_t i = 0, rows = tile.rows; i < rows; i += kWidth) {
      const Partials<Wide> found = operate<Code>(a[i], b[i], c[i]);
      store(out + i, found.value);
      if (partials[0] != nullptr) store(partials[0] + i, found.by_a);
      if (partials[1] != nullptr) store(partials[1] + i, found.by_b);
      if (partials[2] != nullptr) store(partials[2] + i, found.by_c);
    }
  }
};

/// Adds `Count` weighted columns at once, so that the sums are loaded and stored less often.
template <int Count>
CREDENCE_INLINE void add_columns(const Tile& tile, const Operand* pairs, const Reader& start, double* out) {
  Wide weights[Count];
  const double* columns[Count];
  for (int j = 0; j < Count; ++j) {
    weights[j] = all<Wide>(*tile.at(pairs[2 * j]));
    columns[j] = tile.at(pairs[2 * j + 1]);
  }
  for (std::int64_t i = 0, rows = tile.rows; i < rows; i += kWidth) {
    Wide sum = start[i];
    for (int j = 0; j < Count; ++j) sum += weights[j] * load(columns[j] + i);
    store(out + i, sum);
  }
}

/// Adds the inner products of `common` with `Count` columns to the numbers that follow those.
template <int Count>
CREDENCE_INLINE void add_dots(const Tile& tile, const Operand* pairs, const double* common) {
  // Two sums for each column hide the latency of an addition.
  Wide even[Count]{}, odd[Count]{};
  const double* columns[Count];
  for (int j = 0; j < Count; ++j) columns[j] = tile.at(pairs[2 * j]);
  std::int64_t i = 0;
  for (; i + 2 * kWidth <= tile.rows; i += 2 * kWidth) {
    for (int j = 0; j < Count; ++j) {
      even[j] += load(common + i) * load(columns[j] + i);
      odd[j] += load(common + i + kWidth) * load(columns[j] + i + kWidth);
    }
  }
  if (i < tile.whole()) {
    for (int j = 0; j < Count; ++j) even[j] += load(common + i) * load(columns[j] + i);
    i += kWidth;
  }
  if (i < tile.rows) {
    for (int j = 0; j < Count; ++j) odd[j] += tile.trimmed(load(common + i) * load(columns[j] + i));
  }
  for (int j = 0; j < Count; ++j) *tile.at(pairs[2 * j + 1]) += total(even[j] + odd[j]);
}

/// Calls `body<count>(pairs)` on up to four pairs of operands at a time.
CREDENCE_INLINE void by_fours(const Operand* pairs, int count, const auto& body) {
  for (; count >= 4; count -= 4, pairs += 8) body.template operator()<4>(pairs);
  if (count == 3) body.template operator()<3>(pairs);
  if (count == 2) body.template operator()<2>(pairs);
  if (count == 1) body.template operator()<1>(pairs);
}

void combine(const Tile& tile, const RowStep& step, const Operand* operands) {
  Wide room;
  Reader start(tile, operands[0], room);
  by_fours(operands + 1, step.count / 2, [&]<int Count>(const Operand* pairs) {
    add_columns<Count>(tile, pairs, start, tile.at(step.out));
    start = Reader(tile, step.out, room);
  });
}

void multiply(const Tile& tile, const RowStep& step, const Operand* operands) {
  Wide room;
  const double* a = tile.at(operands[0]);
  const Reader b(tile, operands[1], room);
  double* out = tile.at(step.out);
  const std::int64_t rows = tile.rows, whole = tile.whole();
  if (step.op == Op::assign) {
    for (std::int64_t i = 0; i < rows; i += kWidth) store(out + i, load(a + i) * b[i]);
    return;
  }
  for (std::int64_t i = 0; i < whole; i += kWidth) store(out + i, load(out + i) + load(a + i) * b[i]);
  if (whole < rows) store(out + whole, load(out + whole) + tile.trimmed(load(a + whole) * b[whole]));
}

void gather(const Tile& tile, const RowStep& step, const double* table) {
  double* out = tile.at(step.out);
  const int* index = step.index + tile.first;
  for (std::int64_t i = 0, rows = tile.rows; i < rows; i += kWidth) {
    Wide picked;
    for (int j = 0; j < kWidth; ++j) picked[j] = table[index[i + j]];
    store(out + i, picked);
  }
}

void scatter(const Tile& tile, const RowStep& step, const double* from) {
  double* out = tile.at(step.out);
  const int* index = step.index + tile.first;
  const std::int64_t rows = tile.rows;
  std::int64_t i = 0;
  if (step.bins == 4) {
    for (; i + 4 <= rows; i += 4) {
      for (int j = 0; j < 4; ++j) out[std::int64_t{index[i + j]} * 4 + j] += from[i + j];
    }
  }
  for (; i < rows; ++i) out[std::int64_t{index[i]} * step.bins] += from[i];
}

void run_step(const Tile& tile, const RowStep& step, const Operand* operands) {
  switch (step.op) {
    case Op::linear:
      return combine(tile, step, operands);
    case Op::assign:
    case Op::accumulate:
      return multiply(tile, step, operands);
    case Op::dots:
      return by_fours(operands, step.count / 2, [&]<int Count>(const Operand* pairs) {
        add_dots<Count>(tile, pairs, tile.at(step.out));
      });
    case Op::gather:
      return gather(tile, step, tile.at(operands[0]));
    case Op::scatter:
      return scatter(tile, step, tile.at(operands[0]));
    default:
      return Table<OnRows>::kRun[static_cast<int>(step.op)](tile, operands, tile.at(step.out));
  }
}

void run_rows(const RowPass& pass, const Memory& memory, std::int64_t begin, std::int64_t end) {
  for (std::int64_t first = begin; first < end; first += pass.tile_rows) {
    // No step writes to the data.
    const Tile tile{
        {nullptr, memory.values, memory.gradients, memory.values + first, memory.gradients + first,
         memory.kept + first, const_cast<double*>(pass.data) + first * pass.columns, memory.tile},
        first,
        min(pass.tile_rows, end - first)};
    for (const RowStep* step = pass.steps; step < pass.steps + pass.count; ++step)
      run_step(tile, *step, pass.operands + step->first);
  }
}

}  // namespace

extern const Kernels kKernels{run_scalars, run_edges, run_rows};

}  // namespace credence::kernels::density::CREDENCE_ISA
