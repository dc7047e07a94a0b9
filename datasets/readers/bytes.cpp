#include "credence/datasets/readers/bytes.h"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <fmt/format.h>
#include <iconv.h>

#include "credence/datasets/readers/arrow_result.h"
#include "credence/datasets/table.h"

namespace credence::readers {
namespace {

Read open_compressed(const std::string& source, arrow::Compression::type kind) {
  const std::shared_ptr codec = unwrap(arrow::util::Codec::Create(kind), source);
  const auto file = unwrap(arrow::io::ReadableFile::Open(source), source);
  const auto stream = unwrap(arrow::io::CompressedInputStream::Make(codec.get(), file), source);
  return [codec, stream, source](char* out, std::size_t size) {
    return static_cast<std::size_t>(unwrap(stream->Read(static_cast<std::int64_t>(size), out), source));
  };
}

// Arrow's own files must be seekable, which rules out pipes.
Read open_plain(const std::filesystem::path& path, const std::string& source) {
  std::FILE* opened = path == "-" ? stdin : std::fopen(path.c_str(), "rb");
  if (opened == nullptr) cannot_read(source, std::generic_category().message(errno));
  const std::shared_ptr<std::FILE> file(opened,
                                        [](std::FILE* own) { return own == stdin ? 0 : std::fclose(own); });
  return [file, source](char* out, std::size_t size) {
    const std::size_t count = std::fread(out, 1, size, file.get());
    if (std::ferror(file.get()) != 0) cannot_read(source, std::generic_category().message(errno));
    return count;
  };
}

Read decoded(Read raw, const std::string& source, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1 ||
      encoding.find('/') != std::string::npos)  // "//IGNORE" would drop bytes.
    throw std::invalid_argument(fmt::format(
        "there is no encoding '{}'; some are windows-1252, latin1, utf-16 and gb18030", encoding));
  const std::shared_ptr<void> converter(opened, iconv_close);
  return [=, raw = std::move(raw), left = std::string()](char* out, std::size_t size) mutable {
    const std::size_t kept = left.size();  // the start of a character
    left.resize(kept + size / 8);
    const std::size_t fresh = raw(&left[kept], size / 8);
    char* in = left.data();
    std::size_t unread = kept + fresh, room = size;
    if (iconv(converter.get(), &in, &unread, &out, &room) == SIZE_MAX &&
        (errno != EINVAL || fresh < size / 8))
      cannot_read(source, fmt::format("it is not {} text", encoding));
    left = std::string(in, unread);
    return size - room;
  };
}

}  // namespace

Read open_bytes(const std::filesystem::path& path, const std::string& source, const std::string& encoding) {
  const std::string extension = fold(path.extension().string());
  Read raw =
      extension == ".gz" || extension == ".bz2"
          ? open_compressed(source, extension == ".gz" ? arrow::Compression::GZIP : arrow::Compression::BZ2)
          : open_plain(path, source);
  return encoding.empty() ? raw : decoded(std::move(raw), source, encoding);
}

}  // namespace credence::readers
