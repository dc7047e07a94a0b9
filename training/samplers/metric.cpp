#include "credence/training/samplers/metric.h"

#include "credence/training/samplers/matrix.h"

namespace credence::samplers {
namespace {

/// Positions and gradients as rows, less their means.
struct Cloud {
  explicit Cloud(std::span<const Visit> visits, std::size_t most = SIZE_MAX)
      : x(std::min(visits.size(), most), visits[0].x.size()), gradient(x) {
    for (auto [rows, part] : {std::pair{&x, &Visit::x}, {&gradient, &Visit::gradient}}) {
      Vector mean(x.columns);
      for (std::size_t i = 0; i < x.rows; ++i) {
        std::ranges::copy(visits[i * visits.size() / x.rows].*part, (*rows)[i].begin());
        add_scaled(mean, 1 / static_cast<double>(x.rows), (*rows)[i]);
      }
      for (std::size_t i = 0; i < x.rows; ++i) add_scaled((*rows)[i], -1, mean);
    }
  }

  /// Moves to the coordinates in which the scales are 1.
  Cloud& rescale(const Vector& scales) {
    for (std::size_t i = 0; i < x.rows; ++i) {
      for (std::size_t j = 0; j < x.columns; ++j) {
        x[i][j] /= scales[j];
        gradient[i][j] *= scales[j];
      }
    }
    return *this;
  }

  Matrix x, gradient;
};

/// Returns each column's mean square.
Vector mean_squares(const Matrix& a) {
  Vector found(a.columns);
  for (std::size_t i = 0; i < a.rows; ++i) {
    for (std::size_t j = 0; j < a.columns; ++j) found[j] += a[i][j] * a[i][j] / static_cast<double>(a.rows);
  }
  return found;
}

Matrix covariance(const Matrix& rows) {
  // The ridge stands in for the directions that few rows leave out.
  const double ridge = rows.rows > 2 * rows.columns ? 1e-9 : 1e-5;
  Matrix found = transposed(rows) * rows;
  for (double& cell : found.cells) cell /= static_cast<double>(rows.rows);
  for (std::size_t i = 0; i < found.rows; ++i) found[i][i] += ridge;
  return found;
}

/// Returns the eigenvectors, each times its eigenvalue to that power.
Matrix weighted(const Eigensystem& system, double power) {
  Matrix rows = system.vectors;
  for (std::size_t i = 0; i < rows.rows; ++i) {
    for (const double weight = std::pow(std::max(system.values[i], 1e-20), power); double& x : rows[i])
      x *= weight;
  }
  return rows;
}

/// Solves S B S = A for the covariances A of the positions and B of the gradients, within the span of both.
Eigensystem best_covariance(Cloud cloud) {
  const bool projects = 2 * cloud.x.rows < cloud.x.columns;
  Matrix basis = cloud.x;
  if (projects) {
    basis.rows *= 2;
    basis.cells.insert(basis.cells.end(), cloud.gradient.cells.begin(), cloud.gradient.cells.end());
    basis = row_basis(basis);
    const Matrix columns = transposed(basis);
    cloud.x = cloud.x * columns;
    cloud.gradient = cloud.gradient * columns;
  }
  // With B = R^T R, the solution is R^-1 (R A R^T)^(1/2) R^-T.
  const Eigensystem of_gradients = eigensystem(covariance(cloud.gradient));
  const Matrix root = weighted(of_gradients, 0.5);
  const Matrix half = weighted(eigensystem(root * covariance(cloud.x) * transposed(root)), 0.25) *
                      weighted(of_gradients, -0.5);
  Eigensystem found = eigensystem(transposed(half) * half);
  if (projects) found.vectors = found.vectors * basis;
  return found;
}

CREDENCE_VECTORIZED void stretch_along(const Metric& metric, std::span<double> v, double* room) {
  const std::size_t size = v.size();
  for (std::size_t k = 0; k < metric.factors.size(); ++k)
    room[k] = (metric.factors[k] - 1) * dot(v, {&metric.directions[k * size], size});
  for (std::size_t k = 0; k < metric.factors.size(); ++k)
    add_scaled(v, room[k], {&metric.directions[k * size], size});
}

}  // namespace

void Metric::stretch(std::span<double> v, Vector& room) const {
  if (factors.empty()) return;
  room.resize(factors.size());
  stretch_along(*this, v, room.data());
}

double Metric::log_volume() const {
  double sum = 0;
  for (const Vector* part : {&scales, &factors}) {
    for (const double x : *part) sum += std::log(x);
  }
  return sum;
}

Metric estimate_metric(std::span<const Visit> visits, const Metric& earlier, bool keeps_all) {
  const std::size_t size = earlier.scales.size();
  Metric metric{earlier.scales};
  {
    const Cloud all(visits);
    const Vector of_x = mean_squares(all.x), of_gradient = mean_squares(all.gradient);
    for (std::size_t j = 0; j < size; ++j) {
      const double scale = std::sqrt(std::sqrt(of_x[j] / of_gradient[j]));
      if (scale > 1e-30 && scale < 1e30) metric.scales[j] = scale;
    }
  }
  // The decompositions cost the cube of the size, or of twice the visits if that is less.
  constexpr std::size_t kFewVisits = 16, kLargeSize = 200, kMostVisitsIfLarge = 80;
  if (size == 1 || visits.size() < kFewVisits) return metric;
  const std::size_t most = size > kLargeSize && !keeps_all ? kMostVisitsIfLarge : SIZE_MAX;
  // With few visits for each coordinate, most of the directions that stand out are noise. So some visits are
  // held back, and a direction is stretched no further than they confirm.
  const bool trusts = visits.size() >= 3 * size && visits.size() <= most;
  const std::size_t fitted = trusts ? visits.size() : visits.size() * 7 / 10;
  const Eigensystem found = best_covariance(Cloud(visits.first(fitted), most).rescale(metric.scales));
  Vector variances = found.values;
  if (!trusts) {
    const Cloud later = Cloud(visits.subspan(fitted)).rescale(metric.scales);
    const Matrix columns = transposed(found.vectors);
    const Vector of_x = mean_squares(later.x * columns), of_gradient = mean_squares(later.gradient * columns);
    // A few stiff directions make every coordinate look narrow, so the scales take up what holds in all the
    // rest.
    const auto total = [](const Vector& parts) { return std::reduce(parts.begin(), parts.end()); };
    const double of_rest = std::sqrt((total(mean_squares(later.x)) - total(of_x)) /
                                     (total(mean_squares(later.gradient)) - total(of_gradient)));
    const double rest = 4 * variances.size() < 3 * size && of_rest > 1 && of_rest < 1e12 ? of_rest : 1;
    for (double& scale : metric.scales) scale *= std::sqrt(rest);
    for (std::size_t k = 0; k < variances.size(); ++k) {
      const double own = variances[k] / rest, confirmed = std::sqrt(of_x[k] / of_gradient[k]) / rest;
      variances[k] = std::clamp(confirmed, std::min(own, 1.0), std::max(own, 1.0));
    }
  }
  const double cutoff = keeps_all ? 1 : 2;
  for (std::size_t k = 0; k < variances.size(); ++k) {
    if (!(variances[k] > 1e-12 && variances[k] < 1e12) ||
        (variances[k] < cutoff && variances[k] > 1 / cutoff))
      continue;
    metric.factors.push_back(std::sqrt(variances[k]));
    metric.directions.insert(metric.directions.end(), found.vectors[k].begin(), found.vectors[k].end());
  }
  return metric;
}

}  // namespace credence::samplers
