#pragma once
// What the tests of distributions compare with: SciPy's values, and means of draws.

#include <nlohmann/json.hpp>

#include "credence/tests/support.h"

namespace credence::test {

inline nlohmann::json reference_named(const std::string& name) {
  static const auto all = nlohmann::json::parse(contents_of(CREDENCE_TESTS "/models/reference_values.json"));
  return all.at(name);
}

inline Tensor tensor_in(const nlohmann::json& field) {
  std::vector<double> numbers;
  std::istringstream words(field["numbers"].get<std::string>());
  for (std::string word; words >> word;) numbers.push_back(std::stod(word));
  return at::tensor(numbers, at::kDouble).view(field["shape"].get<std::vector<std::int64_t>>());
}

/// Whether the mean of draws [count, ...] is within 4.5 standard errors of `expected`.
inline ::testing::AssertionResult averages(const Tensor& draws, const Tensor& expected) {
  const Tensor z = (draws.mean(0) - expected) / (draws.std(0, true) / std::sqrt(draws.size(0)) + 1e-9);
  return number(z.abs().max()) < 4.5 ? ::testing::AssertionSuccess()
                                     : ::testing::AssertionFailure() << "z is " << z;
}

}  // namespace credence::test
