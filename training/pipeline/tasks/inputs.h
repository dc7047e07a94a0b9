#pragma once

#include "credence/models/novelty.h"
#include "credence/training/pipeline/torchscript.h"

namespace credence {

/// A model's inputs, from a table's features or from its images, and the score of how novel they are.
class Inputs : public torch::nn::Module {
 public:
  /// `linear_range` is that of a `FeatureEncoder`.
  Inputs(const Json& description, Rng rng, double linear_range = 4);

  [[nodiscard]] const FeatureEncoder& encoder() const { return *encoder_; }
  [[nodiscard]] std::vector<ColumnRequest> columns() const { return encoder_->columns(); }
  [[nodiscard]] std::int64_t width() const { return image_ ? image_->size() : encoder_->width(); }

  /// float32 [rows, width], of a table's rows or of an export's `argument`.
  [[nodiscard]] Tensor encode(const Table& table, RowNumbers rows) const;
  [[nodiscard]] Tensor encode(const Tensor& raw) const;
  [[nodiscard]] ScriptArgument argument() const;

  /// Null unless the description has "novelty".
  [[nodiscard]] const std::shared_ptr<Novelty>& novelty() const { return novelty_; }
  /// The novelty score learns from every so manyth row.
  [[nodiscard]] std::int64_t novelty_stride(std::int64_t rows) const;

 private:
  std::optional<ImageShape> image_;
  std::shared_ptr<FeatureEncoder> encoder_;
  std::shared_ptr<Novelty> novelty_;
};

}  // namespace credence
