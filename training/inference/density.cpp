#include "credence/training/inference/density.h"

#include <fmt/ranges.h>
#include <malloc.h>
#include <torch/csrc/autograd/autograd.h>

#include "credence/training/compiler/machine.h"
#include "credence/training/inference/recorder.h"

namespace credence {
namespace {

constexpr double kTolerance = 1e-3;  // The model may be in float32.

/// The allocator seldom reuses a freed tensor's block for another of the same size, since it asks for room to
/// align it. Without this, each run of a large model would add to the peak.
void release_memory() { malloc_trim(0); }

Vector elements_of(std::span<const Tensor> tensors) {
  Vector all;
  for (const Tensor& tensor : tensors) std::ranges::copy(vector_of(tensor), std::back_inserter(all));
  return all;
}

/// Returns the results from `first` on, by running the function.
VectorFunction run_as_it_is(const TensorFunction& function, std::size_t first) {
  return [=, kept = Vector()](std::span<const double> x) mutable -> std::span<const double> {
    const at::NoGradGuard no_grad;
    const std::vector<Tensor> results = function(tensor_of(x));
    return kept = elements_of(std::span(results).subspan(first));
  };
}

VectorFunction run_compiled(compiler::Graph& graph, std::span<const inference::Term> results) {
  if (std::ranges::all_of(results, [](const inference::Term& term) { return term.numel() == 0; }))
    return [](std::span<const double> /*x*/) { return std::span<const double>(); };
  const compiler::Value all = inference::laid_out(graph, results);
  return [machine = compiler::Machine::of_values(graph, all)](std::span<const double> x) mutable {
    return machine.values(x);
  };
}

bool agree(std::span<const double> found, std::span<const double> expected) {
  return std::ranges::equal(found, expected, [](double a, double b) {
    return !std::isfinite(b) || std::abs(a - b) <= kTolerance * (1 + std::abs(b));
  });
}

/// What a function gives at a point that it was not recorded at. A recording would differ there if the
/// function read a tensor's memory directly, which the recorder cannot see.
struct Probe {
  Vector x;
  double log_density;
  Vector values{}, gradient{};

  [[nodiscard]] bool confirms(const Compiled& compiled) const {
    Vector error(x.size());
    if (!(std::abs(compiled.density(x, error) - log_density) <= 1e-5 * std::abs(log_density) + kTolerance))
      return false;
    if (!agree(compiled.values(x), values)) return false;
    if (gradient.empty()) return true;
    samplers::add_scaled(error, -1, gradient);
    return samplers::dot(error, error) <=
           kTolerance * kTolerance * (1e-6 + samplers::dot(gradient, gradient));
  }
};

/// Returns two probes where the density is finite, or fewer if those are hard to find.
std::vector<Probe> probe(const TensorFunction& function, std::int64_t size, bool with_gradient) {
  samplers::Random random(1);
  std::vector<Probe> found;
  for (int trial = 0; trial < 40 && found.size() < 2; ++trial) {
    Vector x(size);
    for (double& value : x) value = (trial < 20 ? 3 : 0.4) * (random.uniform() - 0.5);
    const at::AutoGradMode mode(with_gradient && found.empty());
    const Tensor point = tensor_of(x).requires_grad_();
    try {
      if (!with_gradient) release_memory();
      const std::vector<Tensor> results = function(point);
      Probe own{x, results[0].item<double>(), elements_of(std::span(results).subspan(1))};
      if (at::GradMode::is_enabled() && results[0].requires_grad())
        own.gradient = vector_of(torch::autograd::grad({results[0].sum()}, {point}, {}, {}, false, true)[0]);
      if (std::isfinite(own.log_density + samplers::dot(own.gradient, own.gradient)))
        found.push_back(std::move(own));
    } catch (const c10::LinAlgError&) {
      continue;
    }
  }
  return found;
}

/// Records the function where its matrices can be factored.
inference::Recording record_somewhere(compiler::Graph& graph, const TensorFunction& function,
                                      std::int64_t size) {
  Tensor x = at::linspace(-0.3, 0.4, size, at::kDouble);
  Rng rng(0);
  for (int trial = 0; trial < 20; ++trial, x = rng.normal_like(x)) {
    try {
      return inference::record(graph, function, x);
    } catch (const c10::LinAlgError&) {
      graph = compiler::Graph(size);
    }
  }
  throw inference::NotRecordable("it factors a matrix that is singular wherever it was tried");
}

}  // namespace

LogDensity differentiate(TensorDensity function) {
  return [function = std::move(function)](std::span<const double> x, std::span<double> gradient) {
    const at::AutoGradMode with_grad(true);
    const Tensor point = tensor_of(x).requires_grad_();
    try {
      const Tensor value = function(point);
      if (value.numel() != 1 || !value.requires_grad())
        throw std::invalid_argument("a log density must be one number, which depends on its argument");
      std::ranges::copy(vector_of(torch::autograd::grad({value.sum()}, {point})[0]), gradient.begin());
      return value.item<double>();
    } catch (const c10::LinAlgError&) {  // A trajectory has strayed to where a covariance is singular.
      return -HUGE_VAL;
    }
  };
}

Compiled compile(const TensorDensity& function, std::int64_t size) {
  return compile_with_values([=](const Tensor& x) { return std::vector{function(x)}; }, size);
}

Compiled compile_with_values(const TensorFunction& function, std::int64_t size) {
  // Autograd keeps every intermediate tensor, so a model of more rows is checked by its values alone.
  constexpr int kMostRowsForAutograd = 100'000;
  const auto as_it_is = [&](const std::string& reason) {
    return Compiled{differentiate([=](const Tensor& x) { return function(x)[0]; }), "autograd: " + reason,
                    run_as_it_is(function, 1)};
  };
  try {
    release_memory();
    compiler::Graph graph(size);
    const auto [results, library_calls] = record_somewhere(graph, function, size);
    if (results.at(0).numel() != 1) throw std::invalid_argument("a log density must be one number");
    const bool is_large =
        std::ranges::max(graph.nodes(), {}, &compiler::Node::count).count > kMostRowsForAutograd;
    const std::vector<Probe> probes = probe(function, size, /*with_gradient=*/!is_large);
    if (is_large) release_memory();
    const Compiled compiled{
        compiler::Machine::of_density(graph, results[0][0]),
        library_calls.empty() ? "tape" : fmt::format("tape, which calls {}", fmt::join(library_calls, ", ")),
        run_compiled(graph, std::span(results).subspan(1))};
    if (probes.empty()) return as_it_is("it is not finite wherever it was tried");
    return std::ranges::all_of(probes, [&](const Probe& own) { return own.confirms(compiled); })
               ? compiled
               : as_it_is("a replay of its operations gives other numbers");
  } catch (const inference::NotRecordable& why) {
    return as_it_is(why.what());
  }
}

VectorFunction compile_values(const TensorFunction& function, const Vector& first, const Vector& second) {
  VectorFunction reference = run_as_it_is(function, 0);
  try {
    compiler::Graph graph(std::ssize(first));
    const VectorFunction compiled =
        run_compiled(graph, inference::record(graph, function, tensor_of(first)).results);
    return agree(compiled(second), reference(second)) ? compiled : reference;
  } catch (const inference::NotRecordable&) {
    return reference;
  }
}

}  // namespace credence
