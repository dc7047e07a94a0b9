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

/// A target without a warp has one that is linear everywhere.
Warp warp_or_line(const Target& target) {
  return target.warp.value_or(Warp{target.standardization.center, target.standardization.scale, 0, 0});
}

/// Where it is least, if there is a warp.
double spread_of(const Target& target) {
  return target.standardization.scale * (target.warp ? target.warp->unit : 1);
}

double coarse_step_of(const Target& target) {
  return target.is_count() || step_of(target) >= 0.01 * spread_of(target) ? step_of(target) : 0;
}

double decimal_of(const Target& target) {
  return std::pow(10, std::max(0.0, 4 - std::floor(std::log10(target.ties.grid.value_or(Grid{}).step))));
}

std::optional<double> least_of(const Target& target) {
  return target.ties.lower_cap || !target.never_negative ? target.ties.lower_cap : 0;
}

}  // namespace

bool Target::has_cell_at_zero() const {
  return ties.grid && std::abs(std::remainder(ties.grid->origin / ties.grid->step, 1)) < 0.02;
}

double Target::summarize(double z) const {
  const Warp line = warp_or_line(*this);
  if (warp) {
    const double w = standardization.center + standardization.scale * z;
    const double inside = std::clamp(w, std::asinh(line.low), std::asinh(line.high));
    z = std::sinh(inside) + (w - inside) * std::cosh(inside);
  }
  double y = line.origin + line.unit * z;
  if (const double step = coarse_step_of(*this); step > 0 && ties.grid)
    y = std::nearbyint((ties.grid->origin + std::nearbyint((y - ties.grid->origin) / step) * step) *
                       decimal_of(*this)) /
        decimal_of(*this);
  return std::clamp(y, least_of(*this).value_or(-HUGE_VAL), ties.upper_cap.value_or(HUGE_VAL)) + 0.0;
}

Target Target::fit(const Column& column, RowNumbers rows) {
  if (column.kind != ColumnKind::number) {
    throw std::invalid_argument(
        fmt::format("the target '{}' holds categories, such as '{}', but this model predicts numbers",
                    column.name, column.levels.at(0)));
  }
  std::vector<double> values = present_values(column, rows);
  Target target{.name = column.name, .ties = ties_of(values)};
  target.never_negative = std::ranges::all_of(values, [](double value) { return value >= 0; });
  target.warp = warp_of(values, target.ties);
  if (target.warp) std::ranges::transform(values, values.begin(), *target.warp);
  target.standardization = standardization_of(values, kTargetReach);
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
  if (const auto& warp = target.warp)
    json["warp"] = {{"origin", warp->origin}, {"unit", warp->unit}, {"low", warp->low}, {"high", warp->high}};
  if (target.never_negative) json["never_negative"] = true;
}

void from_json(const Json& json, Target& target) {
  target = {json.at("name"), {json.at("center"), json.at("scale")}};
  if (json.contains("grid")) target.ties.grid = Grid{json["grid"].at("origin"), json["grid"].at("step")};
  if (json.contains("lower_cap")) target.ties.lower_cap = json["lower_cap"].get<double>();
  if (json.contains("upper_cap")) target.ties.upper_cap = json["upper_cap"].get<double>();
  if (const Json warp = json.value("warp", Json{}); !warp.is_null())
    target.warp = Warp{warp.at("origin"), warp.at("unit"), warp.at("low"), warp.at("high")};
  target.never_negative = json.value("never_negative", false);
}

