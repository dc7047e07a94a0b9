#include "credence/datasets/readers/line_reader.h"

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <arrow/util/utf8.h>
#include <fmt/format.h>

namespace credence::readers {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

void cannot_read(const std::string& source, std::string_view cause) {
  throw std::invalid_argument(fmt::format("cannot read {}: {}", source, cause));
}

void refuse(std::string_view source, std::int64_t line, std::string_view problem) {
  throw std::invalid_argument(fmt::format("{}, line {}: {}", source, line, problem));
}

LineReader::LineReader(const std::filesystem::path& path, const std::string& encoding)
    : source_(path == "-" ? "standard input" : path.string()) {
  std::error_code reported_on_opening;
  if (std::filesystem::is_directory(path, reported_on_opening))
    cannot_read(source_, "it is a folder, not a table");
  read_ = open_bytes(path, source_, encoding);
  arrow::util::InitializeUTF8();
  fill();
  if (buffer_.starts_with(kByteOrderMark)) buffer_.erase(0, kByteOrderMark.size());
}

bool LineReader::fill() {
  if (!keep_) buffer_.erase(0, std::exchange(position_, 0));
  const std::size_t start = buffer_.size();
  buffer_.resize(start + kChunkBytes);
  const std::size_t count = read_(&buffer_[start], kChunkBytes);
  buffer_.resize(start + count);
  if (after_return_ || buffer_.find('\r', start) != std::string::npos) {
    std::size_t end = start;
    for (const char c : std::string_view(buffer_).substr(start)) {
      if (c != '\n' || !after_return_) buffer_[end++] = c == '\r' ? '\n' : c;
      after_return_ = c == '\r';
    }
    buffer_.resize(end);
  }
  return count > 0;
}

std::optional<std::string_view> LineReader::next() {
  std::size_t length = 0;
  do {
    length = std::min(buffer_.find('\n', position_ + length), buffer_.size()) - position_;
    if (length > kMaxRowBytes) {
      refuse(source_, line_ + 1,
             fmt::format("the line is longer than the limit of {} MiB", kMaxRowBytes >> 20U));
    }
  } while (position_ + length == buffer_.size() && fill());
  if (position_ == buffer_.size()) return std::nullopt;

  const auto text = std::string_view(buffer_).substr(position_, length);
  position_ = std::min(position_ + length + 1, buffer_.size());
  ++line_;
  if (text.find('\0') != std::string_view::npos || !arrow::util::ValidateUTF8(text)) {
    refuse(source_, line_,
           "this is not UTF-8 text. Name its encoding, as in --encoding windows-1252 or utf-16; save a "
           "workbook as "
           "\"CSV UTF-8\"; end the name of a compressed or Parquet file in .gz or .parquet");
  }
  return text;
}

void LineReader::rewind() {
  position_ = 0;
  line_ = 0;
}

}  // namespace credence::readers
