#pragma once
// Tensors as columns of a graph. Not part of the public interface.

#include <ATen/ATen.h>

#include "credence/training/compiler/graph.h"

namespace credence::inference {

using compiler::Graph;
using compiler::Op;
using compiler::Value;

/// A tensor whose elements are values of a graph. Its longest axis runs along columns, and there is a column
/// for each place on the other axes. So a matrix [rows, 3] is three columns, and a sum across them is
/// element-wise. If every axis is short, the columns are single numbers.
class Term {
 public:
  using Sizes = std::vector<std::int64_t>;
  using Element = std::function<Value(std::int64_t)>;

  /// Makes a tensor that has one value everywhere.
  Term(Graph& graph, Value scalar, at::IntArrayRef sizes = {});
  /// Makes a tensor whose element at an index is `element(offset + dot(index, strides))`.
  Term(Graph& graph, at::IntArrayRef sizes, at::IntArrayRef strides, std::int64_t offset,
       const Element& element);
  /// Makes a tensor whose elements in row-major order are `element(i)`.
  Term(Graph& graph, at::IntArrayRef sizes, const Element& element);
  /// Makes a tensor of constants. If it `may_share`, the graph may go on reading the tensor's memory.
  static Term of(Graph& graph, const at::Tensor& tensor, bool may_share);

  [[nodiscard]] Graph& graph() const { return *graph_; }
  [[nodiscard]] at::IntArrayRef sizes() const { return sizes_; }
  [[nodiscard]] std::int64_t dim() const { return std::ssize(sizes_); }
  [[nodiscard]] std::int64_t numel() const { return rows_ * std::ssize(columns_); }
  /// Returns element `i` in row-major order.
  [[nodiscard]] Value operator[](std::int64_t i) const;
  /// Returns the constant that every element is, if there is one.
  [[nodiscard]] std::optional<double> number() const;

  /// These do what a tensor's methods do.
  [[nodiscard]] Term expand(at::IntArrayRef sizes) const;
  [[nodiscard]] Term reshape(at::IntArrayRef sizes) const;
  [[nodiscard]] Term permute(at::IntArrayRef order) const;
  [[nodiscard]] Term transpose(std::int64_t a, std::int64_t b) const;
  [[nodiscard]] Term unsqueeze(std::int64_t axis) const;
  [[nodiscard]] Term narrow(std::int64_t axis, std::int64_t first, std::int64_t count) const;

  /// Applies `body` to the terms' columns in step, after broadcasting.
  static Term map(std::initializer_list<Term> terms, c10::function_ref<Value(std::span<const Value>)> body);
  /// Reduces along an axis, which stays with size 1. `across` joins columns element by element, and `along`
  /// joins the rows of one column, whose number it is given.
  [[nodiscard]] Term reduce(std::int64_t axis, c10::function_ref<Value(std::span<const Value>)> across,
                            c10::function_ref<Value(Value, std::int64_t)> along) const;
  /// Returns the product of two matrices, whose longer outer side must not be short.
  static Term product(const Term& a, const Term& b);
  /// Returns whether an axis of that size is too short to run along columns.
  static bool is_short(std::int64_t size) { return size < 8; }

 private:
  Term(Graph& graph, at::IntArrayRef sizes);

  Graph* graph_;
  Sizes sizes_;
  std::int64_t axis_ = -1;  // The axis that runs along the columns, if there is one.
  std::int64_t rows_ = 1;
  std::int64_t inner_ = 1;  // The product of the sizes after that axis.
  std::vector<Value> columns_;
};

/// Returns the terms' elements, one term after another, as the input of a function or as a result.
Value laid_out(Graph& graph, std::span<const Term> terms);

}  // namespace credence::inference
