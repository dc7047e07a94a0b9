#pragma once

#include "credence/datasets/encoding/columns.h"

namespace credence {

void to_json(Json& json, const ImageShape& shape);
void from_json(const Json& json, ImageShape& shape);

/// Grey levels from 0 to 255, as float32 [rows, pixels]. Throws `std::invalid_argument` unless the table has
/// images of that shape.
at::Tensor pixels_of(const Table& table, RowNumbers rows, const ImageShape& shape);

}  // namespace credence
