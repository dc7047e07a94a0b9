#include "credence/training/samplers/draws.h"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace credence {
namespace {

/// Returns the indices, counted from 1, of a variable's element `i` in row-major order.
std::vector<std::int64_t> indices_of(const Variable& variable, std::int64_t i) {
  std::vector<std::int64_t> indices(variable.shape.size());
  for (std::size_t axis = indices.size(); axis-- > 0; i /= variable.shape[axis])
    indices[axis] = i % variable.shape[axis] + 1;
  return indices;
}

/// Returns the row-major position of the element that comes at `i` in column-major order, which is CmdStan's.
std::int64_t from_column_major(const Variable& variable, std::int64_t i) {
  std::int64_t position = 0;
  for (const std::int64_t size : variable.shape) {
    position = position * size + i % size;
    i /= size;
  }
  return position;
}

}  // namespace

std::int64_t Draws::width() const {
  return std::transform_reduce(variables.begin(), variables.end(), std::int64_t{0}, std::plus{},
                               std::mem_fn(&Variable::size));
}

std::vector<std::string> Draws::names() const {
  std::vector<std::string> all;
  for (const Variable& variable : variables) {
    for (std::int64_t i = 0; i < variable.size(); ++i) {
      all.push_back(variable.shape.empty()
                        ? variable.name
                        : fmt::format("{}[{}]", variable.name, fmt::join(indices_of(variable, i), ",")));
    }
  }
  return all;
}

std::string Draws::stan_csv(std::size_t chain) const {
  const Chain& own = chains.at(chain);
  // CmdStan's readers look for these settings.
  std::string text = fmt::format(
      "# stan_version_major = 2\n# stan_version_minor = 39\n# stan_version_patch = 0\n# model = credence\n"
      "# method = sample\n# num_samples = {}\n# num_warmup = 0\n# save_warmup = 0\n# thin = 1\n# id = {}\n",
      length(), chain + 1);
  if (!own.transitions.empty())
    text += "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,";
  std::vector<std::int64_t> order;
  for (Variable variable : variables) {
    std::ranges::replace_if(
        variable.name, [](unsigned char c) { return c < 0x80 && std::isalnum(c) == 0; }, '_');
    for (std::int64_t i = 0, first = std::ssize(order); i < variable.size(); ++i) {
      order.push_back(first + from_column_major(variable, i));
      text += fmt::format("{}{}{},", variable.name, variable.shape.empty() ? "" : ".",
                          fmt::join(indices_of(variable, order.back() - first), "."));
    }
  }
  text.back() = '\n';
  const std::int64_t numbers = width();
  for (std::int64_t i = 0; i < length(); ++i) {
    if (!own.transitions.empty()) {
      const Transition& step = own.transitions[i];
      text += fmt::format("{},{},{},{},{},{:d},{},", step.log_density, step.acceptance, step.step_size,
                          step.depth, step.leapfrogs, step.divergent, step.energy);
    }
    for (const std::int64_t j : order)
      fmt::format_to(std::back_inserter(text), "{},", own.values[i * numbers + j]);
    text.back() = '\n';
  }
  return text;
}

}  // namespace credence
