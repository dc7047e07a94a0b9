#pragma once

#include <filesystem>
#include <optional>

#include "credence/datasets/readers/image_reader.h"

namespace credence::readers {

bool has_idx_name(const std::filesystem::path& file);

/// The folder's IDX file of images for that part, or nothing if it has none at all.
std::optional<std::filesystem::path> find_idx_images(const std::filesystem::path& folder, Part part);

/// Reads an IDX file of images, and the matching file of labels if one lies beside it.
Table read_idx(const std::filesystem::path& file);

}  // namespace credence::readers
