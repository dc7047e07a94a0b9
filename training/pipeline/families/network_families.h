#pragma once
// Makers of registry entries. A model of numbers or of images needs only its class and a name.

#include "credence/models/ensemble.h"
#include "credence/training/pipeline/families/model_options.h"
#include "credence/training/pipeline/tasks/table_model.h"

namespace credence {

/// A neural model's options, and the size of its ensemble.
template <class Options>
struct WithMembers : Options {
  std::int64_t members = 1;

  void visit(auto&& option) {
    Options::visit(option);
    option("members", members, "Networks in an ensemble, whose disagreement shows what the data leave open");
  }
};

/// Larger tables afford larger batches, which have less noise and cost less for each row.
inline std::int64_t batch_size_for(std::int64_t rows) {
  return rows < 5'000 ? 64 : rows < 200'000 ? 128 : 512;
}

/// The entry of a model of numbers. Its options need `inputs` and `targets`, and may `suit` their defaults to
/// the number of rows. If it `joins_auto`, then `auto` also tries it, with the struct's own defaults.
template <std::derived_from<DensityModel> Network>
Family density_family(const char* name, const char* summary, bool joins_auto = false) {
  using Options = WithMembers<typename Network::Options>;
  const auto options_of = [](const Description& description, std::int64_t inputs) {
    Options defaults{{.inputs = inputs, .targets = std::ssize(description.targets)}};
    // An option that a file of format 1 lacks had the struct's own default.
    if constexpr (requires { defaults.suit(1); }) {
      if (description.format_version > 1) defaults.suit(description.training.rows);
    }
    return options_from_json(description.options, defaults);
  };
  Family family{name,
                summary,
                Takes::numbers,
                describe_options(options_of({.targets = {{}}, .training = {.rows = 1'000'000}}, 1)),
                [](const DataShape& data, const Json&) {
                  return TrainOptions{.batch_size = batch_size_for(data.rows)};
                },
                [=](Description& description, const Table&) {
                  description.options = options_to_json(options_of(description, 1));
                },
                [=](const Description& description, Rng rng) {
                  return make_task<DensityModel>(description, rng, [&](std::int64_t inputs) {
                    const Options options = options_of(description, inputs);
                    return make_members<DensityModel, Network>(options, options.members, rng);
                  });
                }};
  if (joins_auto) {
    family.candidate = [](std::int64_t inputs, std::int64_t targets, Rng rng) {
      return std::make_shared<Network>(typename Network::Options{.inputs = inputs, .targets = targets}, rng);
    };
  }
  return family;
}

/// The entry of a model of images. `max_steps` keeps a run with the defaults to minutes on a small CPU.
template <std::derived_from<ImageModel> Network>
Family image_family(const char* name, const char* summary, std::int64_t max_steps) {
  using Options = WithMembers<typename Network::Options>;
  const auto training = [max_steps](const DataShape& data, const Json& /*chosen*/) {
    const double held_out = data.rows < 20 ? 0 : std::min(0.1, 3000 / static_cast<double>(data.rows));
    return TrainOptions{.max_steps = max_steps,
                        .learning_rate = 1e-3,
                        .validation = held_out,
                        .patience = 5,
                        .tolerance = 0.02};
  };
  const auto build = [](const Description& description, const Rng& rng) {
    const ImageShape& shape = description.image_shape();
    const Options sized{{.channels = shape.channels, .height = shape.height, .width = shape.width}};
    const auto options = options_from_json(description.options, sized);
    return make_task(shape, make_members<ImageModel, Network>(options, options.members, rng));
  };
  return {name, summary, Takes::images, describe_options<Options>(), training, complete_options<Options>,
          build};
}

// These models have options or training of their own, and each has its entry in its own file.
Family auto_family();
Family bnn_family(bool for_images);
Family logistic_family();
Family naive_bayes_family();
Family regression_family();

}  // namespace credence
