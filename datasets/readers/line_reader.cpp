#include "credence/datasets/readers/line_reader.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/result.h>
#include <arrow/util/compression.h>
#include <arrow/util/utf8.h>
#include <fmt/format.h>

#include "credence/datasets/table.h"

namespace credence::readers {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{1} << 16U;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

using Read = std::function<std::size_t(char*, std::size_t)>;

template <typename T>
T unwrap(arrow::Result<T> result, const std::string& source) {
  if (!result.ok()) cannot_read(source, result.status().message());
  return std::move(result).ValueUnsafe();
}

Read open_gzip(const std::string& source) {
  const std::shared_ptr codec = unwrap(arrow::util::Codec::Create(arrow::Compression::GZIP), source);
  const auto file = unwrap(arrow::io::ReadableFile::Open(source), source);
  const auto stream = unwrap(arrow::io::CompressedInputStream::Make(codec.get(), file), source);
  return [codec, stream, source](char* out, std::size_t size) {
    return static_cast<std::size_t>(unwrap(stream->Read(static_cast<std::int64_t>(size), out), source));
  };
}

// Arrow's own files must be seekable, which rules out pipes.
Read open_plain(const std::string& source) {
  const auto file = std::make_shared<std::ifstream>(source, std::ios::binary);
  if (!*file) cannot_read(source, std::generic_category().message(errno));
  return [file, source](char* out, std::size_t size) {
    if (file->read(out, static_cast<std::streamsize>(size)).bad()) cannot_read(source, "input error");
    return static_cast<std::size_t>(file->gcount());
  };
}

}  // namespace

void cannot_read(const std::string& source, std::string_view cause) {
  throw std::invalid_argument(fmt::format("cannot read {}: {}", source, cause));
}

void refuse(std::string_view source, std::int64_t line, std::string_view problem) {
  throw std::invalid_argument(fmt::format("{}, line {}: {}", source, line, problem));
}

LineReader::LineReader(const std::filesystem::path& path) : source_(path.string()) {
  std::error_code reported_on_opening;
  if (std::filesystem::is_directory(path, reported_on_opening))
    cannot_read(source_, "it is a folder, not a table");
  read_ = fold(path.extension().string()) == ".gz" ? open_gzip(source_) : open_plain(source_);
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
    refuse(
        source_, line_,
        "this is not UTF-8 text, but binary data (a NUL byte, a workbook, an archive) or another encoding; "
        "save the table as \"CSV UTF-8\"");
  }
  return text;
}

void LineReader::rewind() {
  position_ = 0;
  line_ = 0;
}

}  // namespace credence::readers
