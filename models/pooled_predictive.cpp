#include "credence/models/pooled_predictive.h"

namespace credence {
namespace {

class PooledPredictive final : public Predictive {
 public:
  PooledPredictive(std::vector<std::unique_ptr<Predictive>> answers, std::vector<double> weights)
      : answers_(std::move(answers)), weights_(std::move(weights)) {}

  [[nodiscard]] Tensor log_prob(const Tensor& y) const override {
    return at::stack(
               each([&](const Predictive& own, double weight) { return own.log_prob(y) + std::log(weight); }))
        .logsumexp(0);
  }

  [[nodiscard]] Tensor log_prob_between(const Tensor& lower, const Tensor& upper) const override {
    return at::stack(each([&](const Predictive& own, double weight) {
             return own.log_prob_between(lower, upper) + std::log(weight);
           }))
        .logsumexp(0);
  }

  [[nodiscard]] bool integrates_exactly() const override { return answers_[0]->integrates_exactly(); }

  [[nodiscard]] Tensor cdf(const Tensor& y) const override {
    return at::stack(each([&](const Predictive& own, double weight) { return weight * own.cdf(y); })).sum(0);
  }

  /// By bisection between the members' own quantiles.
  [[nodiscard]] Tensor quantile(const Tensor& levels) const override {
    constexpr int kHalvings = 10;
    const Tensor own = at::stack(each([&](const Predictive& answer, double) {
                         return answer.quantile(levels);
                       })).movedim(-1, 1);
    const Tensor level = levels.view({-1, 1, 1});
    Tensor low = own.amin(0);
    Tensor width = own.amax(0) - low;
    for (int i = 0; i < kHalvings; ++i) {
      width = 0.5 * width;
      low = at::where(cdf(low + width) < level, low + width, low);
    }
    return (low + 0.5 * width).movedim(0, -1);
  }

  [[nodiscard]] Uncertainty moments(const Observation& seen) const override {
    std::vector<Tensor> means, variances;
    for (const auto& answer : answers_) {
      const Uncertainty own = answer->moments(seen);
      means.push_back(own.mean);
      variances.push_back(own.variance);
    }
    const auto average = [&](const auto& of) {
      std::size_t i = 0;
      return at::stack(each([&](const Predictive&, double weight) { return weight * of(i++); })).sum(0);
    };
    const Tensor mean = average([&](std::size_t i) { return means[i]; });
    const Tensor epistemic = average([&](std::size_t i) { return (means[i] - mean).square(); });
    return {mean, epistemic + average([&](std::size_t i) { return variances[i]; }), epistemic};
  }

  [[nodiscard]] Peaks peaks(const Tilt& tilt) const override {
    std::vector<Tensor> weights;
    const Tensor location = at::cat(each([&](const Predictive& answer, double weight) {
                                      const Peaks own = answer.peaks(tilt);
                                      weights.push_back(weight * own.weight);
                                      return own.location;
                                    }),
                                    1);
    return {location, moments({}).variance.reciprocal().unsqueeze(1).expand_as(location),
            at::cat(weights, 1)};
  }

  [[nodiscard]] Tensor sample(Rng& rng, at::IntArrayRef sample_shape) const override {
    return choose_among(each([&](const Predictive& own, double) { return own.sample(rng, sample_shape); }),
                        weights_, rng);
  }

 private:
  std::vector<Tensor> each(const std::function<Tensor(const Predictive&, double weight)>& of) const {
    std::vector<Tensor> all(answers_.size());
    for (std::size_t i = 0; i < all.size(); ++i) all[i] = of(*answers_[i], weights_[i]);
    return all;
  }

  std::vector<std::unique_ptr<Predictive>> answers_;
  std::vector<double> weights_;
};

}  // namespace

std::unique_ptr<Predictive> pool(std::vector<std::unique_ptr<Predictive>> answers,
                                 std::vector<double> weights) {
  return std::make_unique<PooledPredictive>(std::move(answers), std::move(weights));
}

Tensor choose_among(const std::vector<Tensor>& draws, const std::vector<double>& weights, Rng& rng) {
  const Tensor level = rng.uniform_like(draws.at(0).narrow(-1, 0, 1));
  Tensor chosen = draws[0];
  double before = weights[0];
  for (std::size_t i = 1; i < draws.size(); before += weights[i++])
    chosen = at::where(level > before, draws[i], chosen);
  return chosen;
}

}  // namespace credence
