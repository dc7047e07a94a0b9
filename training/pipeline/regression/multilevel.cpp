#include "credence/training/pipeline/regression/multilevel.h"

#include <ranges>
#include <set>

#include "credence/models/distributions/all.h"

namespace credence {
namespace {

/// The standard deviation of a standardized coefficient's prior.
constexpr double kCoefficientScale = 2.5;

Tensor zeros_of(at::IntArrayRef shape) { return at::zeros(shape, at::kDouble); }
Tensor or_one_where_zero(const Tensor& x) { return at::where(x > 0, x, 1.0); }
Tensor sum_by_group(const Tensor& values, const Tensor& group, std::int64_t groups) {
  return zeros_of({groups}).index_add_(0, group, values.expand_as(group));
}

/// Returns the map from the coefficients of standardized, uncorrelated columns to those of these. A weak
/// prior on each column alone would be a strong one wherever two nearly cancel, as a category and its product
/// with a year do.
Tensor whitening_of(const Tensor& columns) {
  const Tensor products = columns.t().mm(columns) / columns.size(0),
               scale = or_one_where_zero(products.diagonal().sqrt());
  const auto [variances, directions] = at::linalg_eigh(products / scale / scale.unsqueeze(1));
  // Where columns cancel exactly, only the prior speaks, and it stays as it is.
  return (directions * at::where(variances > 1e-12, variances, 1.0).rsqrt()).mm(directions.t()) /
         scale.unsqueeze(1);
}

/// Standardizes a varying term's columns, and returns the map from their effects to those of the columns as
/// they were. Correlated slopes may be centred, since the intercept and the correlations take up the
/// difference.
Tensor standardize_varying(Tensor& columns, const Design::Varying& term) {
  if (!columns.defined()) return at::ones({1, 1}, at::kDouble);
  const Tensor center =
      term.is_correlated && term.has_intercept ? columns.mean(0) : zeros_of({columns.size(1)});
  center[0] = 0;
  const Tensor scale = or_one_where_zero((columns - center).square().mean(0).sqrt());
  columns = (columns - center) / scale;
  Tensor back = scale.reciprocal().diag();
  back[0].sub_(center / scale);
  return back;
}

/// Returns effects [groups, q] whose prior covariance has the Cholesky `factor`, as a function of free
/// numbers whose posterior is about standard normal.
///
/// `information` [groups, q, q] is the precision that each group's rows give its effects, and `pull` [groups,
/// q] is that times the effects that those rows alone would ask for. With no information this is the
/// non-centred form, and with much it is the centred one. Either of those alone has a funnel, and diverges,
/// where the other is right. Rough inputs cost only speed, since the Jacobian is exact.
Tensor whitened_effects(BayesianNet& bn, const std::string& name, const Tensor& factor,
                        const Tensor& information, const Tensor& pull) {
  const Tensor free = bn.stochastic(name + " free", Flat{pull});
  if (pull.size(1) == 1) {
    const Tensor spread = (information.squeeze(2) + factor.pow(-2)).rsqrt();
    Tensor effects = spread * (free + spread * pull);
    bn.factor(name, Normal{zeros_of({}), stddev(factor.squeeze())}.log_prob(effects) + spread.log());
    return effects;
  }
  const Tensor inverse =
      at::linalg_solve_triangular(factor, at::eye(pull.size(1), at::kDouble), /*upper=*/false);
  const Tensor root = at::linalg_cholesky(information + inverse.t().mm(inverse));
  const Tensor shifted =
      free.unsqueeze(2) + at::linalg_solve_triangular(root, pull.unsqueeze(2), /*upper=*/false);
  Tensor effects = at::linalg_solve_triangular(root.mT(), shifted, /*upper=*/true).squeeze(2);
  bn.factor(name,
            -0.5 * effects.mm(inverse.t()).square() - factor.diagonal().log() - root.diagonal(0, 1, 2).log());
  return effects;
}

/// The model works on a standardized target and standardized columns, and reports in the data's units.
class Multilevel {
 public:
  Multilevel(const Design& design, Response family, const CoefficientLayout& layout, RegressionData data)
      : family_(family), has_intercept_(layout.intercept >= 0), is_ordinal_(layout.cutpoints >= 0) {
    if (is_ordinal_)
      cutpoints_ = (layout.deviations.empty() ? std::ssize(layout.reported) - std::ssize(design.smooths())
                                              : layout.deviations[0]) -
                   layout.cutpoints;
    standardize(data);
    summarize_groups(design, data);
    if (!data.censored.defined()) {
      parts_ = {std::move(data)};
      return;
    }
    // The tails are costly, and are taken only for the rows that need them.
    for (const bool is_censored : {false, true}) {
      const Tensor rows = (data.censored == is_censored).nonzero().squeeze(1);
      if (rows.numel() > 0) parts_.push_back(rows_of(data, rows, is_censored));
    }
  }

