#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "credence/datasets/readers/bytes.h"

namespace credence::readers {

inline constexpr std::size_t kMaxRowBytes = std::size_t{16} << 20U;

/// Throws `std::invalid_argument` about a whole file.
[[noreturn]] void cannot_read(const std::string& source, std::string_view cause);

/// Throws `std::invalid_argument` about a line of a file, counted from 1 as a text editor does.
[[noreturn]] void refuse(std::string_view source, std::int64_t line, std::string_view problem);

/// The lines of a file, whatever their line ends.
class LineReader {
 public:
  /// See `open_bytes`.
  LineReader(const std::filesystem::path& path, const std::string& encoding);

  /// The next line without its end, valid until the next call.
  std::optional<std::string_view> next();

  /// Goes back to the first line. A pipe cannot seek, so the text is kept until `stop_keeping`.
  void rewind();
  void stop_keeping() { keep_ = false; }

  /// The number of the line last returned.
  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] const std::string& source() const { return source_; }

 private:
  bool fill();

  std::string source_;
  Read read_;
  std::string buffer_;  // Every line end in it is '\n'.
  std::size_t position_ = 0;
  std::int64_t line_ = 0;
  bool after_return_ = false;
  bool keep_ = true;
};

}  // namespace credence::readers
