#pragma once

#include <filesystem>

#include "credence/datasets/table.h"

namespace credence {

struct GlyphOptions {
  std::int64_t size = 32;
  /// By default the `most` commonest: of fonts their Chinese characters and punctuation, and of folders any.
  std::u32string characters{};
  std::int64_t most = 3000;
  /// Unicode's Unihan files, plain or .bz2. Without them radicals and strokes are missing.
  std::filesystem::path unihan = "/usr/share/unicode";
};

/// Reads a folder that has a font file or a subfolder for each style, or one such style. A subfolder has a
/// PNG file for each character, named as 永.png or U+6C38.png. The table has square images of ink, 255 on 0,
/// and the columns "style", "character", "radical" and "strokes". A character that a style lacks has no row.
Table read_glyphs(const std::filesystem::path& path, const GlyphOptions& options = {});

/// The same kind of images, of any characters: a PNG file, all those of a folder, or five of a font.
Table read_examples(const std::filesystem::path& path, const GlyphOptions& options = {});

}  // namespace credence