  /// Takes the estimate of the "fixed" node that the groups' pulls are measured from. Until then the model
  /// has only its fixed terms.
  void set_pilot(Tensor fixed) { pilot_ = std::move(fixed); }
  [[nodiscard]] bool needs_pilot() const { return !varying_.empty() && !pilot_.defined(); }

  void operator()(BayesianNet& bn) const {
    const std::int64_t columns = center_.numel();
    const Tensor slopes =
        columns > 0 ? whitening_.mv(bn.normal("slopes", zeros_of({columns}), stddev(kCoefficientScale)))
                    : center_;
    const Tensor level =
        has_intercept_ ? bn.normal("level", zeros_of({}), stddev(kCoefficientScale)) : zeros_of({});
    const Tensor shift = (slopes * center_).sum();
    Nuisance nuisance;
    std::vector<Tensor> reported{unit_ * slopes};
    if (is_ordinal_) {
      nuisance.cutpoints =
          bn.stochastic("cutpoints", Ordered{Normal{zeros_of({cutpoints_}), stddev(2 * kCoefficientScale)}});
      reported.push_back(nuisance.cutpoints + shift);
    }
    if (has_intercept_) reported.push_back(origin_ + unit_ * (level - shift));
    if (has_sigma(family_) || has_shape(family_)) {
      nuisance.spread = bn.stochastic("spread", HalfStudentT{3, 1});
      reported.push_back(has_sigma(family_) ? unit_ * nuisance.spread : nuisance.spread.pow(-2));
    }
    if (family_ == Response::student_t)
      reported.push_back(nuisance.degrees = 2 + bn.stochastic("degrees", Gamma{2, rate(0.1)}));
    const Tensor fixed = bn.deterministic(
        "fixed", at::cat({(is_ordinal_ ? -nuisance.cutpoints.mean() : level).view({1}), slopes}));

    const Tensor precision = precision_of(nuisance);
    std::vector<Tensor> effects, weights, rest;
    if (pilot_.defined()) effects = varying_effects(bn, precision, fixed - pilot_, reported);
    for (std::size_t i = 0; i < effects.size(); ++i)
      rest.push_back(unit_ * effects[i].mm(varying_[i].back.t()));
    for (const Tensor& information : smooth_information_) {
      const std::string name = fmt::format("smooth {}", weights.size());
      const Tensor deviation = bn.stochastic(name + " deviation", HalfStudentT{3, 1});
      const Tensor own = (precision * information).view({-1, 1, 1});
      weights.push_back(
          whitened_effects(bn, name, deviation.view({1, 1}), own, zeros_of({own.size(0), 1})).squeeze(1));
      reported.push_back(unit_ * deviation);
      rest.push_back(unit_ * weights.back());
    }
    reported.insert(reported.end(), rest.begin(), rest.end());
    for (Tensor& part : reported) part = part.reshape({-1});
    bn.deterministic("reported", at::cat(reported));

    for (const RegressionData& part : parts_) {
      Tensor each =
          log_likelihood(part, predictor_of(part.design, level - shift, slopes, effects, weights), nuisance);
      bn.factor(part.censored.defined() ? "censored" : "seen",
                (part.weight.defined() ? part.weight * each : each).sum());
    }
  }

 private:
  struct Nuisance {
    /// `spread` is sigma, or one over the root of the shape.
    Tensor cutpoints{}, spread{}, degrees{};
  };

  /// What the rows of each group say about its effects, for a precision of 1.
  struct Groups {
    bool is_correlated;
    Tensor back;         ///< From the standardized columns' effects to the data's, [q, q].
    Tensor information;  ///< [groups, q, q]
    Tensor overlap;      ///< With the intercept and the centred fixed columns, [groups, q, 1 + columns].
    Tensor response;     ///< With the target, where the effects' posterior is known exactly, [groups, q].
    /// For intercepts whose groups lie within those of another term: that term, and each group's place in it.
    std::optional<std::size_t> parent{};
    Tensor parent_group{};
  };

