#include "credence/training/pipeline/families.h"

#include "credence/models/flow.h"
#include "credence/models/image_flow.h"
#include "credence/models/mdn.h"
#include "credence/models/vae.h"
#include "credence/training/pipeline/families/network_families.h"

namespace credence {

namespace {

Family mdn_family() {
  Family family = density_family<MdnImpl>("mdn", "Mixture density network, for one or more numeric targets");
  family.takes_rates = [](const Json&) { return true; };
  return family;
}

}  // namespace

std::deque<Family>& families() {
  static std::deque<Family> all{
      auto_family(),
      mdn_family(),
      density_family<FlowImpl>("flow", "Coupling flow, for one or more numeric targets"),
      regression_family(),
      logistic_family(),
      bnn_family(/*for_images=*/false),
      naive_bayes_family(),
      image_family<VaeImpl>("vae", "Variational autoencoder, for images", 50'000),
      image_family<ImageFlowImpl>("flow", "Coupling flow, for images", 12'000),
      bnn_family(/*for_images=*/true),
  };
  return all;
}

const Family& find_family(std::string_view name, bool for_images) {
  std::vector<std::string> names;
  for (const Family& family : families()) {
    if (family.takes_images() != for_images) continue;
    if (family.name == name) return family;
    names.push_back(family.name);
  }
  throw std::invalid_argument(fmt::format("there is no model '{}' for {}; choose {}", name,
                                          for_images ? "images" : "a table", fmt::join(names, ", ")));
}

}  // namespace credence
