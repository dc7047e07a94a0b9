#include "credence/training/pipeline/regression/design.h"

#include <charconv>

#include <fmt/ranges.h>
#include <torch/csrc/jit/frontend/tracer.h>

#include "credence/training/inference/density.h"

namespace credence {
namespace {

constexpr std::size_t kMostDesignColumns = 2000, kMostVaryingColumns = 30;

/// A natural cubic spline is a line plus a sum of these, for x and knots that are scaled to the knots' range.
/// Returns [rows, knots + 2].
Tensor spline_parts(const Tensor& x, const Tensor& knots) {
  const Tensor low = knots[0], width = knots[-1] - low, own = ((x - low) / width).unsqueeze(1);
  return at::cat({(own - (knots - low) / width).abs().pow(3), own, at::ones_like(own)}, 1);
}

/// Returns the knots, and then a matrix [knots + 2, knots - 2] that maps `spline_parts` to curves.
/// Independent standard weights on those give the prior of a smoothing spline, with a variance of 1 over the
/// rows. The curves are orthogonal there, to each other and to every line.
Vector learn_spline(const Predictor& predictor, const Tensor& all) {
  constexpr std::int64_t kEnoughRows = 20'000;
  const Tensor distinct = std::get<0>(at::_unique(all));
  const std::int64_t count = std::min(predictor.knots, distinct.numel());
  if (count < 3)
    throw std::invalid_argument(fmt::format("{} needs at least 3 different values", predictor.name));
  const Tensor knots =
      distinct.take(at::linspace(0, distinct.numel() - 1, count, at::kDouble).round().to(at::kLong));
  const Tensor at_knots = spline_parts(knots, knots);
  // Weights that are orthogonal to the lines make the spline straight past its ends.
  const Tensor natural = std::get<0>(at::linalg_qr(at_knots.slice(1, count), "complete")).slice(1, 2);
  const auto [roughness, shapes] = at::linalg_eigh(natural.t().mm(at_knots.slice(1, 0, count)).mm(natural));
  const Tensor weights =
      natural.mm(shapes) * roughness.clamp_min(1e-13 * roughness[-1].item<double>()).rsqrt();
  const Tensor parts = spline_parts(
      at::cat({knots, all.take(at::tensor(some_rows(all_rows(all.numel()), kEnoughRows)))}), knots);
  const Tensor lines = parts.slice(1, count), curves = parts.slice(1, 0, count).mm(weights);
  const Tensor map = at::cat({weights, -at::linalg_solve(lines.t().mm(lines), lines.t().mm(curves))});
  const Tensor residual = parts.mm(map);
  const auto [variances, rotation] = at::linalg_eigh(residual.t().mm(residual) / residual.size(0));
  return vector_of(at::cat({knots, (map.mm(rotation) / variances.sum().sqrt()).flatten()}));
}

std::int64_t knots_in(const Vector& spline) {
  return std::lround(std::sqrt(static_cast<double>(spline.size()) + 4.25) - 0.5);
}

/// Orders levels as R does, but numbers by their size.
bool comes_first(const std::string& a, const std::string& b) {
  const auto key = [](const std::string& level) {
    double number = HUGE_VAL;
    const bool is_number =
        std::from_chars(level.data(), level.data() + level.size(), number).ptr == level.data() + level.size();
    return std::pair(is_number && std::isfinite(number) ? number : HUGE_VAL, fold(level));
  };
  return key(a) < key(b);
}

}  // namespace

Design::Design(Formula formula, std::vector<Feature> features)
    : formula_(std::move(formula)), features_(std::move(features)) {}

Design::Design(Formula formula, std::vector<Feature> features, DesignStatistics learned)
    : Design(std::move(formula), std::move(features)) {
  learned_ = std::move(learned);
  const auto require_sound = [](bool holds) {
    if (!holds) throw std::invalid_argument("the description of the formula is damaged");
  };
  require_sound(learned_.of_predictors.size() == formula_.predictors.size() &&
                learned_.groups.size() == formula_.varying.size());
  for (std::size_t i = 0; i < formula_.predictors.size(); ++i) {
    const Predictor& own = formula_.predictors[i];
    const Vector& numbers = learned_.of_predictors[i];
    if (own.kind != Predictor::Kind::smooth) require_sound(numbers.size() == 2 || numbers.empty());
    if (own.kind != Predictor::Kind::smooth || !std::ranges::contains(formula_.fixed, Formula::Term{i}))
      continue;
    const std::int64_t knots = knots_in(numbers);
    require_sound(knots >= 3 && std::ssize(numbers) == knots + (knots + 2) * (knots - 2));
    smooths_.push_back({own.name, knots - 2});
    smooth_predictors_.push_back(i);
    splines_.push_back(tensor_of(numbers));
  }
  fixed_coding_ = coding_of(formula_.fixed);
  std::erase_if(fixed_coding_, [](const std::vector<Part>& term) { return term.empty(); });
  fixed_ = columns_of(fixed_coding_);
  for (std::size_t i = 0; const Formula::Varying& own : formula_.varying) {
    std::vector<std::string> names;
    for (const std::size_t j : own.group) names.push_back(formula_.predictors[j].name);
    const Vector& keys = learned_.groups[i++];
    require_sound(!keys.empty());
    group_keys_.push_back(tensor_of(keys));
    varying_.push_back({fmt::format("{}", fmt::join(names, ":")),
                        columns_of(varying_codings_.emplace_back(coding_of(own.terms))), std::ssize(keys),
                        own.is_correlated, own.terms[0].empty()});
    if (varying_.back().columns.size() > kMostVaryingColumns)
      throw std::invalid_argument(
          fmt::format("over {} coefficients vary by '{}'", kMostVaryingColumns, varying_.back().name));
  }
}

DesignStatistics Design::learn(const Formula& formula, const std::vector<Feature>& features,
                               const Tensor& raw) {
  const Design bare(formula, features);
  DesignStatistics learned{std::vector<Vector>(formula.predictors.size()), {}};
  for (std::size_t i = 0; i < formula.predictors.size(); ++i) {
    const Predictor& own = formula.predictors[i];
    const auto is_read = [&](const std::string& name) {
      return std::ranges::contains(formula.features(), name);
    };
    if (own.kind <= Predictor::Kind::category || !std::ranges::all_of(own.value.columns(), is_read)) continue;
    const Tensor x = bare.checked(own.name, own.value, raw);
    const double scale = own.kind == Predictor::Kind::scaled ? x.std().item<double>() : 1;
    learned.of_predictors[i] = own.kind == Predictor::Kind::smooth
                                   ? learn_spline(own, x)
                                   : Vector{x.mean().item<double>(), scale > 0 ? scale : 1};
  }
  for (const Formula::Varying& own : formula.varying)
    learned.groups.push_back(vector_of(std::get<0>(at::_unique(bare.keys_of(own.group, raw)))));
  return learned;
}

std::int64_t Design::position_of(const std::string& column) const {
  std::vector<std::string> names(features_.size());
  std::ranges::transform(features_, names.begin(), &Feature::name);
  const std::optional<std::size_t> found = find_name(names, column);
  if (!found) throw std::invalid_argument(fmt::format("there is no column named '{}'", column));
  return static_cast<std::int64_t>(*found);
}

const Feature* Design::category_of(std::size_t predictor) const {
  const Predictor& own = formula_.predictors[predictor];
  if (own.value.kind != Expression::Kind::column || own.kind > Predictor::Kind::category) return nullptr;
  const Feature& feature = features_[position_of(own.value.column)];
  return feature.is_category() ? &feature : nullptr;
}

std::vector<std::int64_t> Design::levels_of(const Part& part) const {
  const Predictor& own = formula_.predictors[part.predictor];
  const std::vector<std::string>& levels = category_of(part.predictor)->levels;
  if (levels.size() > kMostDesignColumns)
    throw std::invalid_argument(
        fmt::format("'{0}' has over 2,000 levels; let them vary, as in (1 | {0})", own.name));
  std::vector<std::int64_t> codes = all_rows(std::ssize(levels));
  std::ranges::sort(codes, comes_first, [&](std::int64_t code) { return levels[code]; });
  if (part.is_full || own.sums_to_zero || codes.empty()) return codes;
  const std::int64_t left_out = own.reference ? LevelIndex(levels).find(*own.reference) : codes[0];
  if (left_out < 0)
    throw std::invalid_argument(fmt::format("'{}' has no level '{}'", own.name, own.reference.value_or("")));
  std::erase(codes, left_out);
  codes.push_back(left_out);
  return codes;
}

/// A category needs a column for every level only if the rest of its term is not in the model already.
Design::Coding Design::coding_of(const std::vector<Formula::Term>& terms) const {
  Coding coding;
  bool spans_intercept = std::ranges::contains(terms, Formula::Term{});
  for (const Formula::Term& term : terms) {
    std::vector<Part>& parts = coding.emplace_back();
    for (const std::size_t own : term) {
      Formula::Term rest = term;
      std::erase(rest, own);
      const bool has_rest = rest.empty() ? spans_intercept : std::ranges::contains(terms, rest);
      parts.push_back({own, !has_rest});
      if (category_of(own) == nullptr) continue;
      parts.back().codes = at::tensor(levels_of(parts.back()));
      spans_intercept = spans_intercept || rest.empty();
    }
  }
  return coding;
}

std::vector<Design::Column> Design::columns_of(const Coding& coding) const {
  std::vector<Column> all;
  for (const std::vector<Part>& term : coding) {
    std::vector<Column> columns{{term.empty() ? "intercept" : ""}};
    for (const Part& part : term) {
      const Predictor& own = formula_.predictors[part.predictor];
      std::vector<Column> choices{{own.name}};
      if (const Feature* feature = category_of(part.predictor)) {
        std::vector<std::int64_t> codes = levels_of(part);
        if (codes.size() < 2)
          throw std::invalid_argument(
              fmt::format("'{}' has just one level, so it can have no effect", own.name));
        std::optional<std::string> reference;
        if (!part.is_full && term.size() == 1)
          reference = own.sums_to_zero ? "the mean" : feature->levels[codes.back()];
        if (!part.is_full) codes.pop_back();
        choices.clear();
        for (const std::int64_t code : codes)
          choices.push_back({own.name + "=" + feature->levels[code], reference});
      }
      if (all.size() + columns.size() * choices.size() > kMostDesignColumns)
        throw std::invalid_argument(
            "the formula has over 2,000 coefficients; let those of a category vary, as in (1 | group)");
      for (const Column& before : std::exchange(columns, {})) {
        for (const auto& [name, reference] : choices)
          columns.push_back({before.name + (before.name.empty() ? "" : ":") + name, reference});
      }
    }
    all.insert(all.end(), columns.begin(), columns.end());
  }
  return all;
}

Tensor Design::value_of(const Expression& expression, const Tensor& raw) const {
  using enum Expression::Kind;
  if (expression.kind == number) return at::scalar_tensor(expression.number, at::kDouble);
  if (expression.kind == column) {
    const std::int64_t position = position_of(expression.column);
    if (features_[position].is_category())
      throw std::invalid_argument(fmt::format(
          "'{}' is a category or a group here, so the formula cannot calculate with it", expression.column));
    return raw.select(1, position);
  }
  const Tensor a = value_of(expression.operands[0], raw);
  const Tensor b = expression.operands.size() > 1 ? value_of(expression.operands[1], raw) : a;
  switch (expression.kind) {
    case add:
      return a + b;
    case subtract:
      return a - b;
    case multiply:
      return a * b;
    case divide:
      return a / b;
    case power:
      return a.pow(b);
    case log:
      return a.log();
    case log1p:
      return a.log1p();
    case log2:
      return a.log2();
    case log10:
      return a.log10();
    case exp:
      return a.exp();
    case sqrt:
      return a.sqrt();
    case abs:
      return a.abs();
    case sin:
      return a.sin();
    default:
      return a.cos();
  }
}

Tensor Design::checked(const std::string& name, const Expression& expression, const Tensor& raw) const {
  Tensor value = value_of(expression, raw);
  if (torch::jit::tracer::isTracing() || expression.kind == Expression::Kind::column) return value;
  const Tensor wrong = value.isfinite().logical_not().logical_and(raw.isnan().any(1).logical_not()).nonzero();
  if (wrong.numel() == 0) return value;
  std::vector<std::string> cells;
  for (const std::string& column : expression.columns())
    cells.push_back(fmt::format("{} is {}", column,
                                raw[wrong[0][0].item<std::int64_t>()][position_of(column)].item<double>()));
  throw std::invalid_argument(
      fmt::format("{} is not a finite number in a row where {}", name, fmt::join(cells, " and ")));
}

Tensor Design::matrix_of(const Part& part, const Tensor& raw) const {
  const Predictor& own = formula_.predictors[part.predictor];
  if (category_of(part.predictor) == nullptr) {
    Tensor x = checked(own.name, own.value, raw).unsqueeze(1);
    const Vector& scale = learned_.of_predictors[part.predictor];
    return scale.size() == 2 ? (x - scale[0]) / scale[1] : x;
  }
  Tensor all = (raw.narrow(1, position_of(own.value.column), 1) == part.codes.type_as(raw)).to(at::kDouble);
  if (part.is_full) return all;
  return own.sums_to_zero ? all.slice(1, 0, -1) - all.slice(1, -1) : all.slice(1, 0, -1);
}

Tensor Design::matrix_of(const Coding& coding, const Tensor& raw) const {
  std::vector<Tensor> blocks;
  for (const std::vector<Part>& term : coding) {
    Tensor block = term.empty() ? at::ones_like(raw.select(1, 0)).unsqueeze(1) : matrix_of(term[0], raw);
    for (std::size_t i = 1; i < term.size(); ++i)
      block = (block.unsqueeze(2) * matrix_of(term[i], raw).unsqueeze(1)).flatten(1);
    blocks.push_back(block);
  }
  return blocks.empty() ? raw.slice(1, 0, 0) : blocks.size() == 1 ? blocks[0] : at::cat(blocks, 1);
}

Tensor Design::keys_of(const Formula::Term& group, const Tensor& raw) const {
  Tensor keys;
  double combinations = 1;
  for (const std::size_t i : group) {
    const std::int64_t position = position_of(formula_.predictors[i].value.column);
    const Tensor code = raw.select(1, position);
    const auto levels = static_cast<double>(features_[position].levels.size());
    keys = at::where(code >= 0, keys.defined() ? keys * levels + code : code, -1.0);
    combinations *= levels;
  }
  if (combinations > 0x1p53) throw std::invalid_argument("the groups have too many combinations of levels");
  return keys;
}

DesignMatrices Design::operator()(const Tensor& raw) const {
  DesignMatrices made{matrix_of(fixed_coding_, raw)};
  for (std::size_t i = 0; i < varying_.size(); ++i) {
    const Formula::Varying& own = formula_.varying[i];
    const Tensor keys = keys_of(own.group, raw).contiguous(), known = group_keys_[i].type_as(raw);
    Tensor place = at::searchsorted(known, keys).clamp_max_(varying_[i].groups - 1);
    place.masked_fill_(known.take(place) != keys, -1);
    made.varying.push_back(
        {own.terms == std::vector<Formula::Term>(1) ? Tensor{} : matrix_of(varying_codings_[i], raw), place});
  }
  for (const std::size_t i : smooth_predictors_) {
    const Predictor& own = formula_.predictors[i];
    const Tensor numbers = splines_[made.smooths.size()].type_as(raw);
    const std::int64_t knots = knots_in(learned_.of_predictors[i]);
    made.smooths.push_back(spline_parts(checked(own.name, own.value, raw), numbers.slice(0, 0, knots))
                               .mm(numbers.slice(0, knots).view({knots + 2, knots - 2})));
  }
  for (const Expression& offset : formula_.offsets) {
    const Tensor own = checked("an offset", offset, raw);
    made.offset = made.offset.defined() ? made.offset + own : own;
  }
  return made;
}

}  // namespace credence
