#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "credence/datasets/readers/line_reader.h"
#include "credence/datasets/readers/rows.h"

namespace credence::readers {

/// How a file holds its table.
struct Layout {
  Dialect dialect;
  std::vector<std::string> names;  ///< An unnamed column is named by its position from 1.
  std::size_t spare_columns = 0;   ///< How many of the last columns are unnamed, and empty so far.
  std::int64_t lines_above = 0;    ///< The lines before the data: titles, comments and the header.
};

/// Chooses the separator and the header from the first rows, and leaves `lines` at the data.
Layout detect_layout(LineReader& lines, bool header);

}  // namespace credence::readers
