#include "credence/training/inference/translation.h"

#include <map>

#include "credence/models/distributions/normal.h"
#include "credence/training/compiler/functions.h"

namespace credence::inference {
namespace {

using Translations = std::map<std::string, Translation, std::less<>>;
using Values = std::span<const Value>;

void require(bool holds) {
  if (!holds) throw Untranslated();
}

bool is_number(const c10::IValue& value, double number) {
  return value.isScalar() && value.toScalar().toDouble() == number;
}

Term number_like(const Term& beside, double number) {
  return {beside.graph(), beside.graph().constant(number)};
}

Term apply(Op op, const Term& a) {
  return Term::map({a}, [&](Values v) { return a.graph().apply(op, v[0]); });
}
Term apply(Op op, const Term& a, const Term& b) {
  return Term::map({a, b}, [&](Values v) { return a.graph().apply(op, v[0], v[1]); });
}
Term apply(Op op, const Term& a, const Term& b, const Term& c) {
  return Term::map({a, b, c}, [&](Values v) { return a.graph().apply(op, v[0], v[1], v[2]); });
}

/// Returns a + factor b.
Term plus(const Term& a, double factor, const Term& b) {
  Graph& graph = a.graph();
  return Term::map({a, b}, [&](Values v) {
    return graph.linear({{graph.constant(1), v[0]}, {graph.constant(factor), v[1]}});
  });
}
Term operator+(const Term& a, const Term& b) { return plus(a, 1, b); }
Term operator-(const Term& a, const Term& b) { return plus(a, -1, b); }
Term operator*(const Term& a, const Term& b) { return apply(Op::multiply, a, b); }
Term operator*(double factor, const Term& a) { return number_like(a, factor) * a; }
Term operator-(const Term& a) { return -1 * a; }
Term inverse(const Term& a) { return apply(Op::divide, number_like(a, 1), a); }
Term negation(const Term& a) { return apply(Op::equal, a, number_like(a, 0)); }
Term least(const Term& a, const Term& b) { return -apply(Op::maximum, -a, -b); }

/// Runs a function on the terms' elements, and gives its output those sizes.
Term call(compiler::Function function, const std::vector<Term>& inputs, at::IntArrayRef sizes) {
  Graph& graph = inputs[0].graph();
  const Value output = graph.call(std::make_shared<const compiler::Function>(std::move(function)),
                                  laid_out(graph, inputs), c10::multiply_integers(sizes));
  return {graph, sizes, [&](std::int64_t i) { return graph.element(output, i); }};
}

Term sum(const Term& x, std::int64_t axis) {
  Graph& graph = x.graph();
  const auto across = [&](Values parts) {
    std::vector<compiler::Product> products;
    for (const Value part : parts) products.push_back({graph.constant(1), part});
    return graph.linear(products);
  };
  return x.reduce(axis, across, std::bind_front(&Graph::sum, &graph));
}

Value fold(Graph& graph, Op op, Values parts) {
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0],
                         [&](Value a, Value b) { return graph.apply(op, a, b); });
}

/// Subtracts the maximum first, so that nothing overflows. The maximum cancels, and so needs no gradient.
Term log_sum_exp(const Term& x, std::int64_t axis) {
  require(x.numel() > 0);
  Graph& graph = x.graph();
  if (x.dim() == 0) return x;
  if (x.sizes()[c10::maybe_wrap_dim(axis, x.dim())] <= 2)
    return x.reduce(axis, [&](Values parts) { return fold(graph, Op::log_add_exp, parts); }, {});
  const auto along = [&](Value column, std::int64_t rows) {
    const Term own(graph, {rows}, [&](std::int64_t i) { return graph.element(column, i); });
    return call(compiler::largest(), {own}, {})[0];
  };
  const Term top = apply(Op::largest,
                         x.reduce(
                             axis, [&](Values parts) { return fold(graph, Op::largest, parts); }, along),
                         number_like(x, -1e300));
  return top + apply(Op::log, sum(apply(Op::exp, x - top), axis));
}

