#pragma once
// Writing with a style-vae.

#include "credence/training/pipeline/pipeline.h"

namespace credence {

/// The characters that the model can write. Throws `std::invalid_argument` if it is of another kind.
std::u32string characters_known(const Pipeline& model);

/// The one style, [latents], that these glyphs show together. Zeros are the average style, and the styles
/// between two others lie on the line that joins them.
Tensor style_of(const Pipeline& model, const Table& examples);

/// A glyph for each character of the UTF-8 text, as ink. A space is blank.
Images write_glyphs(const Pipeline& model, const Tensor& style, std::string_view text);

/// The glyphs as one picture, dark on white, in lines of at most `columns`. `lengths` are those of the
/// paragraphs.
Images page_of(const Images& glyphs, const std::vector<std::int64_t>& lengths, std::int64_t columns);

}  // namespace credence