TargetEncoder::TargetEncoder(std::vector<Target> targets) : targets_(std::move(targets)) {
  const auto each = [&](const char* name, const auto& value_of) {
    std::vector<double> values(targets_.size());
    std::ranges::transform(targets_, values.begin(), value_of);
    return register_buffer(name, at::tensor(values, at::kDouble));
  };
  for (const Target& target : targets_) {
    const bool bounded = least_of(target) || target.ties.upper_cap;
    has_grid_ = has_grid_ || target.ties.grid;
    has_ties_ = has_ties_ || target.ties.grid || target.ties.lower_cap || target.ties.upper_cap;
    has_bounds_ = has_bounds_ || bounded;
    has_warp_ = has_warp_ || target.warp;
    has_few_cells_ = has_few_cells_ || step_of(target) >= 0.03 * spread_of(target);
    bends_ = bends_ || target.warp || (bounded && coarse_step_of(target) > 0);
  }
  origin_ = each("origin", [](const Target& t) { return warp_or_line(t).origin; });
  unit_ = each("unit", [](const Target& t) { return warp_or_line(t).unit; });
  low_ = each("low", [](const Target& t) { return warp_or_line(t).low; });
  high_ = each("high", [](const Target& t) { return warp_or_line(t).high; });
  center_ = each("center", [](const Target& t) { return t.warp ? t.standardization.center : 0; });
  scale_ = each("scale", [](const Target& t) { return t.warp ? t.standardization.scale : 1; });
  grid_origin_ = each("grid_origin", [](const Target& t) { return t.ties.grid.value_or(Grid{}).origin; });
  step_ = each("step", step_of);
  coarse_step_ = each("coarse_step", coarse_step_of);
  decimal_ = each("decimal", decimal_of);
  lower_cap_ = each("lower_cap", [](const Target& t) { return t.ties.lower_cap.value_or(-INFINITY); });
  upper_cap_ = each("upper_cap", [](const Target& t) { return t.ties.upper_cap.value_or(INFINITY); });
  least_ = each("least", [](const Target& t) { return least_of(t).value_or(-INFINITY); });
  lower_edge_ = each("lower_edge", [](const Target& t) { return edge_of(t, least_of(t), -1); });
  upper_edge_ = each("upper_edge", [](const Target& t) { return edge_of(t, t.ties.upper_cap, 1); });
  // The cell at zero takes in all below it. Among several targets that would cost a numerical integral.
  open_cell_ = each("open_cell", [&](const Target& t) {
    return targets_.size() == 1 && t.never_negative && t.has_cell_at_zero() ? 0.0 : NAN;
  });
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

at::Tensor TargetEncoder::standardize(const at::Tensor& y) const {
  at::Tensor u = (y - origin_) / unit_;
  if (!has_warp_) return u;
  const at::Tensor inside = u.clamp(low_, high_);
  return (inside.asinh() + (u - inside) / (1 + inside.square()).sqrt() - center_) / scale_;
}

at::Tensor TargetEncoder::unwarp(const at::Tensor& z) const {
  if (!has_warp_) return z;
  const at::Tensor w = at::addcmul(center_.type_as(z), scale_.type_as(z), z);
  const at::Tensor inside = w.clamp(low_.asinh().type_as(z), high_.asinh().type_as(z));
  // sinh(inside) + (w - inside) cosh(inside), by the one function here that LibTorch has a fast kernel for.
  const at::Tensor rising = inside.exp();
  const at::Tensor falling = rising.reciprocal();
  return 0.5 * at::addcmul(rising - falling, w - inside, rising + falling);
}

TargetEncoder::Interval TargetEncoder::interval(const at::Tensor& y) const {
  if (!has_ties_) {
    const at::Tensor z = standardize(y);
    return {z, z};
  }
  const at::Tensor above = y >= upper_cap_;
  const at::Tensor below = (y <= lower_cap_).logical_or(y == open_cell_);
  return {standardize(at::where(above, upper_edge_, at::where(below, -HUGE_VAL, y - 0.5 * step_))),
          standardize(at::where(below, lower_edge_, at::where(above, HUGE_VAL, y + 0.5 * step_)))};
}

at::Tensor TargetEncoder::log_jacobian(const at::Tensor& y, const Interval& interval) const {
  if (!has_ties_ && !has_warp_) return -(unit_ * scale_).log().sum();
  const at::Tensor width = interval.upper - interval.lower;
  const at::Tensor inside = ((y - origin_) / unit_).clamp(low_, high_);
  const at::Tensor slope =
      at::where(width > 1e-6, width / step_, (1 + inside.square()).rsqrt() / (unit_ * scale_));
  // The score of an open interval is a probability. A cap leaves it so, and a cell shares it over its step.
  const at::Tensor capped = (y <= lower_cap_).logical_or(y >= upper_cap_);
  return at::where(capped, 0.0, at::where(width.isinf(), step_.reciprocal(), slope).log()).sum(-1);
}

TargetEncoder::Interval TargetEncoder::bounds() const {
  return {((least_ - origin_) / unit_).clamp_min(-kFar), ((upper_cap_ - origin_) / unit_).clamp_max(kFar)};
}

TargetEncoder::Interval TargetEncoder::edges() const {
  return {standardize(lower_edge_).clamp_min(-kFar), standardize(upper_edge_).clamp_max(kFar)};
}

std::array<at::Tensor, 4> TargetEncoder::center_scale_low_high() const {
  return {center_, scale_, low_.asinh(), high_.asinh()};
}

at::Tensor TargetEncoder::round_and_clamp(const at::Tensor& z, const at::Tensor& step) const {
  at::Tensor y = in_users_units(unwarp(z.to(at::kDouble)));
  if (has_grid_) {
    // Rounded again in decimal, so that three steps of 0.1 are 0.3.
    const at::Tensor nearest = grid_origin_ + ((y - grid_origin_) / step).round() * step;
    y = at::where(step > 0, (nearest * decimal_).round() / decimal_, y);
  }
  return has_bounds_ ? y.clamp(least_, upper_cap_) + 0.0 : y;  // The sum turns -0 into 0.
}

at::Tensor TargetEncoder::observed_std(const at::Tensor& variance, const at::Tensor& in_cells) const {
  return unit_ * (variance.to(at::kDouble) - in_cells * (step_ / unit_).square() / 12).clamp_min(0).sqrt();
}

void TargetEncoder::sum_narrow_moments(at::Tensor& mean, at::Tensor& std,
                                       const std::function<at::Tensor(const at::Tensor&)>& cdf) const {
  constexpr std::int64_t kReach = 12;
  if (!has_few_cells_) return;
  const at::Tensor nearest =
      grid_origin_ + ((mean - grid_origin_) / step_).nan_to_num(0, 0, 0).round() * step_;
  const at::Tensor cells = nearest + step_ * (mean.new_ones({2 * kReach + 1, 1, 1}).cumsum(0) - (kReach + 1));
  const at::Tensor below = cdf(standardize(cells.slice(0, 1) - 0.5 * step_)).to(at::kDouble);
  const at::Tensor none = at::zeros_like(mean).unsqueeze(0);
  const at::Tensor mass = at::cat({below, none + 1}) - at::cat({none, below});
  const at::Tensor away = cells.clamp(least_, upper_cap_) - mean;
  const at::Tensor shift = (mass * away).sum(0);
  const at::Tensor narrow = std < 1.5 * step_;
  std = at::where(narrow, (mass * (away - shift).square()).sum(0).clamp_min(0).sqrt(), std);
  mean = at::where(narrow, (mean + shift).clamp(least_, upper_cap_), mean);
}

}  // namespace credence
