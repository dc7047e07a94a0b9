#pragma once

#include "credence/apps/command_line.h"

namespace credence::apps {

/// Prints the seconds of each warm library call on a table, as peers/operations.py does for the peers.
void bench_calls(const CommandLine& line);

}  // namespace credence::apps
