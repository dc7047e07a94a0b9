#pragma once
// How a team's threads wait for each other. A step of a small model takes under ten microseconds, of which
// OpenMP's own barriers would take several.

#include <omp.h>
#include <sched.h>

#include "credence/models/kernels/cpu/flush_denormals.h"
#include "credence/models/kernels/cpu/kernels.h"

namespace credence::kernels::cpu::CREDENCE_ISA {

/// What one member has finished, on a cache line of its own. Two values suffice, since no member can get two
/// phases ahead of another.
struct alignas(128) Post {
  std::int64_t phase;
  double value[2];
};

/// One thread's view of its team.
class Crew {
 public:
  Crew(Post* posts, int members) : posts_(posts), members_(members) {}

  /// Runs `work(member)` for this thread's member. If OpenMP has granted fewer threads than there are
  /// members, each plays several, so that results do not change.
  template <class Work>
  CREDENCE_INLINE void each(const Work& work) const {
    for (int member = thread_; member < members_; member += threads_) work(member);
  }

  /// Likewise, and then waits for the whole team and adds the results in a fixed order.
  template <class Work>
  CREDENCE_INLINE double sum(const Work& work) {
    ++phase_;
    each([&](int member) {
      posts_[member].value[phase_ % 2] = work(member);
      __atomic_store_n(&posts_[member].phase, phase_, __ATOMIC_RELEASE);
    });
    double total = 0;
    for (int member = 0; member < members_; ++member) {
      for (int spins = 0; __atomic_load_n(&posts_[member].phase, __ATOMIC_ACQUIRE) < phase_;) {
        if (spins < kSpins) {
          ++spins;
        } else {
          sched_yield();  // The other thread may be waiting for this core.
        }
      }
      total += posts_[member].value[phase_ % 2];
    }
    return total;
  }

 private:
  static constexpr int kSpins = 10'000;

  Post* posts_;
  int members_;
  int thread_ = omp_get_thread_num();
  int threads_ = omp_get_num_threads();
  std::int64_t phase_ = 0;
};

/// Runs `body(crew)` on each of the team's threads, and returns what the first one returns.
template <class Body>
double run_crew(const Team& team, const Body& body) {
  Post posts[Team::kMaxThreads];
  for (int member = 0; member < team.threads; ++member) posts[member].phase = 0;
  double result = 0;
#pragma omp parallel num_threads(team.threads) if (team.threads > 1)
  {
    const FlushDenormals flush;
    Crew crew(posts, team.threads);
    const double own = body(crew);
    if (omp_get_thread_num() == 0) result = own;
  }
  return result;
}

}  // namespace credence::kernels::cpu::CREDENCE_ISA
