#pragma once

#include <filesystem>

#include "credence/apps/drawing/plot.h"
#include "credence/training/pipeline/pipeline.h"

namespace credence::apps {

struct DemoOptions {
  std::filesystem::path folder;
  std::uint64_t seed = 0;
  std::optional<std::string> data{}, target{};  ///< A real series, for the demo that forecasts.
};

void inverse_demo(const DemoOptions& options);
void robot_arm_demo(const DemoOptions& options);
void logistic_demo(const DemoOptions& options);
void naive_bayes_demo(const DemoOptions& options);
void flow_demo(const DemoOptions& options);
void vae_demo(const DemoOptions& options);
void doubt_demo(const DemoOptions& options);
void update_demo(const DemoOptions& options);
void air_quality_demo(const DemoOptions& options);

// What the demos share.

inline constexpr std::size_t kCells = 120;

/// The centres of `kCells` x `kCells` cells as the columns a and b, in the order of `Plot::shade`.
Table cells_of(const Axis& a, const Axis& b);

/// Those columns as float32 [rows, columns].
Tensor matrix_of(const Table& table, const std::vector<std::string>& names);
const std::vector<double>& values_of(const Table& table, std::string_view name);
std::vector<double> values_of(const Tensor& tensor);

/// A network fitted to the mean of y by least squares.
std::function<Tensor(const Tensor&)> fit_least_squares(const Tensor& x, const Tensor& y, std::uint64_t seed);

/// Writes the plots as `name`.svg, and says so.
void save_picture(const DemoOptions& options, const std::string& name, const std::vector<Plot>& plots);

}  // namespace credence::apps
