#pragma once

#include "credence/training/pipeline/task.h"

namespace credence {

/// One of a model's own options.
struct OptionHelp {
  std::string name, text;
  Json default_value;
};

/// The columns of a table that a model learns from.
struct Roles {
  std::vector<const Column*> features, targets;
};

/// A kind of model, as the pipeline knows it.
struct Family {
  std::string name;
  std::string summary;
  std::vector<OptionHelp> options;
  /// What suits a table of so many rows.
  std::function<TrainOptions(std::int64_t rows)> training;
  /// Fits the encodings to the training rows, and completes the chosen options.
  std::function<Json(const Roles&, RowNumbers rows, const Json& chosen)> describe;
  /// The untrained task of a description.
  std::function<std::shared_ptr<Task>(const Json& description, Rng rng)> build;
};

const std::vector<Family>& families();

/// Throws `std::invalid_argument`, listing the names, if there is none.
const Family& find_family(std::string_view name);

}  // namespace credence
