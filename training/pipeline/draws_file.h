#pragma once

#include <filesystem>

#include "credence/training/samplers/draws.h"

namespace credence {

/// Names the file of one chain: draws_1.csv for the path draws.csv and chain 0.
std::filesystem::path chain_file(const std::filesystem::path& path, std::size_t chain);

/// Writes each chain to its `chain_file`, as CmdStan does. docs/inference.md shows how ArviZ opens them.
void write_draws(const std::filesystem::path& path, const Draws& draws);

}  // namespace credence