/// Reduces the first argument along the axes that the second names, or along all, the longest first.
Term over_axes(const Call& in, Term (*reduce)(const Term&, std::int64_t)) {
  Term x = in[0];
  std::vector<std::int64_t> axes =
      in.plain(1).isIntList() ? in.plain(1).toIntVector() : std::vector<std::int64_t>{};
  if (x.dim() == 0) return x;
  if (axes.empty()) {
    axes.resize(x.dim());
    std::ranges::iota(axes, 0);
  }
  std::ranges::sort(axes, std::greater{},
                    [&](std::int64_t axis) { return x.sizes()[c10::maybe_wrap_dim(axis, x.dim())]; });
  for (const std::int64_t axis : axes) x = reduce(x, axis);
  return x;
}

Term power(const Term& x, const Term& exponent) {
  const double number = exponent.number().value_or(NAN);
  Term base = Term::map({x, exponent}, [](Values v) { return v[0]; });
  if (number == 1) return base;
  if (number == 0.5) return apply(Op::sqrt, base);
  if (number == 2 || number == 3) return number == 2 ? base * base : base * base * base;
  if (number == -0.5 || number == -1 || number == -2) return inverse(power(base, -exponent));
  return apply(Op::power, x, exponent);
}

Term batched_product(const Term& a, const Term& b) { return sum(a.unsqueeze(-1) * b.unsqueeze(-3), -2); }

Term matrix_product(const Term& a, const Term& b) {
  constexpr std::int64_t kWorthBlas = 1 << 16;
  const auto [shorter, longer] = std::minmax({a.sizes()[0], b.sizes()[1]});
  const std::int64_t depth = a.sizes()[1];
  require(shorter < 16 || shorter * depth < kWorthBlas);
  return Term::is_short(longer) || depth > 64 * longer ? batched_product(a, b) : Term::product(a, b);
}

/// A factorization or a solve with more products than this is faster in LAPACK, despite the call.
constexpr std::int64_t kWorthLapack = 4'000'000;

Term cell_of(const Term& matrix, std::int64_t row, std::int64_t column) {
  return matrix.narrow(-2, row, 1).narrow(-1, column, 1);
}

/// Small matrices are solved cell by cell, so that a batch of them runs along columns.
Term solve_small(const Term& matrix, const Term& vectors, bool is_upper, bool is_unit) {
  const std::int64_t n = matrix.sizes().back();
  const auto place = [&](std::int64_t i) { return is_upper ? n - 1 - i : i; };
  std::vector<Term> solved;
  for (std::int64_t i = 0; i < n; ++i) {
    Term rest = vectors.narrow(-1, place(i), 1);
    for (std::int64_t j = 0; j < i; ++j) rest = rest - cell_of(matrix, place(i), place(j)) * solved[j];
    const Term diagonal = cell_of(matrix, place(i), place(i));
    solved.push_back(rest * (is_unit ? Term(matrix.graph(), matrix.graph().constant(1), diagonal.sizes())
                                     : inverse(diagonal)));
  }
  std::vector<std::int64_t> sizes = solved[0].sizes().vec();
  sizes.back() = n;
  return {matrix.graph(), sizes, [&](std::int64_t i) { return solved[place(i % n)][i / n]; }};
}

Term factor_small(const Term& matrix) {
  const std::int64_t n = matrix.sizes().back();
  std::vector<std::vector<Term>> lower(n);
  for (std::int64_t i = 0; i < n; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      Term rest = cell_of(matrix, i, j);
      for (std::int64_t k = 0; k < j; ++k) rest = rest - lower[i][k] * lower[j][k];
      lower[i].push_back(i == j ? apply(Op::sqrt, rest) : rest * inverse(lower[j][j]));
    }
  }
  const Value zero = matrix.graph().constant(0);
  return {matrix.graph(), matrix.sizes(),
          [&](std::int64_t i) { return i % n > i / n % n ? zero : lower[i / n % n][i % n][i / (n * n)]; }};
}

