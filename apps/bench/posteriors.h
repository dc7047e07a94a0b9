#pragma once

#include "credence/apps/command_line.h"

namespace credence::apps {

/// Samples the posteriors that the command names, each a `BayesianNet`, and holds them against their
/// references.
void bench_posteriors(const CommandLine& line);

}  // namespace credence::apps
