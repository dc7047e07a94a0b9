// From a table to a trained pipeline.

#include <bit>

#include <fmt/format.h>
#include <zlib.h>

#include "credence/models/kernels/random.h"
#include "credence/training/pipeline/model_file.h"
#include "credence/training/pipeline/pipeline.h"
#include "credence/training/pipeline/roles.h"

namespace credence {
namespace {

constexpr std::size_t kRowsWorthAGpu = 100'000;
constexpr std::array kOutcomeNames{"converged", "completed", "interrupted", "diverged"};

/// Tells whether a checkpoint was made from the same cells.
std::string fingerprint(const Table& table, const Roles& roles) {
  std::uint64_t hash =
      table.images ? crc32_z(0, table.images->pixels.data(), table.images->pixels.size()) : 0;
  for (const auto& columns : {roles.features, roles.targets}) {
    for (const Column* column : columns) {
      std::uint64_t sum = 0;
      for (std::uint64_t row = 0; const double value : column->values) {
        sum += kernels::derive(std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value), row++);
      }
      hash = kernels::derive(hash, sum);
    }
  }
  return fmt::format("{:016x}", hash);
}

void check_roles(const Family& family, const FitOptions& options) {
  if (family.takes_images() != options.targets.empty()) {
    throw std::invalid_argument(family.takes_images() ? "a model of images takes no target"
                                                      : "name the column to predict, with --target");
  }
  if (!family.counts && options.text.size() + options.counts.size() > 0) {
    throw std::invalid_argument("only naive-bayes reads columns of text and counts");
  }
}

/// A split of the rows that have their targets, by their numbers in the table.
Split split_table(const std::vector<std::int64_t>& usable, const TrainOptions& options) {
  Split split = split_rows(std::ssize(usable), options);
  for (std::int64_t& row : split.training) row = usable[row];
  for (std::int64_t& row : split.validation) row = usable[row];
  return split;
}

TrainState read_checkpoint(const std::filesystem::path& path, const Json& description) {
  const ModelFile file = read_model_file(path);
  const auto refuse = [&](std::string_view why) {
    return std::invalid_argument(fmt::format("cannot resume from '{}': {}", path.string(), why));
  };
  if (file.optimizer.empty()) throw refuse("it is a finished model, not a checkpoint");
  if (file.description.at("model") != description["model"]) throw refuse("it is of another kind of model");
  for (const char* section : {"options", "training"}) {
    for (const auto& [name, value] : description[section].items()) {
      if (const Json saved = file.description.at(section).value(name, Json{}); saved != value) {
        throw refuse(fmt::format("its {} was {}, and now is {}", name, saved.dump(), value.dump()));
      }
    }
  }
  return {file.model, file.optimizer};
}

}  // namespace

Fitted fit(std::string_view model, const Table& table, const FitOptions& options) {
  const Family& family = find_family(model, table.images.has_value());
  check_roles(family, options);
  const auto [roles, skipped] = choose_columns(table, options);
  const std::vector<std::int64_t> usable = complete_rows(roles.targets, table.rows());
  if (usable.size() < 2) {
    throw std::invalid_argument(
        fmt::format("{} has fewer than 2 rows with a value for the target", table.source));
  }
  TrainOptions training = options.training.over(family.training(std::ssize(usable)));
  if (!training.device)
    training.device = parse_device(table.images || usable.size() >= kRowsWorthAGpu ? "auto" : "cpu");
  const Split split = split_table(usable, training);

  Json description{
      {"format_version", kFormatVersion}, {"credence_version", CREDENCE_VERSION}, {"model", family.name}};
  description.update(family.describe(roles, split.training, options.model));
  description["skipped"] = skipped;
  description["notes"] = options.notes;
  description["training"] = {
      {"data_fingerprint", fingerprint(table, roles)},
      {"rows", split.training.size()},
      {"validation_rows", split.validation.size()},
      {"rows_without_target", table.rows() - std::ssize(usable)},
      {"seed", training.seed},
      {"batch_size", training.batch_size},
      {"learning_rate", training.learning_rate},
      {"schedule", option_names(training.schedule).at(static_cast<std::size_t>(training.schedule))},
      {"weight_decay", training.weight_decay}};
  const std::shared_ptr<Task> task = family.build(description, Rng(training.seed));

  Session session{training, options.callbacks};
  if (!options.checkpoint.empty()) {
    session.callbacks.on_checkpoint = [&](const TrainState& state) {
      write_model_file(options.checkpoint, {description, state.model, state.optimizer});
      if (options.callbacks.on_checkpoint) options.callbacks.on_checkpoint(state);
    };
  }
  if (options.resume) session.resumed = read_checkpoint(options.checkpoint, description);
  const TrainSummary summary = task->fit(table, split, std::move(session));
  if (summary.outcome == Outcome::diverged) {
    throw Diverged(fmt::format("training diverged by step {}; try a learning rate below {}", summary.steps,
                               training.learning_rate));
  }

  description["training"].update({{"outcome", kOutcomeNames.at(static_cast<std::size_t>(summary.outcome))},
                                  {"epochs", summary.epochs},
                                  {"best_epoch", summary.best.epoch}});
  description.update(task->learned());
  return {Pipeline(description, task), summary};
}

}  // namespace credence
