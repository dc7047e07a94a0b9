#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace credence::readers {

/// For one file, both packed and unpacked.
inline constexpr std::size_t kMaxDownloadBytes = std::size_t{64} << 20U;

struct RemoteFile {
  std::string_view name;    ///< Of a gzip file.
  std::string_view sha256;  ///< Of its unpacked bytes, since mirrors pack them differently.
};

/// Downloads the files that `folder` lacks. Each appears whole and verified, or else `std::runtime_error` is
/// thrown. Exists only in builds that define CREDENCE_DOWNLOADS.
void download_missing(std::string_view base_url, std::span<const RemoteFile> files,
                      const std::filesystem::path& folder);

}  // namespace credence::readers
