#include "credence/training/compiler/functions.h"

#include "credence/training/samplers/log_density.h"

namespace credence::compiler {
namespace {

using In = std::span<const double>;
using Out = std::span<double>;
using samplers::add_scaled;
using samplers::dot;

CREDENCE_VECTORIZED void factor(std::int64_t n, const double* matrix, double* lower) {
  std::fill_n(lower, n * n, 0);
  // By columns, so that the elements of one do not wait for each other.
  for (std::int64_t j = 0; j < n; ++j) {
    const In row(lower + j * n, j);
    const double pivot = matrix[j * n + j] - dot(row, row);
    lower[j * n + j] = pivot > 0 ? std::sqrt(pivot) : NAN;
    const double inverse = 1 / lower[j * n + j];
    for (std::int64_t i = j + 1; i < n; ++i)
      lower[i * n + j] = (matrix[i * n + j] - dot(row, {lower + i * n, row.size()})) * inverse;
  }
}

/// Runs `factor` backward, and uses up `by_lower`.
CREDENCE_VECTORIZED void unfactor(std::int64_t n, const double* lower, double* by_lower, double* by_matrix) {
  for (std::int64_t j = n; j-- > 0;) {
    const auto count = static_cast<std::size_t>(j);
    const double inverse = 1 / lower[j * n + j];
    double by_diagonal = by_lower[j * n + j];
    for (std::int64_t i = j + 1; i < n; ++i) {
      const double by_rest = by_lower[i * n + j] * inverse;
      by_diagonal -= by_rest * lower[i * n + j];
      by_matrix[i * n + j] += by_rest;
      for (std::int64_t k = 0; k < j; ++k) {
        by_lower[i * n + k] -= by_rest * lower[j * n + k];
        by_lower[j * n + k] -= by_rest * lower[i * n + k];
      }
    }
    by_matrix[j * n + j] += 0.5 * by_diagonal * inverse;
    add_scaled({by_lower + j * n, count}, -by_diagonal * inverse, {lower + j * n, count});
  }
}

CREDENCE_VECTORIZED void substitute(std::size_t n, const double* lower, const double* b, double* x) {
  for (std::size_t i = 0; i < n; ++i) x[i] = (b[i] - dot({x, i}, {lower + i * n, i})) / lower[i * n + i];
}

/// Runs `substitute` backward, and uses up `by_x`.
CREDENCE_VECTORIZED void unsubstitute(std::size_t n, const double* lower, const double* x, double* by_x,
                                      double* by_lower, double* by_b) {
  for (std::size_t i = n; i-- > 0;) {
    const double by_rest = by_x[i] / lower[i * n + i];
    by_b[i] += by_rest;
    add_scaled({by_x, i}, -by_rest, {lower + i * n, i});
    add_scaled({by_lower + i * n, i + 1}, -by_rest, {x, i + 1});
  }
}

}  // namespace

Function cumulative_sum() {
  return [](In input, Out output) -> Pullback {
    std::partial_sum(input.begin(), input.end(), output.begin());
    return [](In by_output, Out by_input) {
      double total = 0;
      for (std::size_t i = by_output.size(); i-- > 0;) by_input[i] += total += by_output[i];
    };
  };
}

Function largest() {
  return [](In input, Out output) -> Pullback {
    output[0] = std::ranges::max(input);
    return {};
  };
}

Function sum_by(std::vector<std::int64_t> bins) {
  return [bins = std::move(bins)](In input, Out output) -> Pullback {
    std::ranges::fill(output, 0);
    for (std::size_t i = 0; i < bins.size(); ++i) output[bins[i]] += input[i];
    return [&bins](In by_output, Out by_input) {
      for (std::size_t i = 0; i < bins.size(); ++i) by_input[i] += by_output[bins[i]];
    };
  };
}

Function cholesky(std::int64_t size) {
  return [size](In input, Out output) -> Pullback {
    for (std::size_t first = 0; first < input.size(); first += size * size)
      factor(size, &input[first], &output[first]);
    return [size, lower = output.data()](In by_output, Out by_input) {
      Vector spent(by_output.begin(), by_output.end());
      for (std::size_t first = 0; first < spent.size(); first += size * size)
        unfactor(size, lower + first, &spent[first], &by_input[first]);
    };
  };
}

Function solve_lower(std::int64_t size, std::int64_t count) {
  // Calls `body` with the offsets of the matrix, of b and of x, for each system.
  const auto each = [=](std::size_t outputs, const auto& body) {
    for (std::int64_t i = 0; i * size < static_cast<std::int64_t>(outputs); ++i) {
      const std::int64_t matrix = i / count * size * (size + count);
      body(matrix, matrix + size * (size + i % count), i * size);
    }
  };
  return [=](In input, Out output) -> Pullback {
    each(output.size(),
         [&](auto matrix, auto b, auto x) { substitute(size, &input[matrix], &input[b], &output[x]); });
    return [=](In by_output, Out by_input) {
      Vector spent(by_output.begin(), by_output.end());
      each(spent.size(), [&](auto matrix, auto b, auto x) {
        unsubstitute(size, &input[matrix], &output[x], &spent[x], &by_input[matrix], &by_input[b]);
      });
    };
  };
}

}  // namespace credence::compiler
