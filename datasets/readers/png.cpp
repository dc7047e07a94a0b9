#include "credence/datasets/readers/png.h"

#include <algorithm>
#include <stdexcept>

#include <arrow/util/base64.h>
#include <fmt/format.h>
#include <png.h>

namespace credence {

std::string png_data_url(std::string_view png) {
  return "data:image/png;base64," + arrow::util::base64_encode(png);
}

std::string png_grid(const Images& images, std::int64_t columns) {
  constexpr std::int64_t kGap = 2;
  constexpr std::uint8_t kGapGrey = 128;
  const auto [channels, height, width] = images.shape;
  if (images.count() < 1 || columns < 1 || (channels != 1 && channels != 3))
    throw std::invalid_argument("a PNG grid needs an image of 1 or 3 channels, and a column");
  columns = std::min(columns, images.count());
  const std::int64_t grid_width = columns * (width + kGap) - kGap;
  const std::int64_t grid_height = (images.count() + columns - 1) / columns * (height + kGap) - kGap;

  std::vector<std::uint8_t> grid(grid_height * grid_width * channels, kGapGrey);
  auto pixel = images.pixels.begin();
  for (std::int64_t i = 0; i < images.count(); ++i) {
    const std::int64_t corner = i / columns * (height + kGap) * grid_width + i % columns * (width + kGap);
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      for (std::int64_t y = 0; y < height; ++y) {
        for (std::int64_t x = 0; x < width; ++x)
          grid[(corner + y * grid_width + x) * channels + channel] = *pixel++;
      }
    }
  }

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(grid_width);
  image.height = static_cast<png_uint_32>(grid_height);
  image.format = channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, grid.data(), 0, nullptr) == 0)
    throw std::runtime_error(fmt::format("cannot make the PNG image: {}", image.message));
  bytes.resize(size);
  return bytes;
}

}  // namespace credence
