#include "credence/apps/bench/workloads.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "credence/models/bnn.h"
#include "credence/models/flow.h"
#include "credence/models/logistic.h"
#include "credence/models/mdn.h"
#include "credence/models/vae.h"

namespace credence::apps {
namespace {

Tensor normal(Rng& rng, std::int64_t rows, std::int64_t columns) {
  return rng.normal_like(at::empty({rows, columns}));
}

/// A smooth function of x, with a little noise.
Tensor signal(Rng& rng, const Tensor& x, std::int64_t outputs) {
  const Tensor mix = normal(rng, x.size(1), outputs) / std::sqrt(x.size(1));
  return (2 * x.mm(mix)).sin() + 0.1 * normal(rng, x.size(0), outputs);
}

/// Starts every layer as the peers do.
Workload of_network(std::shared_ptr<Trainable> model, Batch data, std::int64_t batch, Rng& rng) {
  std::int64_t weights = 0;
  for (const Tensor& parameter : model->parameters()) {
    const bool is_matrix = parameter.dim() == 2;
    parameter.detach().copy_(
        rng.parameter(parameter.sizes(), is_matrix ? 1 / std::sqrt(parameter.size(1)) : 0));
    if (is_matrix) weights += parameter.numel();
  }
  return {std::move(model), std::move(data), batch, batch * weights};
}

Workload mdn(Rng& rng, MdnOptions options, std::int64_t rows, std::int64_t batch) {
  options.covariance = Covariance::diagonal;
  const Tensor x = normal(rng, rows, options.inputs);
  const Tensor y = signal(rng, x, options.targets) + normal(rng, rows, 1).sign();
  return of_network(std::make_shared<MdnImpl>(options, rng), {x, y}, batch, rng);
}

Workload logistic(Rng& rng, std::int64_t inputs, std::int64_t rows, std::int64_t batch,
                  std::int64_t samples) {
  const Tensor x = normal(rng, rows, inputs);
  const Tensor logit = x.mm(normal(rng, inputs, 1)) / std::sqrt(inputs);
  const LogisticOptions options{
      .inputs = inputs, .rows = rows, .intercept_std = std::nullopt, .samples = samples};
  return {std::make_shared<DiagonalLogistic>(options, rng),
          {x, Bernoulli{logits(logit)}.sample(rng)},
          batch,
          batch * inputs * samples};
}

Workload bnn(Rng& rng, BnnOptions options, std::int64_t batch, std::int64_t draws) {
  options.method = BnnMethod::vi;
  options.activation = Activation::relu;
  options.noise = Noise::constant;
  options.prior_std = 1;
  const Tensor x = normal(rng, options.rows, options.inputs);
  const std::int64_t weights = (options.inputs + 1) * options.hidden.at(0);
  return {std::make_shared<BnnImpl>(options, rng),
          {x, signal(rng, x, 1)},
          batch,
          draws * batch * weights,
          1,
          draws};
}

Workload vae(Rng& rng, const VaeOptions& options, std::int64_t batch) {
  const Tensor pixels = 255.0F * (signal(rng, normal(rng, 20'000, 8), 784) > 0.7);
  Workload workload = of_network(std::make_shared<VaeImpl>(options, rng), {pixels}, batch, rng);
  workload.data_scale = 255;
  return workload;
}

Workload nice(Rng& rng, std::int64_t size, std::int64_t layers, std::vector<std::int64_t> hidden,
              std::int64_t batch) {
  const Tensor y = signal(rng, normal(rng, 20'000, 1 + size / 100), size);
  const FlowOptions options{
      0, size, {.coupling = Coupling::additive, .layers = layers, .hidden = std::move(hidden)}};
  return of_network(std::make_shared<FlowImpl>(options, rng), {y.narrow(1, 0, 0), y}, batch, rng);
}

struct Entry {
  std::string name;
  bool standard;
  Workload (*make)(Rng&);
};

const std::vector<Entry>& entries() {
  using enum Activation;
  static const std::vector<Entry> all{
      {"mdn-small", true, [](Rng& rng) { return mdn(rng, {1, 1, 3, {20}, tanh}, 1000, 256); }},
      {"mdn-wide", true, [](Rng& rng) { return mdn(rng, {8, 2, 10, {128, 128}, relu}, 50'000, 512); }},
      {"logistic", true, [](Rng& rng) { return logistic(rng, 54, 100'000, 512, 8); }},
      {"bnn", true, [](Rng& rng) { return bnn(rng, {.inputs = 13, .rows = 5000, .hidden = {50}}, 32, 10); }},
      {"flow-small", true, [](Rng& rng) { return nice(rng, 2, 8, {64, 64}, 256); }},
      {"vae", true,
       [](Rng& rng) {
         return vae(rng, {.latents = 40, .hidden = {500, 500}, .activation = relu, .prior = Prior::standard},
                    128);
       }},
      {"nice", true, [](Rng& rng) { return nice(rng, 784, 4, std::vector<std::int64_t>(5, 1000), 200); }},
      {"mdn-odd", false, [](Rng& rng) { return mdn(rng, {13, 3, 7, {50, 37}, tanh}, 5000, 100); }},
      {"mdn-deep", false,
       [](Rng& rng) { return mdn(rng, {30, 1, 5, {256, 256, 256, 256}, relu}, 20'000, 32); }},
      {"mdn-big-batch", false, [](Rng& rng) { return mdn(rng, {4, 1, 4, {32, 32}, relu}, 200'000, 4096); }},
  };
  return all;
}

}  // namespace

std::vector<std::string> workload_names(bool only_standard) {
  std::vector<std::string> names;
  for (const Entry& entry : entries()) {
    if (entry.standard || !only_standard) names.push_back(entry.name);
  }
  return names;
}

Workload make_workload(const std::string& name, std::uint64_t seed) {
  const auto found = std::ranges::find(entries(), name, &Entry::name);
  if (found == entries().end()) {
    throw std::invalid_argument(fmt::format("there is no workload '{}'; choose from {}", name,
                                            fmt::join(workload_names(false), ", ")));
  }
  Rng rng(seed);
  return found->make(rng);
}

}  // namespace credence::apps
