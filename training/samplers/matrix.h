#pragma once
// The little linear algebra that adaptation needs. Not part of the public interface.

#include "credence/training/samplers/log_density.h"

namespace credence::samplers {

/// A row-major matrix.
struct Matrix {
  Matrix(std::size_t its_rows, std::size_t its_columns)
      : rows(its_rows), columns(its_columns), cells(rows * columns) {}

  std::span<double> operator[](std::size_t row) { return {cells.data() + row * columns, columns}; }
  std::span<const double> operator[](std::size_t row) const {
    return {cells.data() + row * columns, columns};
  }

  std::size_t rows, columns;
  Vector cells;
};

Matrix transposed(const Matrix& a);
Matrix operator*(const Matrix& a, const Matrix& b);

/// Returns orthonormal rows that span those of `a`.
Matrix row_basis(const Matrix& a);

/// The eigenvalues of a symmetric matrix, and its eigenvectors as rows.
struct Eigensystem {
  Vector values;
  Matrix vectors;
};
Eigensystem eigensystem(Matrix symmetric);

}  // namespace credence::samplers
