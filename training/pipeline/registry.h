#pragma once

#include "credence/training/pipeline/tasks/task.h"

namespace credence {

/// One of a model's own options.
struct OptionHelp {
  std::string name, text;
  Json default_value;
};

/// The columns of a table that a model learns from.
struct Roles {
  std::vector<const Column*> features, targets, text, counts;
  ImageShape image;
};

/// A kind of model, as the pipeline knows it.
struct Family {
  std::string name;
  std::string summary;
  std::optional<ColumnKind> target;  ///< Nothing for a model of images.
  /// Whether it learns by counting: in one pass, which `update` continues, and from text and counts too.
  bool counts = false;
  std::vector<OptionHelp> options;
  /// What suits a table of so many rows.
  std::function<TrainOptions(std::int64_t rows)> training;
  /// Fits the encodings to the training rows, and completes the chosen options.
  std::function<Json(const Roles&, RowNumbers rows, const Json& chosen)> describe;
  /// The untrained task of a description.
  std::function<std::shared_ptr<Task>(const Json& description, Rng rng)> build;

  [[nodiscard]] bool takes_images() const { return !target; }
};

const std::vector<Family>& families();

/// Throws `std::invalid_argument`, listing the names, if there is none.
const Family& find_family(std::string_view name, bool for_images);

}  // namespace credence
