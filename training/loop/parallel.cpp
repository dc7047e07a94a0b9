#include "credence/training/loop/parallel.h"

#include <atomic>
#include <future>

#include <ATen/Parallel.h>
#include <c10/util/ScopeExit.h>

namespace credence {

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
