#include "credence/training/pipeline/regression/response.h"

#include "credence/training/inference/density.h"
#include "credence/training/pipeline/roles/roles.h"

namespace credence {

Response choose_response(const Column& target, RowNumbers rows, const RowRoles& roles) {
  using enum Response;
  if (!roles.exposure && !roles.event && are_classes({&target}))
    return target.levels.size() > 2 ? ordinal : bernoulli;
  if (target.kind == ColumnKind::category) return normal;
  const Tensor y = tensor_of(target.at(rows));
  const auto moment = [](const Tensor& x, int order) {
    return ((x - x.mean()) / x.std()).pow_(order).mean().item<double>();
  };
  const auto least = y.min().item<double>(), most = y.max().item<double>();
  const bool is_whole = least >= 0 && y.equal(y.round());
  if (roles.exposure) return is_whole ? negative_binomial : gamma;
  if (roles.event) return least > 0 ? lognormal : normal;
  // Ratings start at 1. Whole numbers that stay far from 0 are measurements, and not counts.
  if (is_whole && least == 1 && most <= 7) return ordinal;
  if (is_whole && (least == 0 || (least <= 3 && moment(y, 3) > 0.5))) return negative_binomial;
  if (least > 0 && moment(y, 3) > 1 && std::abs(moment(y.log(), 3)) < moment(y, 3) / 2) return lognormal;
  return moment(y, 4) > 6 ? student_t : normal;
}

CoefficientLayout::CoefficientLayout(const Design& design, Response family,
                                     const std::optional<Labels>& labels)
    : reported(design.fixed()) {
  const auto add = [&](const std::string& name) {
    reported.push_back({name});
    return std::ssize(reported) - 1;
  };
  if (family == Response::ordinal && labels) {
    cutpoints = std::ssize(reported);
    for (std::size_t k = 1; k < labels->levels.size(); ++k)
      add("cutpoint " + labels->levels[k - 1] + "|" + labels->levels[k]);
  } else if (design.has_intercept()) {
    intercept = add("intercept");
  }
  if (has_sigma(family) || has_shape(family)) spread = add(has_sigma(family) ? "sigma" : "shape");
  if (family == Response::student_t) degrees = add("nu");
  for (const auto& [name, columns, groups, is_correlated, has_intercept] : design.varying()) {
    deviations.push_back(std::ssize(reported));
    for (const Design::Column& column : columns) add(fmt::format("sd({} | {})", column.name, name));
    for (std::size_t i = 0; is_correlated && i < columns.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j)
        add(fmt::format("cor({}, {} | {})", columns[j].name, columns[i].name, name));
    }
  }
  for (const Design::Smooth& smooth : design.smooths()) add(fmt::format("sd({})", smooth.name));
  width = std::ssize(reported);
  for (const Design::Varying& own : design.varying())
    effects.push_back(std::exchange(width, width + own.groups * std::ssize(own.columns)));
  for (const Design::Smooth& own : design.smooths())
    weights.push_back(std::exchange(width, width + own.columns));
}

}  // namespace credence
