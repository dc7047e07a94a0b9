#pragma once

#include <cstdint>
#include <vector>

namespace credence {

struct ImageShape {
  std::int64_t channels = 1;  ///< 1 for grey, 3 for colour.
  std::int64_t height = 0;
  std::int64_t width = 0;

  [[nodiscard]] std::int64_t size() const { return channels * height * width; }
  bool operator==(const ImageShape&) const = default;
};

/// Images of one shape, as [count, channels, height, width].
struct Images {
  ImageShape shape;
  std::vector<std::uint8_t> pixels;

  [[nodiscard]] std::int64_t count() const {
    return pixels.empty() ? 0 : static_cast<std::int64_t>(pixels.size()) / shape.size();
  }
};

}  // namespace credence