Term solve_triangular(const Call& in) {
  const bool upper = in.plain(2).toBool(), left = in.plain(3).toBool(), unit = in.plain(4).toBool();
  // Each vector becomes a row. Reversing both axes of an upper triangle makes it a lower one.
  const Term matrix = left ? in[0] : in[0].transpose(-2, -1),
             vectors = left ? in[1].transpose(-2, -1) : in[1];
  const bool reverses = upper == left;
  const std::int64_t n = matrix.sizes().back(), count = vectors.sizes()[vectors.dim() - 2];
  require(n * n * count < kWorthLapack && vectors.numel() > 0);
  if (Term::is_short(n)) {
    const Term solved = solve_small(matrix, vectors, reverses, unit);
    return left ? solved.transpose(-2, -1) : solved;
  }
  at::DimVector sizes = at::infer_size_dimvector(matrix.sizes().slice(0, matrix.dim() - 2),
                                                 vectors.sizes().slice(0, vectors.dim() - 2));
  sizes.append({n, n});
  const Term all_matrices = matrix.expand(sizes);
  sizes[sizes.size() - 2] = count;
  const Term all_vectors = vectors.expand(sizes);
  const auto place = [&](std::int64_t i) { return reverses ? i - i % n + n - 1 - i % n : i; };
  const Value zero = in.graph.constant(0), one = in.graph.constant(1);
  const std::int64_t each = n * (n + count), total = all_vectors.numel() / (n * count) * each;
  const Value input = in.graph.copy(total, [&](std::int64_t i) {
    const std::int64_t system = i / each, row = i % each / n, column = i % n;
    if (row >= n) return all_vectors[place((system * count + row - n) * n + column)];
    if (column > row || (column == row && unit)) return column == row ? one : zero;
    return all_matrices[place((system * n + place(row)) * n + column)];
  });
  const Value output =
      in.graph.call(std::make_shared<const compiler::Function>(compiler::solve_lower(n, count)), input,
                    all_vectors.numel());
  const Term solved(in.graph, sizes, [&](std::int64_t i) { return in.graph.element(output, place(i)); });
  return left ? solved.transpose(-2, -1) : solved;
}

Term cumulative_sum(const Call& in) {
  if (in[0].dim() == 0) return in[0];
  const Term x = in[0].transpose(in.plain(1).toInt(), -1);
  const std::int64_t length = x.sizes().back();
  std::vector<Term> parts;
  // Many short sums run side by side, and a few long ones each by a function.
  const bool is_long = !Term::is_short(length) && length * length > x.numel();
  for (std::int64_t i = 0; is_long && i < x.numel(); i += length)
    parts.push_back(call(compiler::cumulative_sum(),
                         {Term(in.graph, {length}, [&](auto j) { return x[i + j]; })}, {length}));
  for (std::int64_t j = 0; !is_long && j < length; ++j)
    parts.push_back(j == 0 ? x.narrow(-1, j, 1) : parts.back() + x.narrow(-1, j, 1));
  const auto element = [&](std::int64_t i) {
    return is_long ? parts[i / length][i % length] : parts[i % length][i / length];
  };
  return Term(in.graph, x.sizes(), element).transpose(in.plain(1).toInt(), -1);
}

/// Returns a tensor of that one's shape whose elements count from `first`.
at::Tensor numbered(const at::Tensor& like, std::int64_t first = 0) {
  return at::arange(first, first + like.numel(), like.options().dtype(at::kLong)).view(like.sizes());
}

/// Adds each of `source`'s elements to the element of the first argument that `places` names.
Term add_at(const Call& in, const at::Tensor& places, const Term& source) {
  require(places.numel() > 0);
  const at::Tensor bins = places.cpu().contiguous();
  const std::span all(bins.const_data_ptr<std::int64_t>(), bins.numel());
  return in[0] +
         call(compiler::sum_by({all.begin(), all.end()}), {source.expand(places.sizes())}, in[0].sizes());
}

