#include "credence/models/ensemble.h"

#include "credence/models/predictives/mixture_predictive.h"
#include "credence/models/predictives/planned_normals.h"
#include "credence/models/predictives/pooled_predictive.h"
#include "credence/models/predictives/widening.h"

namespace credence {
namespace {

constexpr double kTailWidth = 2.5;

/// The components of several mixtures, side by side.
struct Components {
  void add(const Tensor& log_weight, const MultivariateNormal& normals, double log_scale = 0) {
    log_weights.push_back(log_weight);
    means.push_back(normals.mean());
    log_stds.push_back(normals.conditional_log_std() + log_scale);
    regressions.push_back(normals.regression());
  }

  /// Adds a normal that has the mean of a distribution, and is much wider.
  void add_tail(const auto& rest, double weight) {
    const Tensor mean = rest.mean().unsqueeze(1);
    add(at::full_like(mean.select(2, 0), std::log(weight)),
        {mean, stddev(rest.variance().sqrt().unsqueeze(1))}, std::log(kTailWidth));
  }

  [[nodiscard]] GaussianMixture mixture() const {
    std::vector<Tensor> matrices = regressions;
    const bool correlated = std::ranges::any_of(matrices, &Tensor::defined);
    for (std::size_t i = 0; correlated && i < matrices.size(); ++i) {
      if (!matrices[i].defined()) matrices[i] = at::diag_embed(at::zeros_like(means[i]));
    }
    return {Categorical{logits(at::cat(log_weights, 1))},
            MultivariateNormal{at::cat(means, 1), log_stddev(at::cat(log_stds, 1)),
                               correlated ? at::cat(matrices, 1) : Tensor{}}};
  }

