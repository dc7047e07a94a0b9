#pragma once

#include "credence/datasets/output_file.h"
#include "credence/datasets/table.h"

namespace credence {

/// Writes tables with the same columns as one CSV file. Numbers keep all their digits, and missing cells are
/// empty. Text that a spreadsheet would run as a formula gets an apostrophe in front.
class CsvWriter {
 public:
  explicit CsvWriter(OutputFile& file) : file_(file) {}

  /// The first call writes the header too.
  void write(const Table& table);

 private:
  OutputFile& file_;
  bool started_ = false;
};

void write_csv(const std::filesystem::path& path, const Table& table);

}  // namespace credence
