#include "credence/training/pipeline/image_tools.h"

#include <fmt/format.h>

namespace credence {

Table reconstruct(const Pipeline& pipeline, const Table& images) {
  return pipeline.decode(pipeline.predict(images));
}

Table interpolate(const Pipeline& pipeline, const Table& images, std::int64_t steps) {
  if (steps < 2 || steps > 1000 || images.rows() < 2) {
    throw std::invalid_argument("an interpolation needs two images or more, and 2 to 1,000 steps");
  }
  Table latents = pipeline.predict(images);
  for (Column& column : latents.columns) {
    const std::vector<double> ends = std::exchange(column.values, {});
    for (std::size_t pair = 0; pair + 1 < ends.size(); pair += 2) {
      for (std::int64_t i = 0; i < steps; ++i) {
        column.values.push_back(
            std::lerp(ends[pair], ends[pair + 1], static_cast<double>(i) / static_cast<double>(steps - 1)));
      }
    }
  }
  return pipeline.decode(latents);
}

Table pixel_columns(const Images& images) {
  Table table;
  for (std::int64_t j = 0; j < images.shape.size(); ++j) {
    Column& column = table.columns.emplace_back(fmt::format("pixel{}", j + 1));
    for (std::int64_t i = 0; i < images.count(); ++i)
      column.values.push_back(images.pixels[i * images.shape.size() + j]);
  }
  return table;
}

}  // namespace credence
