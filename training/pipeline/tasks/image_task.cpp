#include "credence/training/pipeline/tasks/image_task.h"

#include <numbers>

#include <fmt/format.h>

#include "credence/datasets/encoding/pixels.h"

namespace credence {
namespace {

constexpr std::int64_t kMostExportedSamples = 64;

}  // namespace

ImageTask::ImageTask(const Json& description, const Maker& make_model)
    : shape_(description.at("image").get<ImageShape>()),
      model_(register_module("model", make_model(shape_))) {}

TrainSummary ImageTask::fit(const Table& table, const Split& split, Session session) {
  return session.train(*model_, split,
                       [&](RowNumbers rows) { return Batch{pixels_of(table, rows, shape_)}; });
}

Table ImageTask::predict(const Table& table, RowNumbers rows, const PredictOptions& /*options*/) const {
  const Tensor latents = model_->encode(on_device(pixels_of(table, rows, shape_))).cpu();
  Table result;
  for (std::int64_t j = 0; j < model_->latents(); ++j) {
    result.columns.push_back(number_column(fmt::format("z{}", j + 1), latents.select(1, j)));
  }
  return result;
}

Table ImageTask::sample(const Table& /*table*/, RowNumbers rows, std::int64_t count, Rng& rng) const {
  const Tensor like = model_->parameters().front().new_empty({std::ssize(rows) * count, model_->latents()});
  return images_of(model_->sample(like, rng), shape_);
}

Table ImageTask::decode(const Table& latents, RowNumbers rows) const {
  return images_of(model_->decode(on_device(latents_of(latents, rows, model_->latents()))), shape_);
}

NamedTensors ImageTask::score(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                              Rng& rng) const {
  const Tensor pixels = on_device(pixels_of(table, rows, shape_));
  const std::int64_t samples = options.samples.value_or(model_->default_samples());
  NamedTensors sums = model_->other_scores(pixels, rng);
  sums["nll"] = -model_->log_prob(pixels, samples, rng);
  for (auto& entry : sums) entry.second = entry.second.sum(at::kDouble).cpu();
  sums["importance_samples"] = at::scalar_tensor(samples * std::ssize(rows), at::kDouble);
  return sums;
}

Table ImageTask::score_rows(const Table& table, RowNumbers rows, const EvaluateOptions& options,
                            Rng& rng) const {
  return {
      {number_column("nll", -model_->log_prob(on_device(pixels_of(table, rows, shape_)),
                                              options.samples.value_or(model_->default_samples()), rng))}};
}

Json ImageTask::scores(const NamedTensors& sums, std::int64_t rows) const {
  const auto nll = (sums.at("nll") / rows).item<double>();
  Json result{{"nll", nll}, {"nll_kind", "upper bound"}};
  if (model_->has_grey_levels())
    result["bits_per_dim"] = nll / std::numbers::ln2 / static_cast<double>(shape_.size());
  for (const auto& [name, sum] : sums) result[name] = (sum / rows).item<double>();
  result["importance_samples"] = (sums.at("importance_samples") / rows).item<std::int64_t>();
  return result;
}

std::vector<ScriptMethod> ImageTask::script_methods() const {
  const ScriptArgument x = pixels_argument(shape_.size());
  const auto method = [](std::string name, const ScriptArgument& argument, auto body) {
    return ScriptMethod{std::move(name), {argument}, [body](const Batch& in) {
                          Rng rng = Rng::global();
                          return Batch{body(in[0].to(at::kFloat), rng).to(at::kDouble)};
                        }};
  };
  const ImageModel* model = model_.get();
  const std::int64_t samples = std::min(model->default_samples(), kMostExportedSamples);
  return {
      method("forward", x, [=](const Tensor& in, Rng&) { return model->decode(model->encode(in)); }),
      method("encode", x, [=](const Tensor& in, Rng&) { return model->encode(in); }),
      method("decode", rows_argument("z", model->latents()),
             [=](const Tensor& in, Rng&) { return model->decode(in); }),
      method("log_prob", x, [=](const Tensor& in, Rng& rng) { return model->log_prob(in, samples, rng); }),
      method("sample", x,
             [=](const Tensor& in, Rng& rng) {
               return model->sample(in.narrow(1, 0, 1).expand({-1, model->latents()}), rng);
             }),
  };
}

}  // namespace credence