void add_element_wise(Translations& all) {
  using enum Op;
  for (const auto& [name, op] : {std::pair{"exp", exp},
                                 {"log", log},
                                 {"log1p", log1p},
                                 {"expm1", expm1},
                                 {"sqrt", sqrt},
                                 {"tanh", tanh},
                                 {"sigmoid", sigmoid},
                                 {"lgamma", lgamma},
                                 {"abs", abs},
                                 {"sin", sin},
                                 {"cos", cos},
                                 {"atan", atan},
                                 {"erfc", erfc},
                                 {"special_log_ndtr", log_normal_cdf},
                                 {"credence::log_normal_cdf", log_normal_cdf}}) {
    all[name] = [op](const Call& in) { return apply(op, in[0]); };
  }
  for (const auto& [name, op] : {std::pair{"mul", multiply},
                                 {"div", divide},
                                 {"maximum", maximum},
                                 {"clamp_min", maximum},
                                 {"lt", less},
                                 {"le", less_equal},
                                 {"eq", equal},
                                 {"logaddexp", log_add_exp},
                                 {"credence::bernoulli", bernoulli}}) {
    all[name] = [op](const Call& in) {
      require(in.plain(2).isNone());
      return apply(op, in[0], in[1]);
    };
  }
  all["credence::normal"] = [](const Call& in) {
    return apply(normal, in[0], in[1], apply(exp, -in[2])) - in[2] - number_like(in[2], kHalfLog2Pi);
  };
  all["gt"] = [](const Call& in) { return apply(less, in[1], in[0]); };
  all["ge"] = [](const Call& in) { return apply(less_equal, in[1], in[0]); };
  all["ne"] = [](const Call& in) { return negation(apply(equal, in[0], in[1])); };
  all["isnan"] = [](const Call& in) { return negation(apply(equal, in[0], in[0])); };
  all["isinf"] = [](const Call& in) { return apply(equal, apply(abs, in[0]), number_like(in[0], HUGE_VAL)); };
  all["logical_not"] = [](const Call& in) { return negation(in[0]); };
  all["logical_and"] = [](const Call& in) { return negation(negation(in[0]) + negation(in[1])); };
  all["logical_or"] = [](const Call& in) { return negation(negation(in[0]) * negation(in[1])); };
  all["sign"] = [](const Call& in) {
    return apply(less, number_like(in[0], 0), in[0]) - apply(less, in[0], number_like(in[0], 0));
  };
  all["add"] = [](const Call& in) { return plus(in[0], in.plain(2).toScalar().toDouble(), in[1]); };
  all["sub"] = [](const Call& in) { return plus(in[0], -in.plain(2).toScalar().toDouble(), in[1]); };
  all["rsub"] = [](const Call& in) { return plus(in[1], -in.plain(2).toScalar().toDouble(), in[0]); };
  all["addcmul"] = [](const Call& in) {
    return plus(in[0], in.plain(3).toScalar().toDouble(), in[1] * in[2]);
  };
  all["lerp"] = [](const Call& in) { return in[0] + in[2] * (in[1] - in[0]); };
  all["neg"] = [](const Call& in) { return -in[0]; };
  all["reciprocal"] = [](const Call& in) { return inverse(in[0]); };
  all["rsqrt"] = [](const Call& in) { return inverse(apply(sqrt, in[0])); };
  all["erf"] = [](const Call& in) { return number_like(in[0], 1) - apply(erfc, in[0]); };
  all["special_ndtr"] = [](const Call& in) { return 0.5 * apply(erfc, -M_SQRT1_2 * in[0]); };
  all["tan"] = [](const Call& in) { return apply(divide, apply(sin, in[0]), apply(cos, in[0])); };
  all["logit"] = [](const Call& in) {
    require(in.plain(1).isNone());
    return apply(log, in[0]) - apply(log1p, -in[0]);
  };
  all["relu"] = [](const Call& in) { return apply(maximum, number_like(in[0], 0), in[0]); };
  all["minimum"] = all["clamp_max"] = [](const Call& in) { return least(in[0], in[1]); };
  all["clamp"] = [](const Call& in) {
    const Term raised = in.plain(1).isNone() ? in[0] : apply(maximum, in[0], in[1]);
    return in.plain(2).isNone() ? raised : least(raised, in[2]);
  };
  all["xlogy"] = [](const Call& in) { return apply(times, in[0], apply(log, in[1])); };
  all["where"] = [](const Call& in) {
    require(in.arguments.size() == 3);
    return apply(choose, in[0], in[1], in[2]);
  };
  all["masked_fill"] = [](const Call& in) { return apply(choose, in[1], in[2], in[0]); };
  all["pow"] = [](const Call& in) { return inference::power(in[0], in[1]); };
  all["log_sigmoid"] = [](const Call& in) { return -apply(softplus, -in[0]); };
  all["softplus"] = [](const Call& in) {
    require(is_number(in.plain(1), 1));
    return apply(softplus, in[0]);
  };
}

