#pragma once

#include <filesystem>
#include <map>

#include "credence/datasets/images.h"

namespace credence::readers {

using Glyphs = std::map<char32_t, std::vector<std::uint8_t>>;

bool has_font_name(const std::filesystem::path& file);

/// Those that the file's first font maps.
std::u32string characters_in_font(const std::filesystem::path& file);

/// Each in the middle of its square. Those that the font lacks, leaves blank or fills with a stand-in are
/// left out.
Glyphs render_font(const std::filesystem::path& file, std::u32string_view characters, std::int64_t size);

}  // namespace credence::readers
