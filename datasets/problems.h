#pragma once
// Generators of the textbook problems.

#include <array>

#include "credence/datasets/table.h"

namespace credence {

/// Columns x ~ U(0, 1) and t = x + 0.3 sin(2 pi x) + U(-0.1, 0.1) (Bishop, 2006, section 5.6).
/// Each x has one t, but a t near 0.5 has three x.
Table inverse_problem(std::int64_t rows, std::uint64_t seed);

/// Columns a and b, and the class "label", from a logistic model: P(yes) = sigmoid(2 a + 2 b).
Table two_clouds(std::int64_t rows, std::uint64_t seed);

/// Columns a and b, independent and normal within each class of "label": small, middle and large.
Table three_clouds(std::int64_t rows, std::uint64_t seed);

/// Columns a and b along two interlocking spirals.
Table two_spirals(std::int64_t rows, std::uint64_t seed);

/// Columns x ~ U(low, high) and y = sin(x) + N(0, 0.15).
Table wave(std::int64_t rows, double low, double high, std::uint64_t seed);

/// An hourly series: "hour" of the day, "wind", and "pm2.5", which builds up in still air and is sometimes
/// missing.
Table air_quality(std::int64_t rows, std::uint64_t seed);

/// 16 x 16 images of a bar, and the columns angle and offset that determine each.
Table bars(std::int64_t rows, std::uint64_t seed);

/// A planar arm of two links. Most places can be reached with the elbow up or down.
struct RobotArm {
  static constexpr double kUpperArm = 0.8;
  static constexpr double kForearm = 0.5;

  using Point = std::array<double, 2>;
  static Point elbow_at(double shoulder);
  /// The elbow's angle is measured from a straight arm.
  static Point tip_at(double shoulder, double elbow);

  /// Columns shoulder ~ U(-0.4, 2), elbow ~ U(-2.4, 2.4), and the tip's x and y.
  static Table poses(std::int64_t rows, std::uint64_t seed);
};

}  // namespace credence
