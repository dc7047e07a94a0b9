#pragma once

#include <string>

#include "credence/datasets/images.h"

namespace credence {

/// The bytes of a PNG file that shows the images in a grid, by rows, with a thin gap between them.
std::string png_grid(const Images& images, std::int64_t columns);

/// A PNG file as a URL that a page can hold.
std::string png_data_url(std::string_view png);

}  // namespace credence
