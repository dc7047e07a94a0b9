#include "credence/datasets/output_file.h"

#include <cerrno>
#include <random>
#include <stdexcept>
#include <system_error>

#include <fmt/format.h>
#include <unistd.h>

namespace credence {

namespace fs = std::filesystem;

OutputFile::OutputFile(const fs::path& path) : path_(path) {
  std::error_code unknown;
  const fs::file_status existing = fs::status(path, unknown);
  if (fs::is_regular_file(existing)) path_ = fs::canonical(path);  // Replace a link's target, not the link.
  if (path.has_filename() && (fs::is_regular_file(existing) || !fs::exists(existing))) {
    temporary_ = fmt::format("{}.{:08x}.partial", path_.string(), std::random_device{}());
  }
  file_ = temporary_.empty() ? std::fopen(path_.c_str(), "wb") : std::fopen(temporary_.c_str(), "wbx");
  if (file_ == nullptr) {
    throw std::invalid_argument(
        fmt::format("cannot write '{}': {}", path.string(), std::generic_category().message(errno)));
  }
  if (fs::is_regular_file(existing)) fs::permissions(temporary_, existing.permissions(), unknown);
}

OutputFile::~OutputFile() {
  if (file_ != stdout) std::fclose(file_);
  std::error_code ignored;
  if (!temporary_.empty()) fs::remove(temporary_, ignored);
}

void OutputFile::write(std::string_view bytes) {
  check(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

void OutputFile::commit() {
  check(std::fflush(file_) == 0);
  if (temporary_.empty()) return;
  check(fsync(fileno(file_)) == 0);
  fs::rename(temporary_, path_);
  temporary_.clear();
}

void OutputFile::check(bool succeeded) const {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace credence
