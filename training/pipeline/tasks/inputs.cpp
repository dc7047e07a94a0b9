#include "credence/training/pipeline/tasks/inputs.h"

#include "credence/datasets/encoding/pixels.h"

namespace credence {

Inputs::Inputs(const Json& description, Rng rng, double linear_range)
    : encoder_(register_module(
          "encoder", std::make_shared<FeatureEncoder>(description.at("features").get<std::vector<Feature>>(),
                                                      linear_range))) {
  if (description.contains("image")) image_ = description["image"].get<ImageShape>();

  if (const Json novelty = description.value("novelty", Json{}); novelty.is_object())
    novelty_ = register_module("novelty", std::make_shared<Novelty>(width(), novelty.at("rows"), rng));
}

Tensor Inputs::encode(const Table& table, RowNumbers rows) const {
  return image_ ? pixels_of(table, rows, *image_).div_(255) : encoder_->encode(table, rows);
}

Tensor Inputs::encode(const Tensor& raw) const {
  return image_ ? raw.to(at::kFloat) / 255 : encoder_->encode(raw);
}

ScriptArgument Inputs::argument() const {
  return image_ ? pixels_argument(image_->size()) : features_argument(encoder_->features());
}

std::int64_t Inputs::novelty_stride(std::int64_t rows) const {
  const std::int64_t enough = std::clamp<std::int64_t>((1 << 22) / width(), 3000, 30'000);
  return (1 + (rows - 1) / enough) | 1;  // Odd, so that it keeps to no one phase of rows that alternate.
}

}  // namespace credence