  void standardize(RegressionData& data) {
    const bool is_centered = has_intercept_ || is_ordinal_;
    const Tensor& x = data.design.fixed;
    center_ = is_centered ? x.mean(0) : zeros_of({x.size(1)});
    if (x.size(1) > 0) whitening_ = whitening_of(x - center_);
    Tensor& offset = data.design.offset;
    if (data.exposure.defined() && has_log_link(family_))
      offset = offset.defined() ? offset + data.exposure.log() : data.exposure.log();
    if (has_sigma(family_)) {
      if (family_ == Response::lognormal) data.y = data.y.log();
      if (offset.defined()) data.y = data.y - std::exchange(offset, {});
      origin_ = has_intercept_ ? data.y.mean().item<double>() : 0;
      unit_ = or_one_where_zero((data.y - origin_).square_().mean().sqrt()).item<double>();
      data.y = (data.y - origin_).div_(unit_);
    } else if (has_log_link(family_) && has_intercept_) {
      origin_ = (data.y.sum().clamp_min(family_ == Response::gamma ? 0 : 0.5) /
                 (offset.defined() ? offset.exp() : at::ones_like(data.y)).sum())
                    .log()
                    .item<double>();
    }
    mean_ = data.y.mean().item<double>();
  }

  /// Returns about how much each row tells of its linear predictor, before `precision_of`.
  [[nodiscard]] Tensor information_of(const RegressionData& data) const {
    Tensor each = at::ones({}, at::kDouble);
    if (family_ == Response::poisson || family_ == Response::negative_binomial)
      each = data.y + 0.1 * std::min(mean_, 1.0);
    if (family_ == Response::bernoulli) each = each * mean_ * (1 - mean_);
    if (family_ == Response::binomial)
      each = (data.y + 0.25) * (data.exposure - data.y + 0.25) / (data.exposure + 0.5);
    if (family_ == Response::binomial && data.exposure.max().item<double>() < 5)
      each = data.exposure * mean_ / data.exposure.mean() * (1 - mean_ / data.exposure.mean());
    if (is_ordinal_) each = each * 0.25;
    return data.weight.defined() ? each * data.weight : each;
  }
  [[nodiscard]] Tensor precision_of(const Nuisance& nuisance) const {
    if (!nuisance.spread.defined()) return at::ones({}, at::kDouble);
    return (family_ == Response::negative_binomial ? 1 + mean_ * nuisance.spread.square()
                                                   : nuisance.spread.square())
        .reciprocal();
  }

  void summarize_groups(const Design& design, RegressionData& data) {
    const Tensor each = information_of(data), &x = data.design.fixed;
    const bool is_linear = has_sigma(family_) && family_ != Response::student_t && !data.censored.defined() &&
                           data.design.smooths.empty();
    for (const Tensor& curves : data.design.smooths)
      smooth_information_.push_back((curves.square().t() * each).sum(1));
    for (std::size_t i = 0; i < data.design.varying.size(); ++i) {
      auto& [columns, group] = data.design.varying[i];
      const std::int64_t groups = design.varying()[i].groups, q = std::ssize(design.varying()[i].columns);
      const Tensor back = standardize_varying(columns, design.varying()[i]);
      const Groups own{design.varying()[i].is_correlated, back, zeros_of({groups, q, q}),
                       zeros_of({groups, q, 1 + x.size(1)}), zeros_of({groups, q})};
      for (std::int64_t a = 0; a < q; ++a) {
        const Tensor weighted = columns.defined() ? each * columns.select(1, a) : each;
        const auto fill = [&](const Tensor& to, std::int64_t b, const Tensor& values) {
          to.select(1, a).select(1, b).copy_(sum_by_group(values, group, groups));
        };
        fill(own.overlap, 0, weighted);
        if (is_linear) own.response.select(1, a).copy_(sum_by_group(weighted * data.y, group, groups));
        for (std::int64_t b = 0; b < q; ++b)
          fill(own.information, b, columns.defined() ? weighted * columns.select(1, b) : weighted);
        for (std::int64_t b = 0; b < x.size(1); ++b)
          fill(own.overlap, 1 + b, (x.select(1, b) - center_[b]).mul_(weighted));
      }
      varying_.push_back(own);
    }
    find_nesting(data.design);
    // Crossed terms share the rows' residuals in a way that no one of them knows.
    if (is_linear && std::ranges::count_if(varying_, [](const Groups& own) { return !own.parent; }) == 1) {
      pilot_ = zeros_of({1 + x.size(1)});
    } else {
      for (const Groups& own : varying_) own.response.zero_();
    }
  }

