#include "credence/datasets/readers/unihan.h"

#include <charconv>

#include "credence/datasets/readers/line_reader.h"

namespace credence::readers {
namespace {

/// The number that follows `key`, if the line has that.
std::optional<int> number_after(std::string_view line, std::string_view key, int base = 10) {
  const std::size_t at = line.find(key);
  int value = 0;
  if (at == std::string_view::npos || std::from_chars(std::to_address(line.begin() + at + key.size()),
                                                      std::to_address(line.end()), value, base)
                                              .ec != std::errc{})
    return std::nullopt;
  return value;
}

}  // namespace

std::unordered_map<char32_t, Han> read_unihan(const std::filesystem::path& folder) {
  std::unordered_map<char32_t, Han> all;
  for (const char* name : {"Unihan_IRGSources.txt", "Unihan_IRGSources.txt.bz2",
                           "Unihan_DictionaryLikeData.txt", "Unihan_DictionaryLikeData.txt.bz2"}) {
    if (folder.empty() || !std::filesystem::exists(folder / name)) continue;
    LineReader lines(folder / name, {});
    lines.stop_keeping();
    while (const auto line = lines.next()) {
      if (!line->starts_with("U+")) continue;
      Han& own = all[static_cast<char32_t>(number_after(*line, "U+", 16).value_or(0))];
      if (const auto radical = number_after(*line, "\tkRSUnicode\t")) own.radical = *radical;
      if (const auto strokes = number_after(*line, "\tkTotalStrokes\t")) own.strokes = *strokes;
      own.frequency = number_after(*line, "\tkFrequency\t").value_or(own.frequency);
      own.grade = number_after(*line, "\tkGradeLevel\t").value_or(own.grade);
    }
  }
  return all;
}

}  // namespace credence::readers
