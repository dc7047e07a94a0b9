#include "credence/training/pipeline/tasks/coefficients.h"

namespace credence {

Coefficients::Coefficients(std::vector<FeatureEncoder::Input> inputs, const LogisticImpl& model,
                           std::vector<std::string> classes)
    : inputs_(std::move(inputs)), model_(model), classes_(std::move(classes)) {
  Vector scale, to_intercept;
  for (const auto& input : inputs_) {
    scale.push_back(input.scale);
    to_intercept.push_back(-input.center / input.scale);
  }
  to_intercept.resize(model.mean().size(1));
  to_intercept.back() = 1;
  scale_ = tensor_of(scale);
  to_intercept_ = tensor_of(to_intercept);
  inputs_.push_back({"intercept"});
}

Tensor Coefficients::of(const Tensor& weights) const {
  const Tensor by_unit = weights.detach().to(at::kCPU, at::kDouble).unflatten(-1, model_.mean().sizes());
  return at::cat(
             {by_unit.narrow(-1, 0, scale_.size(0)) / scale_, by_unit.matmul(to_intercept_).unsqueeze(-1)},
             -1)
      .flatten(-2);
}

Tensor Coefficients::weights_of(const Tensor& coefficients) const {
  const Tensor by_unit = coefficients.unflatten(1, {model_.mean().size(0), -1});
  const Tensor slopes =
      at::constant_pad_nd(by_unit.slice(2, 0, -1) * scale_, {0, to_intercept_.size(0) - scale_.size(0)});
  slopes.select(2, -1).copy_(by_unit.select(2, -1) - slopes.matmul(to_intercept_));
  return slopes.flatten(1);
}

std::vector<std::string> Coefficients::names() const {
  std::vector<std::string> all;
  for (std::int64_t unit = 0; unit < model_.mean().size(0); ++unit) {
    for (const auto& input : inputs_) all.push_back(input.name);
  }
  return all;
}

Json Coefficients::rows(const std::vector<std::pair<const char*, Tensor>>& columns) const {
  Json all = Json::array();
  for (const std::string& name : names()) all.push_back({{"name", name}});
  for (const auto& [key, column] : columns) {
    for (std::size_t i = 0; const double value : vector_of(column)) all[i++][key] = value;
  }
  for (std::size_t i = 0; classes_.size() > 2 && i < all.size(); ++i)
    all[i]["class"] = classes_[i / inputs_.size()];
  return all;
}

Json Coefficients::describe() const {
  const Tensor mean = of(model_.mean().flatten());
  const Tensor root = model_.root().detach().to(at::kCPU, at::kDouble);
  Tensor std = root.dim() == 1 ? of(root) : of(root.t()).norm(2, {0});
  if (root.dim() == 1) {  // Independent weights add their variances in the intercept.
    std.view({model_.mean().size(0), -1})
        .select(1, -1)
        .copy_((root.view(model_.mean().sizes()) * to_intercept_).norm(2, {1}));
  }
  return rows({{"mean", mean},
               {"std", std},
               {"lower_95", mean - 1.959964 * std},
               {"upper_95", mean + 1.959964 * std}});
}

Json Coefficients::describe(const Posterior& posterior) const {
  const Tensor draws = posterior["coefficients"];
  const Tensor sorted = std::get<0>(draws.sort(0));
  const auto each = [&](double Marginal::* field) {
    Vector values;
    for (const Marginal& marginal : posterior.diagnostics.marginals) values.push_back(marginal.*field);
    return tensor_of(values).nan_to_num(0);
  };
  return rows({{"mean", each(&Marginal::mean)},
               {"std", each(&Marginal::std)},
               {"lower_95", sorted[draws.size(0) / 40]},
               {"upper_95", sorted[-1 - draws.size(0) / 40]},
               {"r_hat", each(&Marginal::r_hat)},
               {"ess_bulk", each(&Marginal::ess_bulk)},
               {"ess_tail", each(&Marginal::ess_tail)}});
}

}  // namespace credence