  std::vector<Tensor> log_weights, means, log_stds, regressions;
};

MultivariateNormal no_wider_than(double log_widest, const MultivariateNormal& normals) {
  if (log_widest >= kLogScaleBound) return normals;
  const Tensor excess = (normals.conditional_log_std() - log_widest).clamp_min(0);
  return {normals.mean() * (-excess).exp(), log_stddev(normals.conditional_log_std() - excess),
          normals.regression()};
}

/// Fewer rows at once for more members, down to where the dispatch of each operation would dominate.
std::int64_t rows_for(const auto& members) {
  const std::int64_t alone = members.empty() ? 1 : members[0].model->rows_at_once();
  return std::max(std::min<std::int64_t>(alone, 1024),
                  alone / std::max<std::int64_t>(1, std::ssize(members)));
}

}  // namespace

template <class Model>
void EnsembleOf<Model>::add(Member member) {
  if (std::ssize(members_) == kMaxMembers || !(member.weight > 0)) {
    throw std::invalid_argument(
        c10::str("an ensemble has up to ", kMaxMembers, " members, of positive weight"));
  }
  const std::string number = std::to_string(members_.size());
  this->register_module("member" + number, member.model);
  if (member.view) this->register_module("view" + number, member.view);
  std::ranges::copy(member.model->parameters(), std::back_inserter(tensors_));
  if (member.view) std::ranges::copy(member.view->buffers(), std::back_inserter(tensors_));
  members_.push_back(std::move(member));
}

template <class Model>
void EnsembleOf<Model>::set_tail(double weight) {
  if (!(weight >= 0 && weight < 1))
    throw std::invalid_argument("a tail's weight must be at least 0 and below 1");
  tail_ = weight;
  tensors_.push_back(at::empty({0}));
}

template <class Model>
template <class Value>
std::shared_ptr<Value> EnsembleOf<Model>::kept(const Cached<Value>& cache, const auto& make) const {
  if (members_.empty())
    throw std::invalid_argument(
        "the ensemble has no member yet; if this is a checkpoint, resume its training");
  // Weights that are still being trained may change in ways that no version shows.
  return std::ranges::any_of(tensors_, &Tensor::requires_grad) ? make() : cache.get(tensors_, make);
}

template <class Model>
Tensor EnsembleOf<Model>::loss(const Batch& batch, Rng& rng) {
  std::vector<Tensor> losses;
  for (Batch own = batch; const Member& member : members_) {
    own[0] = member.shown(batch[0]);
    losses.push_back(member.model->loss(own, rng));
  }
  return at::stack(losses).mean(0);
}

template <class Model>
std::vector<Trainable*> EnsembleOf<Model>::members() const {
  std::vector<Trainable*> all;
  for (const Member& member : members_) {
    if (member.view) return {};  // The trainer could not show it its own inputs.
    all.push_back(member.model.get());
  }
  return all;
}

template <class Model>
std::vector<Updatable*> EnsembleOf<Model>::posteriors() {
  std::vector<Updatable*> all;
  for (const Member& member : members_)
    std::ranges::copy(member.model->posteriors(), std::back_inserter(all));
  return all.size() == members_.size() ? all : std::vector<Updatable*>{};
}

template <class Model>
std::vector<double> EnsembleOf<Model>::weights(double total) const {
  double sum = 0;
  for (const Member& member : members_) sum += member.weight;
  std::vector<double> all(members_.size());
  std::ranges::transform(members_, all.begin(),
                         [&](const Member& member) { return total * member.weight / sum; });
  return all;
}

template class EnsembleOf<DensityModel>;
template class EnsembleOf<ClassModel>;
template class EnsembleOf<ImageModel>;

std::shared_ptr<PlannedNormals> Ensemble<DensityModel>::planned() const {
  return kept(planned_, [this]() -> std::shared_ptr<PlannedNormals> {
    std::vector<PlannedNormals::Part> parts;
    for (const double weight : weights(1 - tail_)) {
      const Member& member = members_[parts.size()];
      const std::optional<NormalNetwork> network = member.model->as_network();
      if (!network) return nullptr;
      parts.push_back({*network, member.view.get(), weight, member.log_scale, member.log_widest});
    }
    return std::make_shared<PlannedNormals>(parts, PlannedNormals::Tail{tail_, kTailWidth});
  });
}

RowPath Ensemble<DensityModel>::row_path(const std::vector<double>& levels) const {
  const auto plan = planned();
  return plan ? plan->row_path(levels) : RowPath{};
}

std::unique_ptr<Predictive> Ensemble<DensityModel>::predictive(const Tensor& x, at::ScalarType dtype) const {
  if (const auto plan = members_.empty() || runs_fused(x) ? planned() : nullptr)
    return plan->predictive(x, dtype);
  std::vector<std::shared_ptr<const Predictive>> answers(members_.size());
  for (std::int64_t i = 0; const Member& member : members_) {
    std::unique_ptr<Predictive> own = member.model->predictive(member.shown(x), dtype);
    own->join(i, std::ssize(members_));
    answers[i++] = std::move(own);
  }
  std::vector<double> weight = weights(1 - tail_);
  if (std::ranges::all_of(answers, &Predictive::as_normals)) {
    Components all;
    std::vector<std::int64_t> cases;
    for (std::size_t i = 0; i < answers.size(); ++i) {
      const GaussianMixture& own = answers[i]->as_normals()->mixture();
      all.add(own.weights().log_probs() + std::log(weight[i]),
              no_wider_than(members_[i].log_widest, own.components()), members_[i].log_scale);
      std::ranges::copy(answers[i]->as_normals()->cases(), std::back_inserter(cases));
    }
    if (tail_ > 0) all.add_tail(all.mixture(), tail_);
    return std::make_unique<MixturePredictive>(all.mixture(), cases);
  }
  const Tensor zero = at::zeros_like(x.narrow(1, 0, 1), dtype);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (members_[i].log_scale != 0)
      answers[i] = widen(answers[i], {zero + members_[i].log_scale, zero, zero});
  }
  if (tail_ == 0) return pool(answers, weight);
  const Uncertainty rest = pool(answers, weights())->moments({});
  Components wide;
  wide.add_tail(Normal{rest.mean, stddev(rest.variance.sqrt())}, 1);
  answers.push_back(std::make_shared<MixturePredictive>(wide.mixture(), std::vector<std::int64_t>{1}));
  weight.push_back(tail_);
  return pool(answers, weight, 1, /*has_tail=*/true);
}

