#include "credence/datasets/encoding/target_encoder.h"

#include <fmt/format.h>

namespace credence {
namespace {

/// A far cluster of targets is the answer and no outlier, so only the wildest values are left out of the
/// scale.
constexpr double kTargetReach = 1000;
constexpr double kFar = 1e12;

double step_of(const Target& target) { return target.ties.grid ? target.ties.grid->step : 0; }

/// Where the values begin that are observed as the cap: with a grid, those that round to it or past it.
/// `side` is 1 for an upper cap and -1 for a lower one.
double edge_of(const Target& target, const std::optional<double>& cap, double side) {
  if (!cap) return side * INFINITY;
  if (!target.ties.grid) return *cap;
  const auto [origin, step] = *target.ties.grid;
  return origin + side * step * (std::ceil(side * (*cap - origin) / step - 1e-3) - 0.5);
}

}  // namespace

Target Target::fit(const Column& column, RowNumbers rows) {
  if (column.kind != ColumnKind::number) {
    throw std::invalid_argument(
        fmt::format("the target '{}' holds categories, such as '{}', but this model predicts numbers",
                    column.name, column.levels.at(0)));
  }
  const std::vector<double> values = present_values(column, rows);
  Target target{column.name, standardization_of(values, kTargetReach), ties_of(values)};
  if (!(target.standardization.scale > 0)) {
    throw std::invalid_argument(fmt::format(
        "the target '{}' has the same value in every training row: there is nothing to learn", column.name));
  }
  return target;
}

void to_json(Json& json, const Target& target) {
  json = {{"name", target.name},
          {"kind", "number"},
          {"center", target.standardization.center},
          {"scale", target.standardization.scale}};
  const auto& [grid, lower_cap, upper_cap] = target.ties;
  if (grid) json["grid"] = {{"origin", grid->origin}, {"step", grid->step}};
  if (lower_cap) json["lower_cap"] = *lower_cap;
  if (upper_cap) json["upper_cap"] = *upper_cap;
}

void from_json(const Json& json, Target& target) {
  target = {json.at("name"), {json.at("center"), json.at("scale")}};
  if (json.contains("grid")) target.ties.grid = Grid{json["grid"].at("origin"), json["grid"].at("step")};
  if (json.contains("lower_cap")) target.ties.lower_cap = json["lower_cap"].get<double>();
  if (json.contains("upper_cap")) target.ties.upper_cap = json["upper_cap"].get<double>();
}

TargetEncoder::TargetEncoder(std::vector<Target> targets) : targets_(std::move(targets)) {
  const auto each = [&](const char* name, const auto& value_of) {
    std::vector<double> values(targets_.size());
    std::ranges::transform(targets_, values.begin(), value_of);
    return register_buffer(name, at::tensor(values, at::kDouble));
  };
  for (const Target& target : targets_) {
    has_grid_ = has_grid_ || target.ties.grid;
    has_caps_ = has_caps_ || target.ties.lower_cap || target.ties.upper_cap;
  }
  center_ = each("center", [](const Target& t) { return t.standardization.center; });
  scale_ = each("scale", [](const Target& t) { return t.standardization.scale; });
  origin_ = each("origin", [](const Target& t) { return t.ties.grid.value_or(Grid{}).origin; });
  step_ = each("step", step_of);
  coarse_step_ = each("coarse_step", [](const Target& t) {
    return step_of(t) >= 0.01 * t.standardization.scale ? step_of(t) : 0;
  });
  decimal_ = each("decimal", [](const Target& t) {
    return std::pow(10, std::max(0.0, 4 - std::floor(std::log10(t.ties.grid.value_or(Grid{}).step))));
  });
  lower_cap_ = each("lower_cap", [](const Target& t) { return t.ties.lower_cap.value_or(-INFINITY); });
  upper_cap_ = each("upper_cap", [](const Target& t) { return t.ties.upper_cap.value_or(INFINITY); });
  lower_edge_ = each("lower_edge", [](const Target& t) { return edge_of(t, t.ties.lower_cap, -1); });
  upper_edge_ = each("upper_edge", [](const Target& t) { return edge_of(t, t.ties.upper_cap, 1); });
}

std::vector<ColumnRequest> TargetEncoder::columns() const {
  std::vector<ColumnRequest> requests;
  requests.reserve(targets_.size());
  for (const Target& target : targets_) requests.push_back({target.name});
  return requests;
}

at::Tensor TargetEncoder::read(const Table& table, RowNumbers rows) const {
  return number_matrix(require_columns(table, columns()), rows);
}

TargetEncoder::Interval TargetEncoder::interval(const at::Tensor& y) const {
  const at::Tensor above = y >= upper_cap_;
  const at::Tensor below = y <= lower_cap_;
  return {standardize(at::where(above, upper_edge_, at::where(below, -HUGE_VAL, y - 0.5 * step_))),
          standardize(at::where(below, lower_edge_, at::where(above, HUGE_VAL, y + 0.5 * step_)))};
}

at::Tensor TargetEncoder::log_jacobian(const Interval& interval) const {
  // Past a cap the score is a probability, which has no units.
  return at::where((interval.upper - interval.lower).isinf(), 0.0, -scale_.log()).sum(-1);
}

TargetEncoder::Interval TargetEncoder::caps() const {
  return {standardize(lower_cap_).clamp_min(-kFar), standardize(upper_cap_).clamp_max(kFar)};
}

at::Tensor TargetEncoder::observe(const at::Tensor& z) const {
  return round_and_clamp(unstandardize(z), step_);
}

at::Tensor TargetEncoder::summarize(const at::Tensor& z) const {
  return round_and_clamp(unstandardize(z), coarse_step_);
}

at::Tensor TargetEncoder::round_and_clamp(const at::Tensor& y, const at::Tensor& step) const {
  at::Tensor seen = y;
  if (has_grid_) {
    // Rounded again in decimal, so that three steps of 0.1 are 0.3.
    const at::Tensor nearest = origin_ + ((y - origin_) / step).round() * step;
    seen = at::where(step > 0, (nearest * decimal_).round() / decimal_, y);
  }
  return has_caps_ ? seen.clamp(lower_cap_, upper_cap_) : seen;
}

at::Tensor TargetEncoder::observed_std(const at::Tensor& variance) const {
  // Spreading a value over its cell added the variance of a uniform draw.
  return scale_ * (variance.to(at::kDouble) - (step_ / scale_).square() / 12).clamp_min(0).sqrt();
}

}  // namespace credence
