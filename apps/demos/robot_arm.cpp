#include <fmt/format.h>

#include "credence/apps/demos/demos.h"
#include "credence/datasets/csv_writer.h"
#include "credence/datasets/problems.h"

namespace credence::apps {
namespace {

/// Joint angles for each row of a table of goals.
struct Poses {
  std::vector<double> shoulder, elbow;

  static Poses mode(const Table& predicted, int k) {
    return {values_of(predicted, fmt::format("shoulder_mode{}", k)),
            values_of(predicted, fmt::format("elbow_mode{}", k))};
  }

  /// How far each tip lands from its goal.
  [[nodiscard]] Tensor misses(const Table& goals) const {
    const auto &goal_x = values_of(goals, "x"), &goal_y = values_of(goals, "y");
    std::vector<double> distances;
    for (std::size_t i = 0; i < shoulder.size(); ++i) {
      const auto [x, y] = RobotArm::tip_at(shoulder[i], elbow[i]);
      distances.push_back(std::hypot(x - goal_x[i], y - goal_y[i]));
    }
    return at::tensor(distances, at::kDouble);
  }

  void draw(Plot& plot, const char* color, const std::string& label) const {
    std::vector<double> x, y;
    for (std::size_t i = 0; i < shoulder.size(); ++i) {
      const RobotArm::Point joint = RobotArm::elbow_at(shoulder[i]);
      const RobotArm::Point tip = RobotArm::tip_at(shoulder[i], elbow[i]);
      x.insert(x.end(), {0, joint[0], tip[0], NAN});
      y.insert(y.end(), {0, joint[1], tip[1], NAN});
    }
    plot.line(x, y, {color, 3.5, 0.75, label}).dots(x, y, {color, 4});
  }
};

/// Of the goals that the training poses reach clearly both ways, the share for which the two top modes are
/// those ways.
double share_with_both_elbows(const Table& test, const Table& predicted) {
  const Tensor shoulder = matrix_of(test, {"shoulder"}).squeeze(1);
  const Tensor elbow = matrix_of(test, {"elbow"}).squeeze(1);
  const Tensor bearing = at::atan2(matrix_of(test, {"y"}), matrix_of(test, {"x"})).squeeze(1);
  const Tensor mirrored = 2 * bearing - shoulder;
  const auto inside = [](const Tensor& angle) { return (angle > -0.3) & (angle < 1.9); };
  const Tensor two_ways = inside(shoulder) & inside(mirrored) & (elbow.abs() > 0.5);
  const Tensor opposite = matrix_of(predicted, {"elbow_mode1", "elbow_mode2"}).prod(1) < 0;
  const Tensor reached =
      (Poses::mode(predicted, 1).misses(test) < 0.05) & (Poses::mode(predicted, 2).misses(test) < 0.05);
  return (opposite & reached).masked_select(two_ways).to(at::kDouble).mean().item<double>();
}

}  // namespace

void robot_arm_demo(const DemoOptions& options) {
  const Table train = RobotArm::poses(5000, 2 * options.seed);
  const Table test = RobotArm::poses(5000, 2 * options.seed + 1);
  const Pipeline mdn =
      fit("mdn", train, {.targets = {"shoulder", "elbow"}, .training = {.seed = options.seed}}).pipeline;
  const auto network =
      fit_least_squares(matrix_of(train, {"x", "y"}), matrix_of(train, {"shoulder", "elbow"}), options.seed);
  const auto least_squares = [&](const Table& goals) {
    const Tensor angles = network(matrix_of(goals, {"x", "y"}));
    return Poses{values_of(angles.select(1, 0)), values_of(angles.select(1, 1))};
  };

  const Table predicted = mdn.predict(test, {.modes = 2});
  const auto mean_miss = least_squares(test).misses(test).median().item<double>();
  const auto mode_miss = Poses::mode(predicted, 1).misses(test).median().item<double>();
  fmt::print(
      "An arm with links of {} and {}, and 5,000 training poses.\n"
      "Median distance from the tip to the goal, over 5,000 test goals:\n\n"
      "  least squares      {:.4f}\n"
      "  the MDN's top mode {:.4f}  ({:.0f} times closer)\n\n"
      "Both elbow solutions are found for {:.1f}% of the goals that have two.\n",
      RobotArm::kUpperArm, RobotArm::kForearm, mean_miss, mode_miss, mean_miss / mode_miss,
      100 * share_with_both_elbows(test, predicted));
  write_csv(options.folder / "robot-arm.csv", train);

  const std::vector<double> goal_x{0.65}, goal_y{0.55};
  const Table goals{{{"x", goal_x}, {"y", goal_y}}};
  const Table answers = mdn.predict(goals, {.modes = 2});
  const auto workspace = [&](const char* title, double miss) {
    return Plot(title, fmt::format("Median miss {:.3f}", miss), {"x", -0.5, 1.4}, {"y", -0.5, 1.4})
        .dots(Values(values_of(train, "x")).first(1500), Values(values_of(train, "y")).first(1500),
              {kGrey, 1.1, 0.2})
        .dots(goal_x, goal_y, {"#bf8700", 8, 0.8, "goal"});
  };
  Plot first = workspace("Least squares averages two poses", mean_miss);
  least_squares(goals).draw(first, kRed, "mean pose");
  Plot second = workspace("The MDN's modes reach the goal", mode_miss);
  Poses::mode(answers, 1).draw(second, kBlue, "first mode");
  Poses::mode(answers, 2).draw(second, kGreen, "second mode");
  save_picture(options, "robot-arm", {first, second});
}

}  // namespace credence::apps
