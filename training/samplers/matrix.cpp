#include "credence/training/samplers/matrix.h"

namespace credence::samplers {
namespace {

CREDENCE_VECTORIZED void multiply(const Matrix& a, const Matrix& b, Matrix& product) {
  for (std::size_t i = 0; i < a.rows; ++i) {
    double* to = product[i].data();
    std::size_t k = 0;
    for (; k + 4 <= a.columns; k += 4) {
      const double w[]{a[i][k], a[i][k + 1], a[i][k + 2], a[i][k + 3]};
      const double* from = b[k].data();
      const std::size_t n = b.columns;
#pragma omp simd
      for (std::size_t j = 0; j < n; ++j)
        to[j] += w[0] * from[j] + w[1] * from[n + j] + w[2] * from[2 * n + j] + w[3] * from[3 * n + j];
    }
    for (; k < a.columns; ++k) add_scaled(product[i], a[i][k], b[k]);
  }
}

CREDENCE_VECTORIZED void orthonormalize(Matrix& a) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < a.rows; ++i) {
    const std::span<double> row = a[i];
    const double before = dot(row, row);
    for (std::size_t j = 0; j < kept; ++j) add_scaled(row, -dot(row, a[j]), a[j]);
    const double after = dot(row, row);
    if (!(after > 1e-12 * before)) continue;
    std::ranges::transform(row, a[kept++].begin(),
                           [inverse = 1 / std::sqrt(after)](double x) { return x * inverse; });
  }
  a.cells.resize((a.rows = kept) * a.columns);
}

/// Makes `a` tridiagonal by Householder's reflections, and applies each to the rows of `q` too.
CREDENCE_VECTORIZED void tridiagonalize(Matrix& a, Matrix& q) {
  const std::size_t n = a.rows;
  Vector v(n), w(n);
  for (std::size_t k = 1; k + 1 < n; ++k) {
    const std::span<double> column = a[k - 1].subspan(k), own(v.data(), n - k), image(w.data(), n - k);
    const double length = std::copysign(std::sqrt(dot(column, column)), column[0]);
    if (length == 0) continue;
    std::ranges::copy(column, own.begin());
    own[0] += length;
    const double beta = 2 / dot(own, own);
    column[0] = -length;
    for (std::size_t i = k; i < n; ++i) image[i - k] = beta * dot(own, a[i].subspan(k));
    add_scaled(image, -0.5 * beta * dot(image, own), own);
    for (std::size_t i = k; i < n; ++i) {
      add_scaled(a[i].subspan(k), -own[i - k], image);
      add_scaled(a[i].subspan(k), -image[i - k], own);
    }
    std::ranges::fill(w, 0);
    for (std::size_t i = k; i < n; ++i) add_scaled(w, own[i - k], q[i]);
    for (std::size_t i = k; i < n; ++i) add_scaled(q[i], -beta * own[i - k], w);
  }
}

/// One implicit QR step with Wilkinson's shift, on rows `low` to `high` of the tridiagonal matrix with the
/// diagonal `d` and the neighbours `e`. A bulge is chased down by Givens rotations, which `q` shares.
CREDENCE_VECTORIZED void qr_step(Vector& d, Vector& e, Matrix& q, std::size_t low, std::size_t high) {
  const double half = (d[high - 1] - d[high]) / 2, last = e[high - 1];
  double x = d[low] - d[high] + last * last / (half + std::copysign(std::hypot(half, last), half));
  double bulge = e[low];
  for (std::size_t k = low; k < high; ++k) {
    const double r = std::sqrt(x * x + bulge * bulge), c = r > 0 ? x / r : 1, s = r > 0 ? bulge / r : 0;
    if (k > low) e[k - 1] = r;
    const double gap = d[k + 1] - d[k], moved = s * (s * gap + 2 * c * e[k]);
    d[k] += moved;
    d[k + 1] -= moved;
    x = e[k] = c * s * gap + (c * c - s * s) * e[k];
    if (k + 1 < high) {
      bulge = s * e[k + 1];
      e[k + 1] *= c;
    }
    double *upper = q[k].data(), *lower = q[k + 1].data();
    const std::size_t n = q.columns;
#pragma omp simd
    for (std::size_t j = 0; j < n; ++j) {
      const double own = upper[j];
      upper[j] = c * own + s * lower[j];
      lower[j] = c * lower[j] - s * own;
    }
  }
}

}  // namespace

Matrix transposed(const Matrix& a) {
  Matrix result(a.columns, a.rows);
  for (std::size_t i = 0; i < a.rows; ++i) {
    for (std::size_t j = 0; j < a.columns; ++j) result[j][i] = a[i][j];
  }
  return result;
}

Matrix operator*(const Matrix& a, const Matrix& b) {
  Matrix product(a.rows, b.columns);
  multiply(a, b, product);
  return product;
}

Matrix row_basis(const Matrix& a) {
  Matrix basis = a;
  orthonormalize(basis);
  return basis;
}

Eigensystem eigensystem(Matrix symmetric) {
  const std::size_t n = symmetric.rows;
  Eigensystem found{Vector(n), Matrix(n, n)};
  Vector &d = found.values, e(n);
  for (std::size_t i = 0; i < n; ++i) found.vectors[i][i] = 1;
  tridiagonalize(symmetric, found.vectors);
  for (std::size_t i = 0; i < n; ++i) {
    d[i] = symmetric[i][i];
    if (i + 1 < n) e[i] = symmetric[i][i + 1];
  }
  const auto is_coupled = [&](std::size_t i) {
    return std::abs(e[i]) > 1e-14 * (std::abs(d[i]) + std::abs(d[i + 1]));
  };
  for (std::size_t end = n, steps = 0; end > 1 && steps < 30 * n;) {
    std::size_t low = end - 1;
    while (low > 0 && is_coupled(low - 1)) --low;
    if (low == end - 1) {
      --end;
      continue;
    }
    qr_step(d, e, found.vectors, low, end - 1);
    ++steps;
  }
  return found;
}

}  // namespace credence::samplers
