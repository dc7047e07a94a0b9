#include "credence/training/pipeline/draws_file.h"

#include "credence/datasets/output_file.h"

namespace credence {

std::filesystem::path chain_file(const std::filesystem::path& path, std::size_t chain) {
  return path.parent_path() /
         (path.stem().string() + "_" + std::to_string(chain + 1) + path.extension().string());
}

void write_draws(const std::filesystem::path& path, const Draws& draws) {
  for (std::size_t chain = 0; chain < draws.chains.size(); ++chain)
    write_file(chain_file(path, chain), draws.stan_csv(chain));
}

}  // namespace credence
