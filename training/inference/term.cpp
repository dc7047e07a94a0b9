#include "credence/training/inference/term.h"

#include <ATen/ExpandUtils.h>
#include <c10/util/strides.h>

namespace credence::inference {

Term::Term(Graph& graph, at::IntArrayRef sizes) : graph_(&graph), sizes_(sizes.begin(), sizes.end()) {
  for (std::int64_t axis = 0; axis < dim(); ++axis) {
    if (is_short(sizes[axis]) || sizes[axis] < rows_) continue;
    axis_ = axis;
    rows_ = sizes[axis];
    inner_ = c10::multiply_integers(sizes.slice(axis + 1));
  }
  columns_.resize(c10::multiply_integers(sizes) / rows_);
}

Term::Term(Graph& graph, Value scalar, at::IntArrayRef sizes) : Term(graph, sizes) {
  std::ranges::fill(columns_, scalar);
}

Term::Term(Graph& graph, at::IntArrayRef sizes, at::IntArrayRef strides, std::int64_t offset,
           const Element& element)
    : Term(graph, sizes) {
  const std::int64_t step = axis_ < 0 ? 0 : strides[axis_];
  // Broadcasting repeats columns, and a long one should be looked through only once.
  std::unordered_map<std::int64_t, Value> known;
  for (std::int64_t number = 0; Value& column : columns_) {
    std::int64_t first = offset;
    for (std::int64_t axis = dim(), rest = number++; axis-- > 0;) {
      if (axis == axis_) continue;
      first += rest % sizes[axis] * strides[axis];
      rest /= sizes[axis];
    }
    if (step == 0) {
      column = element(first);
      continue;
    }
    const auto [found, is_new] = known.try_emplace(first);
    if (is_new)
      found->second = graph.gather(rows_, [&](std::int64_t i) { return element(first + i * step); });
    column = found->second;
  }
}

Term::Term(Graph& graph, at::IntArrayRef sizes, const Element& element)
    : Term(graph, sizes, c10::contiguous_strides(sizes), 0, element) {}

Term Term::of(Graph& graph, const at::Tensor& tensor, bool may_share) {
  constexpr std::int64_t kWorthSharing = 1 << 16;
  if (tensor.numel() == 0) return {graph, tensor.sizes()};
  at::Tensor own = tensor;
  // What was only broadcast is not copied.
  for (std::int64_t axis = 0; axis < own.dim(); ++axis) {
    if (own.stride(axis) == 0 && own.size(axis) > 1) own = own.narrow(axis, 0, 1);
  }
  if (own.numel() == 1) return {graph, graph.constant(own.item<double>()), tensor.sizes()};
  own = own.to(at::kCPU, at::kDouble, false, /*copy=*/!may_share || own.numel() < kWorthSharing)
            .expand_as(tensor);
  const auto owner = std::make_shared<const at::Tensor>(own);
  Term term(graph, tensor.sizes());
  const at::Tensor firsts = term.axis_ < 0 ? own : own.select(term.axis_, 0);
  for (std::int64_t number = 0; Value& column : term.columns_) {
    const auto* first = own.const_data_ptr<double>();
    for (std::int64_t axis = firsts.dim(), rest = number++; axis-- > 0; rest /= firsts.size(axis))
      first += rest % firsts.size(axis) * firsts.stride(axis);
    column = graph.constants({owner, first, term.axis_ < 0 ? 0 : own.stride(term.axis_)}, term.rows_);
  }
  return term;
}

Value Term::operator[](std::int64_t i) const {
  if (columns_.size() == 1) return graph_->element(columns_[0], i);
  return graph_->element(columns_[i / (inner_ * rows_) * inner_ + i % inner_], i / inner_ % rows_);
}

std::optional<double> Term::number() const {
  const bool is_uniform =
      !columns_.empty() && std::ranges::count(columns_, columns_[0]) == std::ssize(columns_);
  return is_uniform ? graph_->number(columns_[0]) : std::nullopt;
}

Term Term::expand(at::IntArrayRef sizes) const {
  if (sizes == this->sizes()) return *this;
  const auto strides =
      at::inferExpandGeometry_dimvector(sizes_, c10::contiguous_strides(sizes_), sizes).strides;
  return {*graph_, sizes, strides, 0, [this](std::int64_t i) { return (*this)[i]; }};
}

Term Term::reshape(at::IntArrayRef sizes) const {
  Term result(*graph_, sizes);
  if (result.rows_ != rows_ || result.inner_ != inner_)
    return {*graph_, sizes, [this](std::int64_t i) { return (*this)[i]; }};
  result.columns_ = columns_;
  return result;
}

Term Term::permute(at::IntArrayRef order) const {
  const auto own = c10::contiguous_strides(sizes_);
  Sizes sizes, strides;
  for (const std::int64_t axis : order) {
    sizes.push_back(sizes_[axis]);
    strides.push_back(own[axis]);
  }
  return {*graph_, sizes, strides, 0, [this](std::int64_t i) { return (*this)[i]; }};
}

Term Term::transpose(std::int64_t a, std::int64_t b) const {
  std::vector<std::int64_t> order(dim());
  std::ranges::iota(order, 0);
  std::swap(order[c10::maybe_wrap_dim(a, dim())], order[c10::maybe_wrap_dim(b, dim())]);
  return permute(order);
}

Term Term::unsqueeze(std::int64_t axis) const {
  Sizes sizes = sizes_;
  sizes.insert(sizes.begin() + c10::maybe_wrap_dim(axis, dim() + 1), 1);
  return reshape(sizes);
}

Term Term::narrow(std::int64_t axis, std::int64_t first, std::int64_t count) const {
  const auto strides = c10::contiguous_strides(sizes_);
  Sizes sizes = sizes_;
  axis = c10::maybe_wrap_dim(axis, dim());
  sizes[axis] = count;
  return {*graph_, sizes, strides, first * strides[axis], [this](std::int64_t i) { return (*this)[i]; }};
}

Term Term::map(std::initializer_list<Term> terms, c10::function_ref<Value(std::span<const Value>)> body) {
  at::DimVector sizes;
  for (const Term& term : terms) sizes = at::infer_size_dimvector(sizes, term.sizes());
  std::vector<Term> expanded;
  expanded.reserve(terms.size());
  for (const Term& term : terms) expanded.push_back(term.expand(sizes));
  Term result(terms.begin()->graph(), sizes);
  std::vector<Value> operands(terms.size());
  for (std::size_t i = 0; i < result.columns_.size(); ++i) {
    for (std::size_t j = 0; j < operands.size(); ++j) operands[j] = expanded[j].columns_[i];
    result.columns_[i] = body(operands);
  }
  return result;
}

Term Term::reduce(std::int64_t axis, c10::function_ref<Value(std::span<const Value>)> across,
                  c10::function_ref<Value(Value, std::int64_t)> along) const {
  if (dim() == 0) return *this;
  axis = c10::maybe_wrap_dim(axis, dim());
  Sizes sizes = sizes_;
  const std::int64_t count = std::exchange(sizes[axis], 1);
  Term result(*graph_, sizes);
  if (axis == axis_) {
    std::vector<Value> totals(columns_.size());
    std::ranges::transform(columns_, totals.begin(), [&](Value column) { return along(column, rows_); });
    return {*graph_, sizes, [&](std::int64_t i) { return totals[i]; }};
  }
  const std::int64_t after =
      c10::multiply_integers(this->sizes().slice(axis + 1)) / (axis_ > axis ? rows_ : 1);
  std::vector<Value> parts(count);
  for (std::int64_t i = 0; i < std::ssize(result.columns_); ++i) {
    for (std::int64_t k = 0; k < count; ++k) parts[k] = columns_[(i / after * count + k) * after + i % after];
    result.columns_[i] = across(parts);
  }
  return result;
}

Term Term::product(const Term& a, const Term& b) {
  const std::int64_t n = a.sizes_[0], depth = a.sizes_[1], m = b.sizes_[1];
  Graph& graph = a.graph();
  Term result(graph, at::IntArrayRef{n, m});
  const bool by_rows = result.axis_ == 1;
  std::vector<compiler::Product> products(depth);
  for (std::int64_t k = 0; k < depth; ++k) {
    products[k].term =
        graph.gather(result.rows_, [&](std::int64_t i) { return by_rows ? b[k * m + i] : a[i * depth + k]; });
  }
  for (std::int64_t j = 0; Value& column : result.columns_) {
    for (std::int64_t k = 0; k < depth; ++k) products[k].weight = by_rows ? a[j * depth + k] : b[k * m + j];
    column = graph.linear(products);
    ++j;
  }
  return result;
}

Value laid_out(Graph& graph, std::span<const Term> terms) {
  std::vector<std::int64_t> firsts{0};
  for (const Term& term : terms) firsts.push_back(firsts.back() + term.numel());
  return graph.copy(firsts.back(), [&](std::int64_t i) {
    const std::ptrdiff_t own = std::ranges::upper_bound(firsts, i) - firsts.begin() - 1;
    return terms[own][i - firsts[own]];
  });
}

}  // namespace credence::inference
