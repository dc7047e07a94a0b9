#include "credence/training/pipeline/tasks/families.h"

#include <set>

#include "credence/training/pipeline/tasks/class_task.h"

namespace credence {

bool are_classes(const std::vector<const Column*>& targets) {
  if (targets.size() != 1) return false;
  std::set<double> seen;
  targets[0]->scan([&](std::span<const double> values) {
    for (const double value : values) {
      if (seen.size() > 2) break;
      if (!std::isnan(value)) seen.insert(value);
    }
  });
  return targets[0]->kind == ColumnKind::category || seen.size() == 2;
}

Json describe_either(const Roles& roles, RowNumbers rows) {
  Json description{{"features", fit_each<Feature>(roles.features, rows)},
                   {"targets", are_classes(roles.targets) ? describe_labels(roles.targets)
                                                          : Json(fit_each<Target>(roles.targets, rows))}};
  if (roles.image.size() > 0) description["image"] = roles.image;
  return description;
}

}  // namespace credence
