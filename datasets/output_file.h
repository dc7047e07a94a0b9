#pragma once

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace credence {

/// A file that appears whole or not at all: it is written under a temporary name, and `commit` renames it.
/// A path that is no regular file, such as a pipe, is written directly.
class OutputFile {
 public:
  /// Throws `std::invalid_argument` if the file cannot be made there.
  explicit OutputFile(const std::filesystem::path& path);
  /// Writes to standard output.
  OutputFile() = default;
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  /// Both throw `std::system_error`, as when the disk is full.
  void write(std::string_view bytes);
  void commit();

 private:
  void check(bool succeeded) const;

  std::filesystem::path path_ = "standard output";
  std::filesystem::path temporary_;
  std::FILE* file_ = stdout;
};

/// Writes a whole file through `OutputFile`.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace credence
