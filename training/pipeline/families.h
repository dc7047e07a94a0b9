#pragma once
// The registry of models, through which `fit`, `load` and the tool find them by name.

#include <deque>

#include "credence/training/pipeline/options.h"

namespace credence {

class DensityModel;
class Task;
struct Roles;

/// One of a model's own options.
struct OptionHelp {
  std::string name, text;
  Json default_value;
};

/// What a model learns from.
enum class Takes : std::uint8_t {
  numbers,   ///< A table with numeric targets.
  classes,   ///< A table with one target of classes.
  either,    ///< Classes if the target holds categories or just two numbers, and otherwise numbers.
  anything,  ///< As `either`, or with no target the whole table.
  images,
  labelled_images,
  glyphs,  ///< Images, with the columns "style" and "character".
};

/// The data, as far as the defaults of training depend on them.
struct DataShape {
  std::int64_t rows = 0;
  bool has_groups = false;
  bool is_series = false;
};

/// A kind of model, as the pipeline knows it.
struct Family {
  std::string name;
  std::string summary;  ///< One line for the tool's help.
  Takes takes;
  std::vector<OptionHelp> options;
  /// Gives the defaults of training that suit the data and the options that the user chose.
  std::function<TrainOptions(const DataShape&, const Json& chosen)> training;
  /// Completes a description of the table, whose `options` are so far those that the user chose.
  std::function<void(Description&, const Table&)> complete;
  /// Builds the untrained task of a description.
  std::function<std::shared_ptr<Task>(const Description&, Rng)> build;

  /// Whether it learns by counting: in one pass, which `update` continues, and from text and counts too.
  bool counts = false;
  /// If set, it says whether training with the chosen options has draws for `FitOptions::draws`.
  std::function<bool(const Json& chosen)> has_draws{};
  /// If set, it makes an untrained network that `auto` tries beside its own.
  std::function<std::shared_ptr<DensityModel>(std::int64_t inputs, std::int64_t targets, Rng)> candidate{};
  /// If set, it says whether the model can learn a count or an amount with the chosen options.
  std::function<bool(const Json& chosen)> takes_rates{};
  /// If set, the model's own options name its columns, and this fills in their roles.
  std::function<FitOptions(FitOptions)> name_columns{};
  /// If set, it describes the features and the target in place of `fit`, and returns the rows to train on.
  std::function<std::vector<std::int64_t>(Description&, const Table&, Roles)> describe{};

  /// Whether it models images themselves, with no target.
  [[nodiscard]] bool generates_images() const { return takes == Takes::images || takes == Takes::glyphs; }
  /// Whether its data are images, with or without labels.
  [[nodiscard]] bool takes_images() const { return takes >= Takes::images; }
};

/// All the models. A program may add its own at the back, before any other thread uses the library.
std::deque<Family>& families();

/// Finds a model of tables or of images. Throws `std::invalid_argument`, listing the names, if there is none.
const Family& find_family(std::string_view name, bool for_images);

}  // namespace credence
