#include "credence/datasets/characters.h"

#include <locale>
#include <stdexcept>

// The standard library deprecates its one converter, and has nothing in its place.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace credence {
namespace {

struct Utf8 : std::codecvt<char32_t, char, std::mbstate_t> {};

auto converted(const auto& convert) {
  try {
    std::wstring_convert<Utf8, char32_t> converter;
    return convert(converter);
  } catch (const std::range_error&) {
    throw std::invalid_argument("the text is not valid UTF-8");
  }
}

}  // namespace

std::u32string characters_of(std::string_view text) {
  return converted([&](auto& converter) { return converter.from_bytes(std::string(text)); });
}

std::string text_of(std::u32string_view characters) {
  return converted([&](auto& converter) { return converter.to_bytes(std::u32string(characters)); });
}

}  // namespace credence
