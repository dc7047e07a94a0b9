#pragma once

#include <filesystem>

#include "credence/apps/drawing/plot.h"
#include "credence/training/pipeline/pipeline.h"

namespace credence::apps {

struct DemoOptions {
  std::filesystem::path folder;
  std::uint64_t seed = 0;
};

void inverse_demo(const DemoOptions& options);
void robot_arm_demo(const DemoOptions& options);

// What the demos share.

/// Those columns as float32 [rows, columns].
Tensor matrix_of(const Table& table, const std::vector<std::string>& names);
const std::vector<double>& values_of(const Table& table, std::string_view name);
std::vector<double> values_of(const Tensor& tensor);

/// A network fitted to the mean of y by least squares.
std::function<Tensor(const Tensor&)> fit_least_squares(const Tensor& x, const Tensor& y, std::uint64_t seed);

/// Writes the plots as `name`.svg, and says so.
void save_picture(const DemoOptions& options, const std::string& name, const std::vector<Plot>& plots);

}  // namespace credence::apps
