#pragma once
// The operations on whole vectors that have code of their own. Matrices are row-major, one after another.

#include "credence/training/compiler/graph.h"

namespace credence::compiler {

/// The running sums of the input.
Function cumulative_sum();

/// The largest of the input, which passes on no gradient.
Function largest();

/// The sums of the input's elements by their `bins`.
Function sum_by(std::vector<std::int64_t> bins);

/// The lower Cholesky factors of matrices [size, size]. They hold NaN if one is not positive definite.
Function cholesky(std::int64_t size);

/// Solves L x = b for a lower triangular L [size, size] and `count` vectors b [count, size]. The input holds
/// each L followed by its vectors.
Function solve_lower(std::int64_t size, std::int64_t count);

}  // namespace credence::compiler
