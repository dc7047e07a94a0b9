#include "credence/training/pipeline/folds/copies.h"

#include <bit>

#include "credence/models/kernels/random.h"

namespace credence {
namespace {

/// For each of the rows, the log of the share of them that have its cell. Being found there counts once.
void add_log_shares(const Column& column, RowNumbers rows, std::vector<double>& log_shares) {
  const Partition cells = Partition::by_keys(keys_of_rows({&column}, rows));
  const std::vector<std::int64_t> sizes = cells.sizes();
  for (std::size_t i = 0; i < rows.size(); ++i)
    log_shares[i] += std::log(static_cast<double>(sizes[cells.set_of[i]]) / static_cast<double>(rows.size()));
}

}  // namespace

Partition Partition::by_keys(std::span<const double> keys) {
  // An open-addressed table of each key's first row, which takes a tenth of the time of a sort.
  std::vector<std::int64_t> first_with_key(std::bit_ceil(2 * keys.size() + 1), -1);
  const std::size_t mask = first_with_key.size() - 1;
  Partition partition{std::vector<std::int64_t>(keys.size())};
  for (std::int64_t i = 0; i < std::ssize(keys); ++i) {
    std::int64_t first = i;
    if (!std::isnan(keys[i])) {
      std::size_t slot = kernels::derive(std::bit_cast<std::uint64_t>(keys[i] + 0.0), 0) & mask;
      while (first_with_key[slot] >= 0 && keys[first_with_key[slot]] != keys[i]) slot = (slot + 1) & mask;
      if (first_with_key[slot] < 0) first_with_key[slot] = i;
      first = first_with_key[slot];
    }
    partition.set_of[i] = first == i ? partition.sets++ : partition.set_of[first];
  }
  return partition;
}

std::vector<std::int64_t> Partition::sizes() const {
  std::vector<std::int64_t> counts(sets);
  for (const std::int64_t set : set_of) ++counts[set];
  return counts;
}

std::vector<std::int64_t> Partition::first_rows() const {
  std::vector<std::int64_t> firsts;
  for (std::int64_t i = 0; i < std::ssize(set_of); ++i) {
    if (set_of[i] == std::ssize(firsts)) firsts.push_back(i);
  }
  return firsts;
}

std::vector<double> keys_of_rows(const std::vector<const Column*>& columns, RowNumbers rows) {
  std::vector<std::uint64_t> hashes(rows.size());
  for (const Column* column : columns) {
    for (std::size_t i = 0; const double cell : column->at(rows)) {
      hashes[i] = kernels::derive(hashes[i], std::isnan(cell) ? 1 : std::bit_cast<std::uint64_t>(cell + 0.0));
      ++i;
    }
  }
  std::vector<double> keys(rows.size());
  std::ranges::transform(hashes, keys.begin(), [](std::uint64_t hash) { return static_cast<double>(hash >> 11U); });
  return keys;
}

Partition find_copies(const std::vector<const Column*>& features, const std::vector<const Column*>& targets,
                      RowNumbers rows) {
  constexpr std::int64_t kFewestDifferentRows = 10;
  constexpr double kChance = 0.1;
  std::vector<const Column*> columns = features;
  columns.insert(columns.end(), targets.begin(), targets.end());
  std::vector<double> keys = keys_of_rows(columns, rows);
  Partition equal = Partition::by_keys(keys);
  if (equal.sets == std::ssize(rows)) return equal;
  if (equal.sets < kFewestDifferentRows) return Partition::of_single_rows(std::ssize(rows));

  // A row can recur by chance if its cells are so common that even independent columns would repeat it, or if
  // its features recur with another target, as those of a table of a few flags do.
  std::vector<std::int64_t> different = equal.first_rows();
  for (std::int64_t& row : different) row = rows[row];
  std::vector<double> log_expected(different.size(), std::log(different.size()));
  for (const Column* column : columns) add_log_shares(*column, different, log_expected);
  const Partition alike = Partition::by_keys(keys_of_rows(features, different));
  const std::vector<std::int64_t> targets_of_features = alike.sizes(), sizes = equal.sizes();
  const auto is_chance = [&](std::int64_t set) {
    return log_expected[set] > std::log(kChance) || (!features.empty() && targets_of_features[alike.set_of[set]] > 1);
  };
  // Chance leaves some rows single, and repeats the others unevenly. An export that was run twice does neither.
  const auto commonest_size = std::ranges::count(sizes, sizes[sizes.size() / 2]);
  if (sizes[sizes.size() / 2] > 1 && equal.sets >= 5 * kFewestDifferentRows && 10 * commonest_size >= 9 * equal.sets)
    return equal;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (is_chance(equal.set_of[i])) keys[i] = NAN;
  }
  return Partition::by_keys(keys);
}

}  // namespace credence