void add_copies(Translations& all) {
  // A cast to whole numbers rounds, and is left to LibTorch.
  const auto cast = [](const Term& x, at::ScalarType from, at::ScalarType to) {
    require(at::isFloatingType(to) || to == from || to == at::kBool || from == at::kBool);
    return to == at::kBool && from != to ? negation(negation(x)) : x;
  };
  const auto type_of = [](const c10::IValue& value) { return value.toTensor().scalar_type(); };
  all["clone"] = [](const Call& in) { return in[0]; };
  all["_to_copy"] = [=](const Call& in) {
    return cast(in[0], type_of(in.plain(0)),
                in.plain(1).isNone() ? type_of(in.plain(0)) : in.plain(1).toScalarType());
  };
  all["copy"] = [=](const Call& in) {
    return cast(in[1], type_of(in.plain(1)), type_of(in.plain(0))).expand(in.plain(0).toTensor().sizes());
  };
  all["fill"] = [](const Call& in) { return in[1].expand(in.plain(0).toTensor().sizes()); };
  all["zero"] = [](const Call& in) {
    return Term(in.graph, in.graph.constant(0), in.plain(0).toTensor().sizes());
  };
  all["index_add"] = [](const Call& in) {
    require(!in.depends(in.plain(2)));
    const at::Tensor places =
        numbered(in.plain(0).toTensor()).index_select(in.plain(1).toInt(), in.plain(2).toTensor());
    return add_at(in, places, in[4] * in[3]);
  };
  all["scatter_add"] = [](const Call& in) {
    require(!in.depends(in.plain(2)) && in.plain(2).toTensor().sizes() == in.plain(3).toTensor().sizes());
    return add_at(in, numbered(in.plain(0).toTensor()).gather(in.plain(1).toInt(), in.plain(2).toTensor()),
                  in[3]);
  };
}

void add_reductions(Translations& all) {
  all["sum"] = [](const Call& in) { return over_axes(in, sum); };
  all["mean"] = [](const Call& in) {
    const Term total = over_axes(in, sum);
    return static_cast<double>(total.numel()) / static_cast<double>(in[0].numel()) * total;
  };
  all["logsumexp"] = [](const Call& in) { return over_axes(in, log_sum_exp); };
  all["_log_softmax"] = [](const Call& in) { return in[0] - log_sum_exp(in[0], in.plain(1).toInt()); };
  all["_softmax"] = [](const Call& in) {
    return apply(Op::exp, in[0] - log_sum_exp(in[0], in.plain(1).toInt()));
  };
  all["cumsum"] = cumulative_sum;
  all["mm"] = [](const Call& in) { return matrix_product(in[0], in[1]); };
  all["mv"] = [](const Call& in) { return matrix_product(in[0], in[1].unsqueeze(1)); };
  all["bmm"] = [](const Call& in) { return batched_product(in[0], in[1]); };
  all["dot"] = [](const Call& in) { return sum(in[0] * in[1], 0); };
  all["addmm"] = [](const Call& in) { return in[3] * in[0] + in[4] * matrix_product(in[1], in[2]); };
  all["linalg_solve_triangular"] = solve_triangular;
  all["linalg_cholesky"] = [](const Call& in) {
    const std::int64_t n = in[0].sizes().back();
    require(n * n * n < kWorthLapack && n > 0 && !in.plain(1).toBool());
    const Term matrix = in[0];
    if (Term::is_short(n)) return factor_small(matrix);
    const Value zero = in.graph.constant(0);
    // The upper triangles are constants on both sides, so that nothing is computed for them.
    const auto lower_of = [&](const Term& full) {
      return Term(in.graph, full.sizes(), [&](std::int64_t i) { return i % n > i / n % n ? zero : full[i]; });
    };
    return lower_of(call(compiler::cholesky(n), {lower_of(matrix)}, matrix.sizes()));
  };
}

}  // namespace

const Translation* find_translation(std::string_view name) {
  static const Translations all = [] {
    Translations made;
    add_element_wise(made);
    add_copies(made);
    add_reductions(made);
    return made;
  }();
  const auto found = all.find(name);
  return found == all.end() ? nullptr : &found->second;
}

}  // namespace credence::inference
