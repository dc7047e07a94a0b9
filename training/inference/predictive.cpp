#include "credence/training/inference/predictive.h"

#include <ranges>

#include <ATen/Parallel.h>

#include "credence/training/loop/parallel.h"

namespace credence {
namespace {

/// Runs the model once for each draw, and stacks the values of the nodes that it drew. `given` gives a run
/// the values that it is not to draw.
Observations simulate(const Conditioned& problem, std::int64_t draws, std::uint64_t seed,
                      const std::function<BayesianNet::Filler(std::int64_t)>& given) {
  if (draws < 1) throw std::invalid_argument("draws must be 1 or more");
  std::vector<Observations> runs(draws);
  const auto run = [&](std::int64_t draw) {
    const at::NoGradGuard no_grad;
    Rng rng(kernels::derive(seed, draw));
    BayesianNet net({}, rng, given ? given(draw) : nullptr);
    net.draw_like(problem.observed);
    net.run(problem.model);
    for (const BayesianNet::Node& node : net.nodes()) {
      if (node.is_term && !given)
        throw std::invalid_argument("node '" + node.name +
                                    "': a term that is added to the log density has no draws");
      if (!node.is_term) runs[draw][node.name] = node.value;
    }
    runs[draw].insert(net.deterministics().begin(), net.deterministics().end());
  };
  in_parallel(draws, at::get_num_threads(), run, /*alone=*/true);
  Observations all;
  for (const std::string& name : runs[0] | std::views::keys) {
    std::vector<Tensor> values(draws);
    std::ranges::transform(runs, values.begin(), [&](const Observations& own) { return own.at(name); });
    all[name] = at::stack(values);
  }
  return all;
}

Observations draws_by_name(const Posterior& posterior) {
  Observations all;
  for (const Variable& variable : posterior.draws.variables) all[variable.name] = posterior[variable.name];
  return all;
}

}  // namespace

Observations prior_predictive(const Conditioned& problem, std::int64_t draws, std::uint64_t seed) {
  return simulate(problem, draws, seed, {});
}

Observations posterior_predictive(const Conditioned& problem, const Posterior& posterior,
                                  std::uint64_t seed) {
  const Observations known = draws_by_name(posterior);
  const auto given = [&](std::int64_t draw) -> BayesianNet::Filler {
    return [&known, draw](const std::string& name, const Support&, BayesianNet::Example example) {
      const auto found = known.find(name);
      return found == known.end() ? Tensor{} : found->second[draw].to(example().options());
    };
  };
  Observations all = simulate(problem, known.begin()->second.size(0), seed, given);
  // A deterministic node stays, since for new rows it differs from the posterior's.
  Rng rng(0);
  BayesianNet net({}, rng, given(0));
  net.run(problem.model);
  for (const BayesianNet::Node& node : net.nodes()) {
    if (known.contains(node.name)) all.erase(node.name);
  }
  return all;
}

Observations log_likelihood(const Conditioned& problem, const Posterior& posterior) {
  if (problem.observed.empty()) throw std::invalid_argument("a likelihood needs an observation");
  const LatentSpace space(problem);
  const Tensor latents = posterior.flattened(space.names());
  const std::int64_t draws = latents.size(0);
  const TensorFunction function = [&](const Tensor& values) {
    const BayesianNet net = space.run_with(problem, values);
    std::vector<Tensor> terms;
    for (const std::string& name : problem.observed | std::views::keys) terms.push_back(net.log_prob(name));
    return terms;
  };
  const std::vector<Tensor> shapes = function(latents[0]);
  std::vector<std::int64_t> widths(shapes.size());
  std::ranges::transform(shapes, widths.begin(), &Tensor::numel);
  const std::int64_t width = std::reduce(widths.begin(), widths.end());
  if (width > 1'000'000'000 / draws)
    throw std::invalid_argument("draws times observations is limited to a billion");
  const VectorFunction compiled = compile_values(function, vector_of(latents[0]), vector_of(latents[-1]));
  const Tensor all = at::empty({draws, width}, at::kDouble);
  const std::span from(latents.const_data_ptr<double>(), latents.numel());
  at::parallel_for(
      0, draws, 100,
      [&, to = all.data_ptr<double>(), size = latents.size(1)](std::int64_t begin, std::int64_t end) {
        const VectorFunction own = VectorFunction(compiled);
        for (std::int64_t i = begin; i < end; ++i)
          std::ranges::copy(own(from.subspan(i * size, size)), to + i * width);
      });
  Observations found;
  const std::vector<Tensor> parts = all.split_with_sizes(widths, 1);
  for (std::size_t i = 0; const std::string& name : problem.observed | std::views::keys) {
    Shape shape = shapes[i].sizes().vec();
    shape.insert(shape.begin(), draws);
    found[name] = parts[i++].reshape(shape);
  }
  return found;
}

Loo loo(const Conditioned& problem, const Posterior& posterior) {
  std::vector<Tensor> parts;
  for (const auto& [name, values] : log_likelihood(problem, posterior))
    parts.push_back(values.reshape({values.size(0), -1}));
  const Tensor all = parts.size() == 1 ? parts[0].contiguous() : at::cat(parts, 1);
  return psis_loo(std::span(all.const_data_ptr<double>(), all.numel()), all.size(0));
}

}  // namespace credence
