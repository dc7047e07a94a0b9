#include "credence/training/pipeline/tasks/inputs.h"

#include "credence/datasets/encoding/pixels.h"

namespace credence {

Inputs::Inputs(const Json& description, Rng rng, double linear_range)
    : encoder_(register_module(
          "encoder", std::make_shared<FeatureEncoder>(description.at("features").get<std::vector<Feature>>(),
                                                      linear_range))) {
  if (description.contains("image")) {
    image_ = description["image"].get<ImageShape>();
    pixel_center_ = register_buffer("pixel_center", rng.parameter({width()}, 0));
    pixel_scale_ = register_buffer("pixel_scale", rng.parameter({width()}, 0).fill_(1));
  }
  if (description.contains("novelty"))
    novelty_ = register_module("novelty",
                               std::make_shared<Novelty>(width(), description["novelty"].at("rows"), rng));
}

void Inputs::fit(const Table& table, RowNumbers rows) {
  if (!novelty_) return;
  std::vector<std::int64_t> some;
  for (std::size_t i = 0; i < rows.size(); i += stride_for(std::ssize(rows))) some.push_back(rows[i]);
  if (image_) {
    // Pixels that seldom change are magnified, though not without limit, and so is the doubt when they do.
    constexpr double kLeastSpread = 25;
    const Tensor pixels = pixels_of(table, some, *image_);
    pixel_center_.copy_(pixels.mean(0));
    pixel_scale_.copy_((pixels.var(0, false) + kLeastSpread * kLeastSpread).sqrt());
  }
  novelty_->add(encode(table, some), std::ssize(rows));
}

void Inputs::add(const Tensor& x) {
  if (novelty_) novelty_->add(x.slice(0, 0, x.size(0), stride_for(x.size(0))), x.size(0));
}

NamedTensors Inputs::saved() const {
  NamedTensors all = named_tensors(*this);
  std::erase_if(all, [](const auto& entry) { return entry.first.starts_with("encoder."); });
  return all;
}

Tensor Inputs::encode(const Table& table, RowNumbers rows) const {
  return image_ ? pixels_of(table, rows, *image_).sub_(pixel_center_).div_(pixel_scale_)
                : encoder_->encode(table, rows);
}

Tensor Inputs::encode(const Tensor& raw) const {
  return image_ ? (raw.to(at::kFloat) - pixel_center_) / pixel_scale_ : encoder_->encode(raw);
}

ScriptArgument Inputs::argument() const {
  return image_ ? pixels_argument(image_->size()) : features_argument(encoder_->features());
}

std::int64_t Inputs::stride_for(std::int64_t rows) const {
  const std::int64_t enough = std::clamp<std::int64_t>((1 << 22) / width(), 3000, 30'000);
  return (1 + (rows - 1) / enough) | 1;  // Odd, so that it keeps to no one phase of rows that alternate.
}

}  // namespace credence
