#pragma once

#include <filesystem>

#include "credence/datasets/readers/image_reader.h"

namespace credence::readers {

/// Whether the name is that of a picture in any common format. All but PNG are refused when they are read.
bool has_picture_name(const std::filesystem::path& file);

/// Reads one PNG file, or those of a folder, with the names of its subfolders as labels.
Table read_pngs(const std::filesystem::path& path, Part part);

}  // namespace credence::readers
