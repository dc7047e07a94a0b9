#include "credence/training/pipeline/regression/answers.h"

#include "credence/models/distributions/all.h"
#include "credence/models/predictives/rate_likelihood.h"

namespace credence {
namespace {

/// Each row's draws are sorted into so many components, so that a search for a quantile is quick.
constexpr std::int64_t kAnswerComponents = 32;
/// The probabilities of counts below this are added up, and those of larger ones approximated to about 0.002.
constexpr std::int64_t kSummedCounts = 48;

/// Returns values that stand for some draws [draws], one for each component, in an order without a trend.
Tensor representatives(const Tensor& draws) {
  const Tensor order = (count_like(draws, kAnswerComponents) * 13 % kAnswerComponents).to(at::kLong);
  return std::get<0>(draws.sort()).view({kAnswerComponents, -1}).mean(1).take(order);
}

/// Returns the normal score of Student's t, by the series of Hill (1970).
Tensor normal_score_of_t(const Tensor& t, const Tensor& degrees) {
  const Tensor a = degrees - 0.5, b = 48 * a.square(), y = a * (t.square() / degrees).log1p();
  const Tensor higher = (((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y.square() + 100 + b);
  return t.sign() * y.sqrt() * (1 + (higher + y + 3) / b);
}

/// An even mixture of one family. Each component takes up the spread of the draws that it stands for, as far
/// as its family can. Values are [rows, any], and components run along a further axis.
class FamilyMixture final : public Observed {
 public:
  FamilyMixture(Response family, const PredictorDraws& draws) : family_(family) {
    const Tensor sorted = std::get<0>(draws.predictor.sort(1)).unflatten(1, {1, kAnswerComponents, -1});
    location_ = sorted.mean(3);
    within_ = (sorted - location_.unsqueeze(3)).square().mean(3);
    const Tensor spread =
        draws.spread.defined() ? representatives(draws.spread) : at::scalar_tensor(1e7, at::kDouble);
    if (draws.degrees.defined()) degrees_ = representatives(draws.degrees);
    if (family == Response::binomial) trials_ = draws.trials.unsqueeze(2);
    if (has_sigma(family)) {
      spread_ = (spread.square() + within_ * (degrees_.defined() ? 1 - 2 / degrees_ : at::ones_like(spread)))
                    .sqrt();
    } else if (has_log_link(family)) {
      spread_ = ((1 + 1 / spread) * within_.exp() - 1).reciprocal();
      location_ = location_ + within_ / 2;
    }
    if (!is_of_counts(family)) return;
    const Tensor counts = at::zeros_like(location_.select(2, 0)) + count_like(location_, kSummedCounts);
    summed_ = log_densities(counts).exp().mean(2).cumsum(1).clamp_max(1);
  }

  Tensor log_prob(const Tensor& y, const Tensor& censored) const override {
    // A value that cannot occur gets a finite score, so that a mean stays finite.
    constexpr double kLeast = -700;
    const Tensor seen =
        (log_densities(y).logsumexp(2) - std::log(kAnswerComponents)).nan_to_num(kLeast, kLeast, kLeast);
    return (censored.defined() ? at::where(censored, (1 - cdf(y)).clamp_min(1e-16).log(), seen) : seen)
        .squeeze(1);
  }
  bool estimates() const override { return false; }

  Summary moments() const override {
    const auto [mean, variance] = component_moments();
    const Tensor center = mean.mean(2), between = (mean - center.unsqueeze(2)).square().mean(2);
    const Tensor unresolved = has_log_link(family_) ? mean.square() * within_
                              : trials_.defined()   ? at::zeros_like(mean)
                                                    : within_;
    return {center, (between + variance.mean(2)).sqrt(), (between + unresolved.mean(2)).sqrt()};
  }

  Tensor cdf(const Tensor& y) const override {
    const Tensor x = y.unsqueeze(2);
    switch (family_) {
      case Response::normal:
        return at::special_ndtr((x - location_) / spread_).mean(2);
      case Response::student_t:
        return at::special_ndtr(normal_score_of_t(((x - location_) / spread_).clamp(-1e30, 1e30), degrees_))
            .mean(2);
      case Response::lognormal:
        return at::special_ndtr((x.clamp_min(0).log() - location_) / spread_).mean(2);
      case Response::gamma:
        return at::igamma(spread_, x.clamp_min(0) * spread_ / location_.exp()).mean(2);
      default:
        break;
    }
    const Tensor k = y.floor(),
                 near = summed_.gather(1, k.clamp(0, kSummedCounts - 1).nan_to_num(0).to(at::kLong));
    const Tensor far =
        far_count_cdf(k.clamp(kSummedCounts, 1e30).unsqueeze(2)).mean(2).maximum(summed_.slice(1, -1));
    return at::where(k < 0, 0.0, at::where(k < kSummedCounts, near, far));
  }

  /// Bisects on the scale of asinh, which reaches far into a heavy tail.
  Tensor quantile(const Tensor& levels) const override {
    constexpr int kHalvings = 24;
    constexpr double kReach = 12;
    const bool in_logs = family_ == Response::lognormal || family_ == Response::gamma;
    const auto [mean, std, unused] = moments();
    const Tensor center = in_logs ? location_.mean(2) : mean;
    const Tensor scale = !in_logs
                             ? std + (is_of_counts(family_) ? 0.1 : 0)
                             : location_.std(2) + (has_sigma(family_) ? spread_ : spread_.rsqrt()).mean(2);
    const auto value_at = [&](const Tensor& place) {
      const Tensor own = center + scale * place.sinh();
      return in_logs ? own.exp() : own;
    };
    Tensor high = at::zeros_like(center + levels) + kReach;
    for (int i = 0; i < kHalvings; ++i) {
      const Tensor middle = high - std::ldexp(kReach, -i);
      high = at::where(cdf(value_at(middle)) < levels, high, middle);
    }
    return (is_of_counts(family_) ? value_at(high).floor() : value_at(high)).unsqueeze(1);
  }

  Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const override {
    const Tensor like = with_sample_axes(location_.select(2, 0), sample_shape).unsqueeze(-1);
    const Tensor chosen =
        (rng.uniform_like(like) * kAnswerComponents).to(at::kLong).clamp_max(kAnswerComponents - 1);
    const auto pick = [&](const Tensor& all) {
      return all.defined()
                 ? with_sample_axes(all.expand_as(location_), sample_shape).gather(-1, chosen).squeeze(-1)
                 : all;
    };
    return with_family(pick(location_), pick(spread_), pick(degrees_), pick(trials_),
                       [&](const auto& own) { return own.sample(rng, {}); });
  }

 private:
  template <class Use>
  auto with_family(const Tensor& location, const Tensor& spread, const Tensor& degrees, const Tensor& trials,
                   const Use& use) const -> std::invoke_result_t<Use, Normal> {
    switch (family_) {
      case Response::normal:
        return use(Normal{location, stddev(spread)});
      case Response::student_t:
        return use(StudentT{degrees, location, spread});
      case Response::lognormal:
        return use(LogNormal{location, stddev(spread)});
      case Response::gamma:
        return use(Gamma{spread, rate(spread / location.exp())});
      case Response::binomial:
        return use(Binomial{trials, logits(location)});
      default:
        return use(NegativeBinomial{rate(location.exp()), spread});
    }
  }

  [[nodiscard]] Tensor log_densities(const Tensor& y) const {
    return with_family(location_, spread_, degrees_, trials_,
                       [&](const auto& own) { return own.log_prob(with_axis(y, 2, kAnswerComponents)); });
  }
  [[nodiscard]] Moments component_moments() const {
    return with_family(location_, spread_, degrees_, trials_,
                       [](const auto& own) { return Moments{own.mean(), own.variance()}; });
  }

  [[nodiscard]] Tensor far_count_cdf(const Tensor& k) const {
    if (!trials_.defined()) return CountComponents(location_.exp(), spread_).far_cdf(k);
    // At most k successes is the same as at most k before the failure that ends the trials.
    const Tensor failures = (trials_ - k).clamp_min(1);
    return at::where(k < trials_, CountComponents(failures * location_.exp(), failures).far_cdf(k), 1.0);
  }

  Levels levels_of(const Tensor& y) const override {
    const Tensor at_most = cdf(y);
    return {is_of_counts(family_) ? cdf(y.ceil() - 1) : at_most, at_most};
  }

  /// Takes the densest of some points, twice.
  Modes all_modes() const override {
    constexpr std::int64_t kPoints = 13;
    const Tensor ends = quantile(0.001 + 0.7 * count_like(location_, 2)).squeeze(1),
                 steps = 2 * count_like(location_, kPoints) / (kPoints - 1) - 1;
    Tensor best = ends.mean(1, true), reach = ends.diff() / 2;
    for (int round = 0; round < 3; ++round, reach = reach / (kPoints / 2)) {
      const Tensor grid = (best + reach * steps).clamp_min(ends.slice(1, 0, 1)),
                   points = is_of_counts(family_) ? grid.round() : grid;
      best = points.gather(1, log_densities(points).logsumexp(2).argmax(1, true));
    }
    return {best.unsqueeze(1), at::ones_like(best)};
  }

  Response family_;
  // These broadcast to [rows, 1, components]. `within_` is the variance of a component's draws.
  Tensor location_, within_, spread_, degrees_, trials_;
  Tensor summed_;  // For counts: the distribution function at the first few, [rows, counts].
};

}  // namespace

std::unique_ptr<Observed> observe(Response family, const PredictorDraws& draws) {
  return std::make_unique<FamilyMixture>(family, draws);
}

}  // namespace credence
