#include "credence/training/loop/parallel.h"

#include <atomic>
#include <fstream>
#include <future>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

namespace credence {

std::optional<int> cores_in_quota(const std::filesystem::path& root) {
  double least = HUGE_VAL;
  std::ifstream groups(root / "proc/self/cgroup");
  // A line is "number:controllers:path", and version 2 names no controller.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    // The quota of any group above this one binds it too, and a container sees its own at the top.
    for (std::filesystem::path own = std::filesystem::path(path).relative_path();; own = own.parent_path()) {
      const std::filesystem::path folder = root / "sys/fs/cgroup" / controllers / own;
      double quota = 0, period = 0;
      if (controllers.empty()) {
        std::ifstream(folder / "cpu.max") >> quota >> period;
      } else {
        std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
        std::ifstream(folder / "cpu.cfs_period_us") >> period;
      }
      if (quota > 0 && period > 0) least = std::min(least, quota / period);
      if (own.empty()) break;
    }
  }
  return least < 1e6 ? std::optional(std::max(1, static_cast<int>(least))) : std::nullopt;
}

void in_parallel(std::int64_t count, std::int64_t jobs, const std::function<void(std::int64_t)>& body,
                 bool alone) {
  std::vector<std::future<void>> workers(std::min(jobs, count));
  // A thread's own setting also becomes that of any later thread.
  const int threads = at::get_num_threads();
  const auto restore = c10::make_scope_exit([threads] { at::set_num_threads(threads); });
  const std::int64_t each = alone ? 1 : threads / std::max<std::int64_t>(1, std::ssize(workers));
  std::atomic<std::int64_t> next = 0;
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      const auto stop_all = c10::make_scope_exit([&] { next = count; });
      at::internal::lazy_init_num_threads();
      at::set_num_threads(static_cast<int>(std::max<std::int64_t>(1, each)));
      for (std::int64_t i = next++; i < count; i = next++) body(i);
    });
  }
  for (const std::future<void>& worker : workers) worker.wait();
  for (std::future<void>& worker : workers) worker.get();
}

void on_own_threads(std::int64_t count, const std::function<void(std::int64_t)>& body) {
  std::atomic<std::int64_t> next = 0;
  at::parallel_for(0, count, 1, [&](std::int64_t /*begin*/, std::int64_t /*end*/) {
    const auto stop_all = c10::make_scope_exit([&] { next = count; });
    for (std::int64_t i = next++; i < count; i = next++) body(i);
  });
}

}  // namespace credence
