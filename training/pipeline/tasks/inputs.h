#pragma once

#include "credence/models/novelty.h"
#include "credence/training/pipeline/torchscript.h"
#include "credence/training/trainer.h"

namespace credence {

/// A model's inputs, from a table's features or from its images, and the score of how novel they are.
class Inputs : public torch::nn::Module {
 public:
  /// `linear_range` is that of a `FeatureEncoder`.
  Inputs(const Json& description, Rng rng, double linear_range = 4);

  /// Fits what the description does not hold: the pixels' scales and the novelty score.
  void fit(const Table& table, RowNumbers rows);
  /// Makes more encoded rows familiar.
  void add(const Tensor& x);
  /// What those two learn.
  [[nodiscard]] NamedTensors saved() const;

  [[nodiscard]] const FeatureEncoder& encoder() const { return *encoder_; }
  [[nodiscard]] std::vector<ColumnRequest> columns() const { return encoder_->columns(); }
  [[nodiscard]] std::int64_t width() const { return image_ ? image_->size() : encoder_->width(); }

  /// float32 [rows, width], of a table's rows or of an export's `argument`.
  [[nodiscard]] Tensor encode(const Table& table, RowNumbers rows) const;
  [[nodiscard]] Tensor encode(const Tensor& raw) const;
  [[nodiscard]] ScriptArgument argument() const;

  /// Null unless the description has "novelty".
  [[nodiscard]] const Novelty* novelty() const { return novelty_.get(); }

 private:
  /// Every so manyth row is enough to fit to.
  [[nodiscard]] std::int64_t stride_for(std::int64_t rows) const;

  std::optional<ImageShape> image_;
  Tensor pixel_center_, pixel_scale_;
  std::shared_ptr<FeatureEncoder> encoder_;
  std::shared_ptr<Novelty> novelty_;
};

}  // namespace credence