std::int64_t Ensemble<DensityModel>::rows_at_once() const { return rows_for(members_); }

std::shared_ptr<PredictionPlan> Ensemble<ClassModel>::planned() const {
  return kept(planned_, [this]() -> std::shared_ptr<PredictionPlan> {
    if (!std::ranges::all_of(members_, [](const Member& own) { return own.model->as_network() != nullptr; }))
      return nullptr;
    const Member& first = members_[0];
    const auto units = static_cast<int>(first.model->as_network()->layers().back().bias.size(0));
    PlanBuilder builder;
    const kernels::Slot x =
        builder.input(first.view ? first.view->inputs() : first.model->as_network()->inputs());
    const kernels::Slot all = builder.slot(units * std::ssize(members_));
    for (int done = 0; const Member& member : members_) {
      builder.with_scratch([&] {
        const kernels::Slot shown = member.view ? member.view->plan(builder, x) : x;
        builder.copy(member.model->as_network()->plan(builder, shown), all.part(units * done++, units));
      });
    }
    return std::make_shared<PredictionPlan>(std::move(builder), all);
  });
}

LogitCases Ensemble<ClassModel>::forward(const Tensor& x) const {
  const std::vector<double> weight = weights(1 - tail_);
  std::vector<Tensor> all_logits, log_weights;
  const auto plan = members_.empty() || runs_fused(x) ? planned() : nullptr;
  if (plan) {
    std::vector<double> log_scales(members_.size());
    std::ranges::transform(members_, log_scales.begin(), &Member::log_scale);
    all_logits.push_back((*plan)(x).unflatten(1, {std::ssize(members_), -1}) /
                         at::tensor(log_scales, at::kDouble).exp().unsqueeze(1));
    log_weights.push_back(at::tensor(weight, at::kDouble).log());
  }
  for (std::size_t i = 0; !plan && i < members_.size(); ++i) {
    const LogitCases own = members_[i].model->forward(members_[i].shown(x));
    all_logits.push_back(own.logits * std::exp(-members_[i].log_scale));
    log_weights.push_back(own.log_weight + std::log(weight[i]));
  }
  if (tail_ > 0) {
    all_logits.push_back(at::zeros_like(all_logits.at(0).narrow(1, 0, 1)));
    log_weights.push_back(log_weights[0].new_full({1}, std::log(tail_)));
  }
  return {at::cat(all_logits, 1), at::cat(log_weights)};
}

std::int64_t Ensemble<ClassModel>::rows_at_once() const { return rows_for(members_); }

Tensor Ensemble<ImageModel>::log_prob(const Tensor& pixels, std::int64_t samples, Rng& rng) const {
  // All must score the same draw of the pixels, or the mixture would pick whichever drew the easiest.
  const Tensor observed = draw_observed(pixels, rng);
  std::vector<Tensor> each;
  for (const double weight : weights())
    each.push_back(members_[each.size()].model->log_prob(observed, samples, rng) + std::log(weight));
  return at::stack(each).logsumexp(0);
}

Tensor Ensemble<ImageModel>::sample(const Tensor& like, Rng& rng) const {
  std::vector<Tensor> each;
  each.reserve(members_.size());
  for (const Member& member : members_) each.push_back(member.model->sample(like, rng));
  return choose_among(each, weights(), rng);
}

std::map<std::string, Tensor> Ensemble<ImageModel>::other_scores(const Tensor& pixels, Rng& rng) const {
  std::map<std::string, Tensor> means;
  for (std::size_t i = 0; const double weight : weights()) {
    for (const auto& [name, score] : members_[i++].model->other_scores(pixels, rng))
      means[name] = means.contains(name) ? means[name] + weight * score : weight * score;
  }
  return means;
}

}  // namespace credence
