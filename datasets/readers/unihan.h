#pragma once

#include <cmath>
#include <filesystem>
#include <unordered_map>

namespace credence::readers {

/// What Unicode's Unihan database says of a character.
struct Han {
  double radical = NAN, strokes = NAN;
  int frequency = 9, grade = 9;  ///< Lower is commoner, and learned earlier.
};

/// Empty if the folder has none of its files.
std::unordered_map<char32_t, Han> read_unihan(const std::filesystem::path& folder);

}  // namespace credence::readers
