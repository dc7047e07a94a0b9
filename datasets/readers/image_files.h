#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "credence/datasets/table.h"

namespace credence::readers {

inline constexpr std::int64_t kMaxImageValues = std::int64_t{1} << 22U;
inline constexpr std::int64_t kMaxImageSetBytes = std::int64_t{8} << 30U;

/// Refuses sizes of zero and sizes beyond the limits, before anything is allocated for them.
void check_image_sizes(const std::filesystem::path& source, std::int64_t count, const ImageShape& shape);

/// What a folder holds, in sorted order and without hidden entries.
std::vector<std::filesystem::path> visible_entries(const std::filesystem::path& folder);

/// The column "label", whose levels are in order of length and then of text, so that 2 comes before 10.
/// An empty label is missing.
Column label_column(std::span<const std::string> labels);

}  // namespace credence::readers
