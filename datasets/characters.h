#pragma once

#include <string>
#include <string_view>

namespace credence {

/// Between UTF-8 and characters. Both throw `std::invalid_argument` if the text is not Unicode.
std::u32string characters_of(std::string_view text);
std::string text_of(std::u32string_view characters);

}  // namespace credence
