#include "credence/training/pipeline/registry.h"

#include "credence/models/mdn.h"
#include "credence/training/pipeline/density_task.h"
#include "credence/training/pipeline/model_options.h"

namespace credence {
namespace {

/// Larger tables afford larger batches, which have less noise and cost less for each row.
TrainOptions network_training(std::int64_t rows) {
  return {.batch_size = rows < 5'000 ? 64 : rows < 200'000 ? 128 : 512};
}

template <class Encoding>
Json fit_each(const std::vector<const Column*>& columns, RowNumbers rows) {
  Json all = Json::array();
  for (const Column* column : columns) all.push_back(Encoding::fit(*column, rows));
  return all;
}

template <class Model, class Options = typename Model::Options>
Family density_family(std::string name, std::string summary) {
  const auto describe = [](const Roles& roles, RowNumbers rows, const Json& chosen) {
    return Json{{"options", options_to_json(options_from_json<Options>(chosen))},
                {"features", fit_each<Feature>(roles.features, rows)},
                {"targets", fit_each<Target>(roles.targets, rows)}};
  };
  const auto build = [](const Json& description, const Rng& rng) {
    return std::make_shared<DensityTask>(description, [&](std::int64_t inputs, std::int64_t targets) {
      return std::make_shared<Model>(
          options_from_json(description.at("options"), Options{.inputs = inputs, .targets = targets}), rng);
    });
  };
  return {std::move(name),  std::move(summary), describe_options<Options>(),
          network_training, describe,           build};
}

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all{
      density_family<MdnImpl>("mdn", "Mixture density network, for one or more numeric targets"),
  };
  return all;
}

const Family& find_family(std::string_view name) {
  std::vector<std::string> names;
  for (const Family& family : families()) {
    if (family.name == name) return family;
    names.push_back(family.name);
  }
  throw std::invalid_argument(fmt::format("there is no model '{}'; choose {}", name, fmt::join(names, ", ")));
}

}  // namespace credence
