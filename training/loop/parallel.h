#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>

#include "credence/training/ranks.h"

namespace credence {

/// Returns the number of threads for one of the `ranks` that share a machine's `cores`. LibTorch's `present`
/// count is only an upper limit, since under some launchers MKL has divided it among the ranks already.
inline int threads_of_a_rank(int present, int cores, int ranks) {
  return std::clamp(cores / ranks, 1, present);
}

/// Returns the whole cores that the control groups of this process allow it, if they set a quota. Threads
/// beyond those would be stopped in turn, while the others spin. `root` is where /proc and /sys are.
std::optional<int> cores_in_quota(const std::filesystem::path& root = "/");

/// Calls `body(i)` for 0 <= i < count, starting them in that order, on up to `jobs` threads. These divide the
/// caller's LibTorch threads among them. If `alone` is set, each call has just one, so that its result does
/// not depend on how many there are. After an exception no more calls start, and it is rethrown.
void in_parallel(std::int64_t count, std::int64_t jobs, const std::function<void(std::int64_t)>& body,
                 bool alone = false);

/// Does the same for those i that this rank owns.
inline void in_parallel(const Ranks& ranks, std::int64_t count, std::int64_t jobs,
                        const std::function<void(std::int64_t)>& body, bool alone = false) {
  in_parallel((count + ranks.size() - 1 - ranks.rank()) / ranks.size(), jobs,
              [&](std::int64_t i) { body(i * ranks.size() + ranks.rank()); }, alone);
}

/// Does as `in_parallel` with `alone` set, on LibTorch's own threads. Those spin for a while after each use,
/// and so would slow down new threads that have only milliseconds of work.
void on_own_threads(std::int64_t count, const std::function<void(std::int64_t)>& body);

/// Calls `body` with one LibTorch thread, so that its result does not depend on how many there are.
inline void alone(const std::function<void()>& body) {
  in_parallel(1, 1, [&](std::int64_t /*only*/) { body(); }, /*alone=*/true);
}

}  // namespace credence
