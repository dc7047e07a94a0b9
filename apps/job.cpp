#include "credence/apps/job.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sched.h>
#include <torch/cuda.h>
#include <unistd.h>

#include "credence/apps/runtime_options.h"
#include "credence/training/mpi/mpi_ranks.h"

namespace credence::apps {
namespace {

/// As the launcher says.
int launched_processes() {
  const char* step_has_pmi = std::getenv("PMIX_RANK");
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", step_has_pmi != nullptr ? "SLURM_STEP_NUM_TASKS" : ""}) {
    if (const char* value = std::getenv(name)) return static_cast<int>(std::strtol(value, nullptr, 10));
  }
  return 1;
}

}  // namespace

Job::Job(const CommandLine& line) {
  if (const int expected = launched_processes(); expected > 1) {
    void* plugin = dlopen("libcredence-mpi.so", RTLD_NOW | RTLD_GLOBAL);
    if (plugin == nullptr) throw std::runtime_error(fmt::format("this build cannot use MPI: {}", dlerror()));
    MpiRanks* mpi = reinterpret_cast<MpiRanks* (*)()>(dlsym(plugin, "credence_start_mpi"))();
    launched_.reset(mpi);
    // Ranks that the launcher has not bound to cores of their own share the machine's.
    if (cpu_set_t own;
        sched_getaffinity(0, sizeof own, &own) == 0 && CPU_COUNT(&own) >= sysconf(_SC_NPROCESSORS_ONLN))
      at::set_num_threads(std::max(1, at::get_num_threads() / mpi->local_size()));
    if (const auto gpus = torch::cuda::device_count(); gpus > 1)
      set_default_gpu(static_cast<c10::DeviceIndex>(mpi->local_rank() % gpus));

    if (ranks().size() != expected)
      throw std::runtime_error(
          fmt::format("{} processes were launched, but cannot reach each other: use the mpirun of the MPI "
                      "that Credence was built with",
                      expected));
  }
  apply_threads(line);
}

}  // namespace credence::apps
