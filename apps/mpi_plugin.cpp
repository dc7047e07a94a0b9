// MPI's libraries take longer to load than LibTorch, so the tool loads them only under a launcher.

#include "credence/training/mpi/mpi_ranks.h"

extern "C" credence::MpiRanks* credence_start_mpi() { return new credence::MpiRanks(); }
