#pragma once

#include "credence/apps/command_line.h"

namespace credence::apps {

/// Scores style-vaes on styles that they have not seen, beside simpler ways to write, and draws them.
void bench_glyphs(const CommandLine& line);

}  // namespace credence::apps
