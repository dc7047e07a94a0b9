#include "credence/datasets/readers/image_reader.h"

#include <system_error>

#include "credence/datasets/readers/idx.h"
#include "credence/datasets/readers/line_reader.h"
#include "credence/datasets/readers/mnist.h"
#include "credence/datasets/readers/png_files.h"

namespace credence {

namespace fs = std::filesystem;

namespace {

bool names_mnist(const fs::path& path) { return path == "mnist" && !fs::exists(path); }

}  // namespace

bool names_images(const fs::path& path) {
  std::error_code reported_on_reading;
  return fs::is_directory(path, reported_on_reading) || readers::has_idx_name(path) ||
         readers::has_picture_name(path) || names_mnist(path);
}

Table read_images(const fs::path& path, Part part) {
  const fs::path found = names_mnist(path) ? readers::cached_mnist() : path;
  try {
    if (fs::is_directory(found)) {
      const auto idx = readers::find_idx_images(found, part);
      return idx ? readers::read_idx(*idx) : readers::read_pngs(found, part);
    }
    return readers::has_picture_name(found) ? readers::read_pngs(found, part) : readers::read_idx(found);
  } catch (const fs::filesystem_error& error) {
    readers::cannot_read(error.path1(), error.code().message());
  }
}

}  // namespace credence
