#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace credence::readers {

/// Fills at most so many bytes, and returns how many: none at the end.
using Read = std::function<std::size_t(char*, std::size_t)>;

/// The bytes of a file, a .gz or .bz2 file or a pipe. With an `encoding`, they are converted from it to
/// UTF-8.
Read open_bytes(const std::filesystem::path& path, const std::string& source, const std::string& encoding);

}  // namespace credence::readers
