#pragma once

#include <arrow/result.h>

#include "credence/datasets/readers/line_reader.h"

namespace credence::readers {

/// The value, or else a refusal of the file.
template <typename T>
T unwrap(arrow::Result<T> result, const std::string& source) {
  if (!result.ok()) cannot_read(source, result.status().message());
  return std::move(result).ValueUnsafe();
}

}  // namespace credence::readers
