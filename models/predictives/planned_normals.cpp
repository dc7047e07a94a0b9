#include "credence/models/predictives/planned_normals.h"

#include "credence/models/kernels/cpu/kernels.h"
#include "credence/models/predictives/mixture_predictive.h"

namespace credence {

PlannedNormals::PlannedNormals(std::span<const Part> parts, Tail tail)
    : targets_(parts[0].network.targets()) {
  using kernels::NormalSlots, kernels::Slot;
  for (const Part& part : parts)
    components_ += static_cast<int>(cases_.emplace_back(part.network.components()));
  components_ += tail.weight > 0 ? 1 : 0;
  PlanBuilder builder;
  const Slot x =
      builder.input(parts[0].view != nullptr ? parts[0].view->inputs() : parts[0].network.stack->inputs());
  const Slot all = builder.slot(std::int64_t{components_} * (1 + 2 * targets_));
  const auto some = [&, k = components_, d = targets_](int first, int count) {
    return NormalSlots{all.part(first, count), all.part(k + first * d, count * d),
                       all.part(k + (k + first) * d, count * d)};
  };
  int done = 0;
  for (const auto& [network, view, weight, log_scale, log_widest] : parts) {
    builder.with_scratch([&] {
      const Slot outputs = network.stack->plan(builder, view != nullptr ? view->plan(builder, x) : x);
      const auto at = [&](Slot place) { return outputs.part(place.first, place.width); };
      const auto [logits, means, log_stds] = network.outputs;
      builder.add(kernels::PoolNormals{{at(logits), at(means), at(log_stds)},
                                       some(done, network.components()),
                                       static_cast<float>(std::log(weight)),
                                       static_cast<float>(log_scale),
                                       static_cast<float>(log_widest)});
    });
    done += network.components();
  }
  if (tail.weight > 0)
    builder.add(kernels::PoolNormals{some(0, done), some(done, 1), static_cast<float>(std::log(tail.weight)),
                                     static_cast<float>(std::log(tail.width)), kLogScaleBound,
                                     /*is_tail=*/true});
  predictor_ = std::make_unique<PredictionPlan>(std::move(builder), all);
}

std::unique_ptr<Predictive> PlannedNormals::predictive(const Tensor& x, at::ScalarType dtype) const {
  const Tensor all = (*predictor_)(x).to(dtype);
  const Tensor normals = all.slice(1, components_).unflatten(1, {2, components_, targets_});
  return std::make_unique<MixturePredictive>(
      GaussianMixture{Categorical{logits(all.narrow(1, 0, components_))},
                      MultivariateNormal{normals.select(1, 0), log_stddev(normals.select(1, 1))}},
      cases_);
}

RowPath PlannedNormals::row_path(const std::vector<double>& levels) const {
  using Floats = std::vector<float>;
  const Tensor scores = at::special_ndtri(at::tensor(levels, at::kDouble));
  const int k = components_, d = targets_;
  return [=, mixture_of = predictor_->one_row(), solve = kernels::cpu::select_kernels().quantiles,
          log_height = Floats(k), mean = Floats(k), precision = Floats(k),
          quantiles = Floats(d * levels.size())](std::span<const float> inputs, float log_scale,
                                                 float variance) mutable {
    const std::span<const float> all = mixture_of(inputs);
    for (int j = 0; j < d; ++j) {
      for (int i = 0; i < k; ++i) {
        const float log_std = all[k + (k + i) * d + j] + log_scale;
        precision[i] = 1 / (std::exp(2 * log_std) + variance);
        log_height[i] =
            all[i] + (variance > 0 ? std::log(precision[i]) / 2 : -log_std) - kernels::kHalfLog2Pi;
        mean[i] = all[k + i * d + j];
      }
      solve({1, k, 1, false, log_height.data(), mean.data(), precision.data()}, levels,
            scores.const_data_ptr<double>(), quantiles.data() + j * levels.size());
    }
    return std::span<const float>(quantiles);
  };
}

RowPath DensityModel::row_path(const std::vector<double>& levels) const {
  const std::optional<NormalNetwork> network = as_network();
  return network ? PlannedNormals(std::array{PlannedNormals::Part{*network}}, {0, 1}).row_path(levels)
                 : RowPath{};
}

}  // namespace credence