  void find_nesting(const DesignMatrices& design) {
    const auto groups_of = [&](std::size_t i) { return varying_[i].information.size(0); };
    for (std::size_t i = 0; i < varying_.size(); ++i) coarsest_first_.push_back(i);
    std::ranges::stable_sort(coarsest_first_, {}, groups_of);
    std::set<std::size_t> taken;
    for (std::size_t k = 0; k < coarsest_first_.size(); ++k) {
      const std::size_t child = coarsest_first_[k];
      for (std::size_t j = k; j-- > 0 && !varying_[child].parent;) {
        const std::size_t parent = coarsest_first_[j];
        const auto &inner = design.varying[child], &outer = design.varying[parent];
        if (inner.columns.defined() || outer.columns.defined() || taken.contains(parent)) continue;
        const Tensor place =
            at::zeros({groups_of(child)}, at::kLong).scatter_reduce_(0, inner.group, outer.group, "amax");
        if (!place.take(inner.group).equal(outer.group)) continue;
        varying_[child].parent = *taken.insert(parent).first;
        varying_[child].parent_group = place;
      }
    }
  }

  /// Returns each term's effects [groups, q], and reports their standard deviations and correlations.
  std::vector<Tensor> varying_effects(BayesianNet& bn, const Tensor& precision, const Tensor& movement,
                                      std::vector<Tensor>& reported) const {
    std::vector<Tensor> factors, information, pulls;
    for (const Groups& own : varying_) {
      const std::int64_t q = own.back.size(0);
      const std::string name = fmt::format("varying {}", factors.size());
      const Tensor deviations = bn.stochastic(name + " deviations", HalfStudentT{3, zeros_of({q}) + 1});
      const bool is_correlated = own.is_correlated && q > 1;
      const Tensor root =
          is_correlated ? bn.stochastic(name + " correlations", LkjCholesky{q, 2}) : at::eye(q, at::kDouble);
      factors.push_back(deviations.unsqueeze(1) * root);
      const Tensor given = own.back.mm(factors.back()), spreads = given.square().sum(1).sqrt(),
                   rows = given / spreads.unsqueeze(1);
      reported.push_back(unit_ * spreads);
      if (is_correlated)
        reported.push_back(rows.mm(rows.t()).masked_select(at::ones({q, q}, at::kBool).tril(-1)));
      information.push_back(precision * own.information);
      pulls.push_back(precision * (own.response - own.overlap.matmul(movement)));
    }
    // A group of groups is known only as well as their own effects allow.
    for (const std::size_t i : coarsest_first_ | std::views::reverse) {
      const std::optional<std::size_t>& parent = varying_[i].parent;
      const Tensor& place = varying_[i].parent_group;
      if (!parent) continue;
      const Tensor share = (1 + factors[i].square() * information[i]).reciprocal();
      information[*parent] = at::zeros_like(information[*parent]).index_add(0, place, share * information[i]);
      pulls[*parent] = at::zeros_like(pulls[*parent]).index_add(0, place, share.squeeze(2) * pulls[i]);
    }
    std::vector<Tensor> effects(varying_.size()), inherited(varying_.size());
    for (const std::size_t i : coarsest_first_) {
      const std::optional<std::size_t>& parent = varying_[i].parent;
      const Tensor above =
          parent ? inherited[*parent].index_select(0, varying_[i].parent_group) : zeros_of({});
      const Tensor pull = parent ? pulls[i] - information[i].squeeze(2) * above : pulls[i];
      effects[i] = whitened_effects(bn, fmt::format("varying {}", i), factors[i], information[i], pull);
      inherited[i] = above + effects[i];
    }
    return effects;
  }

