#include "credence/training/pipeline/inputs/inputs.h"

#include <torch/csrc/jit/frontend/tracer.h>

#include "credence/datasets/encoding/pixels.h"

namespace credence {

Inputs::Inputs(const Description& description, Rng rng, double linear_range)
    : image_(description.image),
      row_roles_(description.row_roles),
      encoder_(
          register_module("encoder", std::make_shared<FeatureEncoder>(description.features, linear_range))) {
  if (description.has_frame()) frame_columns_ = description.forecasting().frame_columns();
  if (row_roles_.exposure) frame_columns_ = {{*row_roles_.exposure}};
  if (image_) {
    pixel_center_ = register_buffer("pixel_center", rng.parameter({width()}, 0));
    pixel_scale_ = register_buffer("pixel_scale", rng.parameter({width()}, 0).fill_(1));
  }
  if (description.novelty)
    novelty_ = register_module("novelty", std::make_shared<Novelty>(width(), description.novelty->rows, rng));
  if (!description.unknowns) return;
  const auto [rows, checks_values] = *description.unknowns;
  screen_ = register_module("screen", std::make_shared<Screen>(*encoder_, rows, checks_values, rng));
  copula_ = register_module("copula", std::make_shared<Copula>(encoder_->features(), rng));
}

void Inputs::fit(const Table& table, RowNumbers rows, const Responses& responses) {
  if (screen_) {
    screen_->add(table, rows);
    const std::vector<std::int64_t> sample =
        some_rows(rows, std::clamp<std::int64_t>((1 << 17) / std::ssize(encoder_->features()), 200, 2500));
    copula_->fit(encoder_->read(table, sample), responses.values(sample).select(1, 0));
  }
  if (!novelty_) return;
  std::vector<std::int64_t> some;
  for (std::size_t i = 0; i < rows.size(); i += stride_for(std::ssize(rows))) some.push_back(rows[i]);
  if (image_) {
    // Pixels that seldom change are magnified, though not without limit, and so is the uncertainty when they
    // do.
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

void Inputs::add(const Table& table, RowNumbers rows) {
  if (screen_) screen_->add(table, rows);
}

NamedTensors Inputs::saved() const {
  NamedTensors all = named_tensors(*this);
  std::erase_if(all, [](const auto& entry) {
    return entry.first.starts_with("encoder.") || entry.first.contains(".derived_");
  });
  return all;
}

Tensor Inputs::encode(const Table& table, RowNumbers rows) const {
  return image_ ? pixels_of(table, rows, *image_).sub_(pixel_center_).div_(pixel_scale_)
                : encoder_->encode(table, rows);
}

Tensor Inputs::encode(const Tensor& raw) const {
  return image_ ? (raw.to(at::kFloat) - pixel_center_) / pixel_scale_ : encoder_->encode(features_in(raw));
}

ScriptArgument Inputs::argument() const {
  if (image_) return pixels_argument(image_->size());
  std::vector<Feature> all = encoder_->features();
  all.resize(all.size() + frame_columns_.size());
  ScriptArgument x = features_argument(all, /*takes_new_levels=*/true);
  x.example.slice(1, std::ssize(encoder_->features())).fill_(1);
  return x;
}

Tensor Inputs::frame(const Table& table, RowNumbers rows) const {
  if (row_roles_.exposure) return row_roles_.exposures(table, rows);
  return frame_columns_.empty() ? Tensor{} : number_matrix(require_columns(table, frame_columns_), rows);
}

Tensor Inputs::features_in(const Tensor& raw) const {
  return frame_columns_.empty() ? raw : raw.slice(1, 0, std::ssize(encoder_->features()));
}

Tensor Inputs::frame_in(const Tensor& raw) const {
  return frame_columns_.empty() ? Tensor{} : raw.slice(1, std::ssize(encoder_->features()));
}

ImputedInputs Inputs::as_given(const Tensor& raw, const Tensor& x) const {
  if (!screen_ || screen_->dates().empty()) return {.x = x, .frame = frame_in(raw), .raw = features_in(raw)};
  return {.x = screen_->hold_dates(x),
          .days_outside = screen_->days_outside(features_in(raw)),
          .frame = frame_in(raw),
          .raw = features_in(raw)};
}

Tensor Inputs::suspects(const Tensor& raw, const Tensor& x) const {
  if (!screen_) return {};
  const Tensor by_column = features_in(raw).t().contiguous();
  const std::vector<std::int64_t> rows =
      screen_->suspects({by_column.const_data_ptr<double>(), static_cast<std::size_t>(by_column.numel())},
                        {x.const_data_ptr<float>(), static_cast<std::size_t>(x.numel())});
  return rows.empty() ? Tensor{} : at::tensor(rows, at::kLong);
}

Tensor Inputs::needs_draws(const Tensor& raw, const Tensor& x) const {
  const auto [unknown, far] = screen_->check(features_in(raw), x);
  return unknown.logical_or(far).any(1);
}

ImputedInputs Inputs::impute_by_draws(const Tensor& whole) const {
  const Tensor raw = features_in(whole);
  const auto [unknown, far] = screen_->check(raw, encode(raw));
  const Tensor drawn = copula_->draw(raw, unknown.logical_or(far).logical_or(raw.isnan()).logical_not());
  const Tensor every_other = raw.new_ones({Copula::kDraws, 1}).cumsum(0) % 2 == 0;
  const Tensor replaced = unknown.unsqueeze(1).logical_or(far.unsqueeze(1).logical_and(every_other));
  const Tensor filled = at::where(replaced, drawn, raw.unsqueeze(1)).flatten(0, 1);
  ImputedInputs imputed = as_given(filled, encode(filled));
  imputed.draws = Copula::kDraws;
  imputed.frame = frame_in(whole);
  // A far value may be real, and then lead further than the model can follow it.
  imputed.excess = at::maximum(far.type_as(raw), unknown * copula_->excess_of_new_levels(raw)).amax(1, true);
  return imputed;
}

Batch Inputs::answer(const Table& table, RowNumbers rows, const Batch& arguments, std::int64_t rows_at_once,
                     const Method& method) const {
  const Tensor own_frame = frame(table, rows);
  if (!screen_) return method({.x = encode(table, rows), .frame = own_frame}, arguments);
  const Tensor raw = encoder_->read(table, rows);
  return answer(own_frame.defined() ? at::cat({raw, own_frame}, 1) : raw, arguments, rows_at_once, method);
}

Batch Inputs::answer(const Tensor& raw, const Batch& arguments, std::int64_t rows_at_once,
                     const Method& method) const {
  constexpr std::int64_t kMostCells = 1 << 17;
  const Tensor x = encode(raw);
  Batch results = method(as_given(raw, x), arguments);
  Tensor uncertain = suspects(raw, x);
  if (!uncertain.defined()) return results;
  uncertain =
      uncertain.masked_select(needs_draws(raw.index_select(0, uncertain), x.index_select(0, uncertain)));
  if (uncertain.numel() == 0) return results;
  for (Tensor& result : results) {
    if (result.defined()) result = result.clone();
  }
  const std::int64_t at_once = std::min(rows_at_once / (2 * Copula::kDraws), kMostCells / width());
  for (const Tensor& some : uncertain.split(std::max<std::int64_t>(at_once, 1))) {
    Batch own = arguments;
    for (Tensor& argument : own) argument = argument.defined() ? argument.index_select(0, some) : argument;
    for (std::size_t i = 0; const Tensor& part : method(impute_by_draws(raw.index_select(0, some)), own)) {
      if (Tensor& result = results[i++]; result.defined()) result.index_copy_(0, some, part.type_as(result));
    }
  }
  return results;
}

Tensor Inputs::answer_variants(const Table& table, RowNumbers rows, const ShapleyPlan& plan,
                               std::int64_t rows_at_once, const Method& method) const {
  constexpr std::int64_t kMostCells = 1 << 21;
  const Tensor raw = encoder_->read(table, rows), own_frame = frame(table, rows);
  const auto [unknown, far] = screen_->check(raw, encoder_->encode(raw));
  const Tensor informs = unknown.logical_or(far).logical_or(raw.isnan()).logical_not();
  const std::int64_t variants = plan.known().size(0);
  const std::int64_t at_once =
      std::clamp<std::int64_t>(kMostCells / (raw.size(1) * raw.size(1)), 1, rows_at_once);
  std::vector<Tensor> parts;
  for (const Tensor& some : at::arange(raw.size(0) * variants).split(at_once)) {
    const Tensor row = some.div(variants, "floor"), variant = some % variants,
                 known = plan.known().index_select(0, variant);
    const Tensor shown = at::where(known, raw.index_select(0, row), NAN);
    const Tensor drawn = copula_->draw(shown, known.logical_and(informs.index_select(0, row)),
                                       plan.draw().index_select(0, variant));
    const Tensor filled = at::where(known, shown, drawn.squeeze(1));
    parts.push_back(
        answer(own_frame.defined() ? at::cat({filled, own_frame.index_select(0, row)}, 1) : filled, {},
               rows_at_once, method)[0]);
  }
  return at::cat(parts).unflatten(0, {raw.size(0), variants});
}

ScriptMethod Inputs::script(std::string name, std::vector<ScriptArgument> more, const Method& method) const {
  more.insert(more.begin(), argument());
  const auto rest_of = [](const Batch& in) { return Batch(in.begin() + 1, in.end()); };
  ScriptMethod script{std::move(name), std::move(more), [=, this](const Batch& in) {
                        return method(as_given(in[0], encode(in[0])), rest_of(in));
                      }};
  if (!screen_) return script;
  script.needs_draws = [this](const Batch& in) { return Batch{needs_draws(in[0], encode(in[0]))}; };
  script.body_with_draws = [=, this](const Batch& in) { return method(impute_by_draws(in[0]), rest_of(in)); };
  return script;
}

Tensor Inputs::novelty(const Table& table, RowNumbers rows) const {
  return screen_ ? novelty(encoder_->read(table, rows)) : novelty_->forward(encode(table, rows));
}

Tensor Inputs::novelty(const Tensor& whole) const {
  const Tensor raw = features_in(whole), x = encode(raw);
  Tensor joint = novelty_->forward(x).to(at::kDouble);
  // Every ordinary row has some cell near the edge of its range, so only a cell that is past it counts.
  const auto greater = [](const Tensor& of_all, const Tensor& of_one) {
    return at::where(of_one > 1, of_all.maximum(of_one), of_all);
  };
  if (screen_ && torch::jit::tracer::isTracing()) return greater(joint, screen_->novelty(raw, x));
  const Tensor rows = suspects(raw, x);
  if (!rows.defined()) return joint;
  return joint.index_copy(0, rows,
                          greater(joint.index_select(0, rows),
                                  screen_->novelty(raw.index_select(0, rows), x.index_select(0, rows))));
}

std::int64_t Inputs::stride_for(std::int64_t rows) const {
  const std::int64_t enough = std::clamp<std::int64_t>((1 << 22) / width(), 3000, 30'000);
  return (1 + (rows - 1) / enough) | 1;  // Odd, so that it keeps to no one phase of rows that alternate.
}

}  // namespace credence
