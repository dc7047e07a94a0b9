#pragma once

#include "credence/training/pipeline/answers/shapley.h"
#include "credence/training/pipeline/description.h"
#include "credence/training/pipeline/files/torchscript.h"
#include "credence/training/pipeline/folds/responses.h"
#include "credence/training/pipeline/inputs/copula.h"
#include "credence/training/pipeline/inputs/novelty.h"
#include "credence/training/pipeline/inputs/screen.h"

namespace credence {

/// Some rows' inputs, with their unknown cells filled in by multiple imputation.
struct ImputedInputs {
  Tensor x;  ///< float32 [rows times draws, width]
  /// Over 1 if the rows have unknown cells: each row then comes so many times, with draws in those cells.
  std::int64_t draws = 1;
  Tensor days_outside{};  ///< As `Screen::days_outside`, for each row of `x`, or undefined.
  /// With draws, [rows, 1]: how much further than they go the truth may lie, as a share of their variance. It
  /// is 0 for a gap, whose value is like those seen, and more for a new category or a far value, which may
  /// not be.
  Tensor excess{};
  /// For a forecast of numbers, the values of its `frame_columns`: float64 [rows, 3 targets + 1], without
  /// draws. For a model with an exposure, that: [rows, 1].
  Tensor frame{};
  Tensor raw{};  ///< The features' values that `x` encodes, float64, if there are any.
};

/// A model's inputs, from a table's features or from its images. An unknown cell is averaged over what the
/// row's other cells support.
class Inputs : public torch::nn::Module {
 public:
  /// `linear_range` is that of a `FeatureEncoder`.
  Inputs(const Description& description, Rng rng, double linear_range = 4);

  /// Fits what the description does not hold: the pixels' scales, the novelty score, the screen and the
  /// copula.
  void fit(const Table& table, RowNumbers rows, const Responses& responses);
  /// Makes more rows familiar: to the novelty score once they are encoded, and to the screen.
  void add(const Tensor& x);
  void add(const Table& table, RowNumbers rows);
  /// The tensors that it learns, which a model file keeps.
  [[nodiscard]] NamedTensors saved() const;

  [[nodiscard]] const FeatureEncoder& encoder() const { return *encoder_; }
  /// The number of inputs.
  [[nodiscard]] std::int64_t width() const { return image_ ? image_->size() : encoder_->width(); }

  /// Gives the inputs, float32 [rows, width], of a table's rows or of an export's `argument`, with every cell
  /// as it is.
  [[nodiscard]] Tensor encode(const Table& table, RowNumbers rows) const;
  [[nodiscard]] Tensor encode(const Tensor& raw) const;
  /// The first argument of an export's methods: raw values [rows, features], or pixels. The frame
  /// follows its features, there and in every `raw` below.
  [[nodiscard]] ScriptArgument argument() const;
  /// Reads `ImputedInputs::frame`, which is undefined for most models.
  [[nodiscard]] Tensor frame(const Table& table, RowNumbers rows) const;

  /// Gives the inputs of an export's `argument`, with no cell imputed.
  [[nodiscard]] ImputedInputs as_given(const Tensor& raw) const { return as_given(raw, encode(raw)); }

  /// A function from imputed inputs, and any more arguments, to results that have one entry for each row.
  using Method = std::function<Batch(const ImputedInputs&, const Batch& arguments)>;
  /// Applies a method to a table's rows. Each of the `arguments` has an entry for each row, and the model
  /// takes `rows_at_once` without draws.
  [[nodiscard]] Batch answer(const Table& table, RowNumbers rows, const Batch& arguments,
                             std::int64_t rows_at_once, const Method& method) const;
  /// Makes it a method of an export, whose arguments are `argument` and then `more`.
  [[nodiscard]] ScriptMethod script(std::string name, std::vector<ScriptArgument> more,
                                    const Method& method) const;
  /// Applies it to raw values [rows, features].
  [[nodiscard]] Batch answer(const Tensor& raw, const Batch& arguments, std::int64_t rows_at_once,
                             const Method& method) const;

  /// Applies a method that gives one result to the variants of each row that the plan asks for, and returns
  /// [rows, variants, ...].
  [[nodiscard]] Tensor answer_variants(const Table& table, RowNumbers rows, const ShapleyPlan& plan,
                                       std::int64_t rows_at_once, const Method& method) const;

  /// Gives the novelty scores [rows] of a table's rows or of an export's `argument`. It needs `clusters`.
  [[nodiscard]] Tensor novelty(const Table& table, RowNumbers rows) const;
  [[nodiscard]] Tensor novelty(const Tensor& whole) const;

  /// These are null unless the description has `novelty` and `unknowns`, in turn.
  [[nodiscard]] const Novelty* clusters() const { return novelty_.get(); }
  [[nodiscard]] const Screen* screen() const { return screen_.get(); }

 private:
  /// The step between the rows that the novelty score is fitted to.
  [[nodiscard]] std::int64_t stride_for(std::int64_t rows) const;
  /// These two give the parts of `raw`.
  [[nodiscard]] Tensor features_in(const Tensor& raw) const;
  [[nodiscard]] Tensor frame_in(const Tensor& raw) const;
  [[nodiscard]] ImputedInputs as_given(const Tensor& raw, const Tensor& x) const;
  [[nodiscard]] ImputedInputs impute_by_draws(const Tensor& whole) const;
  /// The numbers of the screen's suspects, or undefined if there are none.
  [[nodiscard]] Tensor suspects(const Tensor& raw, const Tensor& x) const;
  /// Whether each row has an unknown or a far cell, [rows].
  [[nodiscard]] Tensor needs_draws(const Tensor& raw, const Tensor& x) const;

  std::optional<ImageShape> image_;
  std::vector<ColumnRequest> frame_columns_;
  RowRoles row_roles_;
  Tensor pixel_center_, pixel_scale_;
  std::shared_ptr<FeatureEncoder> encoder_;
  std::shared_ptr<Novelty> novelty_;
  std::shared_ptr<Screen> screen_;
  std::shared_ptr<Copula> copula_;
};

}  // namespace credence