  static RegressionData rows_of(RegressionData data, const Tensor& rows, bool is_censored) {
    std::vector<Tensor*> all{&data.design.fixed, &data.design.offset, &data.y,
                             &data.exposure,     &data.weight,        &data.censored};
    for (auto& [columns, group] : data.design.varying) all.insert(all.end(), {&columns, &group});
    for (Tensor& curves : data.design.smooths) all.push_back(&curves);
    for (Tensor* own : all) {
      if (own->defined()) *own = own->index_select(0, rows);
    }
    if (!is_censored) data.censored = Tensor{};
    return data;
  }

  [[nodiscard]] Tensor predictor_of(const DesignMatrices& design, const Tensor& intercept,
                                    const Tensor& slopes, const std::vector<Tensor>& effects,
                                    const std::vector<Tensor>& weights) const {
    const Tensor level = has_sigma(family_) ? intercept : origin_ + intercept;
    Tensor sum = slopes.numel() > 0 ? design.fixed.mv(slopes) + level : level.expand({design.fixed.size(0)});
    for (std::size_t i = 0; i < effects.size(); ++i) {
      const auto& [columns, group] = design.varying[i];
      for (std::int64_t a = 0; a < effects[i].size(1); ++a) {
        const Tensor own = effects[i].select(1, a).index_select(0, group);
        sum = sum + (columns.defined() ? own * columns.select(1, a) : own);
      }
    }
    for (std::size_t i = 0; i < weights.size(); ++i) sum = sum + design.smooths[i].mv(weights[i]);
    return design.offset.defined() ? sum + design.offset : sum;
  }

  [[nodiscard]] Tensor log_likelihood(const RegressionData& part, const Tensor& predictor,
                                      const Nuisance& nuisance) const {
    const auto score = [&](const auto& distribution) {
      return part.censored.defined() ? log_tails(distribution, part.y).above : distribution.log_prob(part.y);
    };
    const Tensor& spread = nuisance.spread;
    switch (family_) {
      case Response::student_t:
        return score(StudentT{nuisance.degrees, predictor, spread});
      case Response::gamma:
        return score(Gamma{spread.pow(-2), rate((-2 * spread.log() - predictor).exp())});
      case Response::poisson:
        return score(Poisson{log_rate(predictor)});
      case Response::negative_binomial:
        return score(NegativeBinomial{log_rate(predictor), spread.pow(-2)});
      case Response::binomial:
        return score(Binomial{part.exposure, logits(predictor)});
      case Response::bernoulli:
        return Bernoulli{logits(predictor)}.log_prob(part.y);
      case Response::ordinal:
        return OrderedLogistic{predictor, nuisance.cutpoints}.log_prob(part.y);
      default:
        return score(Normal{predictor, stddev(spread)});
    }
  }

  Response family_;
  bool has_intercept_, is_ordinal_;
  std::int64_t cutpoints_ = 0;
  // The linear predictor is `origin_` plus `unit_` times the model's own. `mean_` is that of the target.
  double origin_ = 0, unit_ = 1, mean_ = 0;
  Tensor center_, whitening_, pilot_;
  std::vector<Groups> varying_;
  std::vector<std::size_t> coarsest_first_;
  std::vector<Tensor> smooth_information_;
  std::vector<RegressionData> parts_;
};

}  // namespace

Problem multilevel_problem(const Design& design, Response family, const CoefficientLayout& layout,
                           RegressionData data, std::uint64_t seed) {
  Multilevel model(design, family, layout, std::move(data));
  if (model.needs_pilot()) {
    const McmcOptions brief{.chains = 1, .warmup = 100, .draws = 20, .seed = seed};
    model.set_pilot(layout.deviations[0] > 0 ? sample_posterior({model, {}}, brief)["fixed"].mean(0)
                                             : zeros_of({1}));
  }
  std::vector<Variable> variables;
  variables.reserve(layout.reported.size());
  for (const Design::Column& column : layout.reported) variables.push_back({column.name, {}});
  for (const Design::Varying& own : design.varying())
    variables.push_back({own.name, {own.groups, std::ssize(own.columns)}});
  for (const Design::Smooth& own : design.smooths())
    variables.push_back({own.name + " weights", {own.columns}});
  Problem problem(model, {});
  problem.report_only("reported", std::move(variables));
  return problem;
}

}  // namespace credence
