#include <ATen/Parallel.h>

#include "credence/training/inference/inference.h"
#include "credence/training/loop/parallel.h"

namespace credence {

namespace {

/// Returns the function from an unconstrained vector to the log density and the reported values.
TensorFunction density_and_values(const std::shared_ptr<const LatentSpace>& space, const Conditioned& problem,
                                  const std::shared_ptr<std::vector<Variable>>& variables) {
  return [=](const Tensor& free) {
    const LatentSpace::Evaluation found = space->evaluate(problem, free);
    std::vector<Tensor> results{found.log_joint};
    // The first call, which comes before there are threads, tells the variables.
    for (const bool is_first = variables->empty(); const auto& [name, value] : found.values) {
      results.push_back(value);
      if (is_first) variables->push_back({name, value.sizes().vec()});
    }
    return results;
  };
}

}  // namespace

Problem::Problem(const Model& model, const Observations& observed)
    : Problem(Conditioned{model, observed}, LatentSpace({model, observed})) {}

Problem::Problem(Conditioned problem, LatentSpace space)
    : conditioned_(std::move(problem)), space_(std::make_shared<const LatentSpace>(std::move(space))) {
  size_ = space_->size();
  const auto variables = std::make_shared<std::vector<Variable>>();
  Compiled compiled = compile_with_values(density_and_values(space_, conditioned_, variables), size_);
  density_ = [density = std::move(compiled.density)](std::uint64_t /*seed*/) { return density; };
  variables_ = *variables;
  values_ = std::move(compiled.values);
  path_ = compiled.path;
}

Problem::Problem(LogDensity density, std::int64_t size)
    : size_(size), density_([density = std::move(density)](std::uint64_t /*seed*/) { return density; }) {}

Problem::Problem(const std::function<Conditioned(Rng&)>& minibatch) {
  Rng first(0);
  const Conditioned any = minibatch(first);
  *this = Problem(any.model, any.observed);
  density_ = [minibatch, space = space_](std::uint64_t seed) {
    return differentiate(
        [=, rng = Rng(seed)](const Tensor& free) mutable { return space->log_joint(minibatch(rng), free); });
  };
  path_ = "autograd: its data change";
  noisy_ = true;
}

Problem::operator const Conditioned&() const {
  if (!space_)
    throw std::invalid_argument("this takes a problem that was made from a model, and not from a density");
  return conditioned_;
}

Vector Problem::start_at(const Observations& values) const {
  const Conditioned& problem = *this;
  return vector_of(space_->free_of(problem, values));
}

std::optional<Problem> Problem::recentered(const Posterior& posterior) const {
  constexpr std::int64_t kEnoughDraws = 200;
  const auto is_reported = [&](const std::string& name) {
    return std::ranges::contains(posterior.draws.variables, name, &Variable::name);
  };
  if (!space_ || reported_ || !std::ranges::all_of(space_->names(), is_reported)) return std::nullopt;
  const Tensor draws = posterior.flattened(space_->names());
  std::optional<LatentSpace> space = space_->recentered(
      conditioned_, draws.slice(0, 0, draws.size(0), 1 + (draws.size(0) - 1) / kEnoughDraws));
  if (!space) return std::nullopt;
  return Problem(conditioned_, *std::move(space));
}

std::string Problem::impossible_node(const Vector& free) const {
  if (!space_) return {};
  const at::NoGradGuard no_grad;
  for (const auto& [name, term] : space_->evaluate(conditioned_, tensor_of(free)).terms) {
    if (!std::isfinite(term.item<double>())) return name;
  }
  return {};
}

Problem& Problem::report(std::string name, std::vector<std::string> labels,
                         std::function<Tensor(const Tensor&)> function) {
  name_ = std::move(name);
  labels_ = std::move(labels);
  reported_ = std::move(function);
  return *this;
}

Problem& Problem::report_only(std::string_view node, std::vector<Variable> as) {
  const auto found = std::ranges::find(variables_, node, &Variable::name);
  if (found == variables_.end() || found->size() != Draws{as, {}}.width())
    throw std::invalid_argument(c10::str("the model has no node '", node, "' of that size"));
  values_ = [all = std::move(values_), first = Draws{{variables_.begin(), found}, {}}.width(),
             count = found->size()](std::span<const double> free) { return all(free).subspan(first, count); };
  variables_ = std::move(as);
  return *this;
}

Draws Problem::named(std::vector<Chain> chains) const {
  if (reported_) {
    for (Chain& chain : chains)
      chain.values = vector_of(reported_(tensor_of(chain.values).view({-1, size_})));
    return {{{name_, {std::ssize(labels_)}}}, std::move(chains)};
  }
  if (!values_) return {{{name_, {size_}}}, std::move(chains)};
  Draws draws{variables_, {}};
  on_own_threads(std::ssize(chains), [&](std::int64_t number) {
    const VectorFunction own = VectorFunction(values_);
    const Vector free = std::exchange(chains[number].values, {});
    Vector& named = chains[number].values;
    named.reserve(free.size() / size_ * draws.width());
    for (std::size_t first = 0; first < free.size(); first += size_) {
      const std::span<const double> values = own(std::span(free).subspan(first, size_));
      if (std::ssize(values) != draws.width())
        throw std::invalid_argument("the model's nodes change their shapes from draw to draw");
      named.insert(named.end(), values.begin(), values.end());
    }
  });
  draws.chains = std::move(chains);
  return draws;
}

Tensor Posterior::flattened(const std::vector<std::string>& names) const {
  std::vector<Tensor> columns;
  for (const std::string& name : names) {
    const Tensor own = (*this)[name];
    columns.push_back(own.view({own.size(0), -1}));
  }
  return at::cat(columns, 1);
}

Tensor Posterior::operator[](std::string_view name) const {
  std::string names;
  for (std::int64_t first = 0; const Variable& variable : draws.variables) {
    names += " '" + variable.name + "'";
    first += variable.size();
    if (variable.name != name) continue;
    std::vector<Tensor> parts;
    parts.reserve(draws.chains.size());
    for (const Chain& chain : draws.chains) {
      // The view is only read.
      const Tensor all = at::from_blob(const_cast<double*>(chain.values.data()),
                                       {draws.length(), draws.width()}, at::kDouble);
      parts.push_back(all.slice(1, first - variable.size(), first));
    }
    Shape shape = variable.shape;
    shape.insert(shape.begin(), draws.length() * std::ssize(draws.chains));
    return at::cat(parts).reshape(shape);
  }
  throw std::invalid_argument(c10::str("the posterior has no variable '", name, "'; it has", names));
}

}  // namespace credence
