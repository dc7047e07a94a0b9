#pragma once
// Makers of registry entries. A model of numbers or of images needs only its class and a name.

#include "credence/training/pipeline/model_options.h"
#include "credence/training/pipeline/tasks/density_task.h"
#include "credence/training/pipeline/tasks/image_task.h"

namespace credence {

template <class Encoding>
std::vector<Encoding> fit_each(const std::vector<const Column*>& columns, RowNumbers rows) {
  std::vector<Encoding> all;
  all.reserve(columns.size());
  for (const Column* column : columns) all.push_back(Encoding::fit(*column, rows));
  return all;
}

template <std::derived_from<DensityModel> Network>
Family density_family(const char* name, const char* summary) {
  using Options = Network::Options;
  // Larger tables afford larger batches, which have less noise and cost less for each row.
  const auto training = [](std::int64_t rows) {
    return TrainOptions{.batch_size = rows < 5'000 ? 64 : rows < 200'000 ? 128 : 512};
  };
  const auto describe = [](const Roles& roles, RowNumbers rows, const Json& chosen) {
    Options defaults{.targets = std::ssize(roles.targets)};
    if constexpr (requires { defaults.suit(1); }) defaults.suit(std::ssize(rows));
    return Json{{"options", options_to_json(options_from_json(chosen, defaults))},
                {"features", fit_each<Feature>(roles.features, rows)},
                {"targets", fit_each<Target>(roles.targets, rows)}};
  };
  const auto build = [](const Json& description, const Rng& rng) {
    return std::make_shared<DensityTask>(description, [&](std::int64_t inputs, std::int64_t targets) {
      return std::make_shared<Network>(
          options_from_json(description.at("options"), Options{.inputs = inputs, .targets = targets}), rng);
    });
  };
  return {.name = name,
          .summary = summary,
          .target = ColumnKind::number,
          .options = describe_options<Options>(),
          .training = training,
          .describe = describe,
          .build = build};
}

/// `max_steps` keeps a run with the defaults to minutes on a small CPU.
template <std::derived_from<ImageModel> Network>
Family image_family(const char* name, const char* summary, std::int64_t max_steps) {
  using Options = Network::Options;
  const auto training = [max_steps](std::int64_t rows) {
    const double held_out = rows < 20 ? 0 : std::min(0.1, 3000 / static_cast<double>(rows));
    return TrainOptions{.max_steps = max_steps,
                        .learning_rate = 1e-3,
                        .validation = held_out,
                        .patience = 5,
                        .tolerance = 0.02};
  };
  const auto describe = [](const Roles& roles, RowNumbers /*rows*/, const Json& chosen) {
    const auto [channels, height, width] = roles.image;
    return Json{{"options", options_to_json(options_from_json<Options>(chosen))},
                {"image", {{"channels", channels}, {"height", height}, {"width", width}}},
                {"features", Json::array()},
                {"targets", Json::array()}};
  };
  const auto build = [](const Json& description, const Rng& rng) {
    return std::make_shared<ImageTask>(description, [&](const ImageShape& shape) {
      const Options sized{.channels = shape.channels, .height = shape.height, .width = shape.width};
      return std::make_shared<Network>(options_from_json(description.at("options"), sized), rng);
    });
  };
  return {.name = name,
          .summary = summary,
          .target = std::nullopt,
          .options = describe_options<Options>(),
          .training = training,
          .describe = describe,
          .build = build};
}

Family logistic_family();
Family naive_bayes_family();

}  // namespace credence
