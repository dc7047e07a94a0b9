#include "credence/datasets/problems.h"

#include <cmath>
#include <numbers>
#include <random>

namespace credence {
namespace {

/// The standard's distributions differ between libraries; its engines do not.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}
  double uniform(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11U) * 0x1p-53;
  }

 private:
  std::mt19937_64 engine_;
};

/// A table whose rows `make_row(draws)` gives.
template <std::size_t N>
Table generate(const std::array<const char*, N>& names, std::int64_t rows, std::uint64_t seed,
               const auto& make_row) {
  Table table;
  for (const char* name : names) table.columns.push_back({name, {}});
  Draws draws(seed);
  for (std::int64_t i = 0; i < rows; ++i) {
    const std::array<double, N> row = make_row(draws);
    for (std::size_t j = 0; j < N; ++j) table.columns[j].values.push_back(row[j]);
  }
  return table;
}

}  // namespace

Table inverse_problem(std::int64_t rows, std::uint64_t seed) {
  return generate(std::array{"x", "t"}, rows, seed, [](Draws& draws) {
    const double x = draws.uniform(0, 1);
    return std::array{x, x + 0.3 * std::sin(2 * std::numbers::pi * x) + draws.uniform(-0.1, 0.1)};
  });
}

RobotArm::Point RobotArm::elbow_at(double shoulder) {
  return {kUpperArm * std::cos(shoulder), kUpperArm * std::sin(shoulder)};
}

RobotArm::Point RobotArm::tip_at(double shoulder, double elbow) {
  const auto [x, y] = elbow_at(shoulder);
  return {x + kForearm * std::cos(shoulder + elbow), y + kForearm * std::sin(shoulder + elbow)};
}

Table RobotArm::poses(std::int64_t rows, std::uint64_t seed) {
  return generate(std::array{"shoulder", "elbow", "x", "y"}, rows, seed, [](Draws& draws) {
    const double shoulder = draws.uniform(-0.4, 2);
    const double elbow = draws.uniform(-2.4, 2.4);
    const auto [x, y] = tip_at(shoulder, elbow);
    return std::array{shoulder, elbow, x, y};
  });
}

}  // namespace credence
