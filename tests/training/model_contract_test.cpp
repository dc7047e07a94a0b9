// What holds for every model in the registry.

#include <torch/csrc/jit/serialization/import.h>

#include "credence/datasets/problems.h"
#include "credence/tests/training/tables.h"
#include "credence/training/pipeline/families.h"
#include "credence/training/pipeline/writing.h"

namespace credence::test {
namespace {

struct ModelCase {
  std::string model;
  std::function<Table(std::int64_t rows, std::uint64_t seed)> data;
  FitOptions options;
  double nll;  ///< Well below what ignoring the features scores.
  bool resumes = true;

  friend void PrintTo(const ModelCase& item, std::ostream* out) { *out << item.model; }
};

std::vector<ModelCase> model_cases() {
  const FitOptions number{.targets = {"y"}, .ignore = {"label"}};
  const FitOptions label{.targets = {"label"}, .ignore = {"y"}};
  const auto images = [](Json model) {
    return FitOptions{.model = std::move(model),
                      .training = {.epochs = 12, .batch_size = 50, .learning_rate = 0.02}};
  };
  const auto with = [](FitOptions options, Json model, std::optional<std::int64_t> epochs = {}) {
    options.model = std::move(model);
    options.training.epochs = epochs;
    return options;
  };
  return {
      {"mdn", mixed_table, number, 7.4},
      {"flow", mixed_table, number, 7.5},
      {"flow",
       mixed_table,
       {.targets = {"y", "time"},
        .ignore = {"label"},
        .model = {{"coupling", "affine"}, {"base", "logistic"}}},
       13.6},
      {"logistic", mixed_table, label, 0.35, false},
      {"logistic", mixed_table, {.targets = {"color"}, .model = {{"inference", "laplace"}}}, 0.5, false},
      {"logistic",
       mixed_table,
       {.targets = {"label"}, .ignore = {"y"}, .model = {{"inference", "vi-diagonal"}}},
       0.35,
       false},
      {"logistic", mixed_table, with(label, {{"inference", "nuts"}, {"warmup", 100}, {"draws", 100}}), 0.35,
       false},
      {"regression",
       mixed_table,
       {.model = {{"formula", "y ~ s(size) + (1 | color)"}, {"draws", 200}}},
       9,
       false},
      {"regression", mixed_table, {.model = {{"formula", "label ~ . - y"}, {"draws", 200}}}, 0.35, false},
      {"naive-bayes", mixed_table, label, 0.4, false},
      {"mdn", mixed_table, with(number, {{"members", 3}}), 7.4},
      {"flow", mixed_table, with(number, {{"members", 2}, {"layers", 1}}), 7.5},
      {"bnn", mixed_table, with(number, {{"members", 2}}), 7.4},
      {"bnn", mixed_table, with(number, {{"method", "laplace"}, {"hidden", {16}}}), 7.4},
      {"bnn", mixed_table, with(number, {{"method", "vi"}, {"hidden", {16}}}), 7.4, false},
      {"bnn", mixed_table, with(number, {{"method", "fpovi"}, {"members", 4}}, 40), 7.4},
      {"bnn", mixed_table, with(label, {{"method", "laplace"}}), 0.35},
      {"bnn", mixed_table, with({.targets = {"color"}}, {{"method", "fpovi"}, {"members", 3}}, 60), 0.6},
      {"auto", mixed_table, with(number, {{"effort", 0.03}}), 7.4, false},
      {"auto", mixed_table, with(label, {{"effort", 0.03}}), 0.35, false},
      {"vae", bars, images({{"latents", 4}, {"hidden", {64}}, {"members", 2}}), 70},
      {"vae", bars, images({{"latents", 4}, {"hidden", {64}}}), 70},
      {"vae", bars,
       images({{"latents", 3},
               {"architecture", "conv"},
               {"filters", 2},
               {"prior", "flow"},
               {"importance_samples", 2}}),
       100},
      {"flow", bars, images({{"layers", 2}, {"hidden", {16}}}), 900},
      {"style-vae", glyph_table, with({}, {{"filters", 4}, {"latents", 2}}, 12), 18, false},
  };
}

const EvaluateOptions kQuick{.samples = 4};

class ModelContract : public ::testing::TestWithParam<ModelCase> {
 protected:
  Pipeline trained(std::optional<std::int64_t> epochs = 3) {
    if (GetParam().model != std::string("regression")) options.training.epochs = epochs;
    return fit(GetParam().model, training, options).pipeline;
  }

  FitOptions options = GetParam().options;
  Table training = GetParam().data(600, 1);
  Table test = GetParam().data(300, 2);
  TemporaryFolder folder;
};

TEST_P(ModelContract, LearnsWithItsDefaultsOnEveryDevice) {
  for (const at::Device device : devices()) {
    options.training.device = device;
    const Scores scores = trained(GetParam().options.training.epochs).on(device).evaluate(test, kQuick);
    EXPECT_EQ(scores.rows, 300);
    EXPECT_LT(scores.nll, GetParam().nll);
  }
}

TEST_P(ModelContract, OneSeedGivesOneFile) {
  for (const at::Device device : devices()) {
    options.training.device = device;
    trained().save(folder / "a");
    trained().save(folder / "b");
    EXPECT_TRUE(contents_of(folder / "a") == contents_of(folder / "b")) << device;
  }
}

TEST_P(ModelContract, LoadsAsItWasSaved) {
  const Pipeline pipeline = trained();
  pipeline.save(folder / "model");
  const Pipeline loaded = Pipeline::load(folder / "model");
  EXPECT_EQ(stored(loaded), stored(pipeline));
  EXPECT_EQ(Json(loaded.evaluate(test, kQuick)), Json(pipeline.evaluate(test, kQuick)));
  EXPECT_TRUE(matrix(loaded.predict(test)).equal(matrix(pipeline.predict(test))));
}

TEST_P(ModelContract, ARowScoresTheSameAloneAndInABatch) {
  const Pipeline pipeline = trained();
  const Table all = pipeline.predict(test);
  EXPECT_EQ(all.rows(), 300);
  EXPECT_TRUE(close(matrix(pipeline.predict(test.slice(77, 1)))[0], matrix(all)[77], 1e-5));
  const Table none = pipeline.predict(test.slice(0, 0));
  EXPECT_EQ(none.names(), all.names());
  EXPECT_EQ(none.rows(), 0);
}

TEST_P(ModelContract, DrawsFollowTheSeed) {
  const Pipeline pipeline = trained();
  Rng first(1), second(1);
  const Tensor draws = matrix(pipeline.sample(test.slice(0, 5), 40, first));
  EXPECT_EQ(draws.size(0), 200);
  EXPECT_TRUE(draws.equal(matrix(pipeline.sample(test.slice(0, 5), 40, second))));
  EXPECT_FALSE(draws.equal(matrix(pipeline.sample(test.slice(0, 5), 40, first))));
}

TEST_P(ModelContract, ResumesExactlyAndOnlyItsOwnRun) {
  if (!GetParam().resumes) GTEST_SKIP() << "it has no checkpoints, or its schedule depends on the epochs";
  trained(4).save(folder / "whole");
  options.checkpoint = folder / "checkpoint";
  trained(2);
  EXPECT_EQ(Pipeline::load(options.checkpoint).predict(test).rows(), 300);
  options.resume = true;
  trained(4).save(folder / "resumed");
  EXPECT_TRUE(contents_of(folder / "whole") == contents_of(folder / "resumed"));
  options.training.seed = 9;
  EXPECT_THAT(refusal([&] { return trained(4); }), HasSubstr("its seed was 0"));
}

TEST_P(ModelContract, ExportScoresAsEvaluateDoes) {
  const Pipeline pipeline = trained();
  pipeline.export_torchscript(folder / "model.pt");
  const Table seven = test.slice(0, 7);
  // Categories go in as their positions in the model's own list.
  const auto coded = [&](const Json& described) {
    std::vector<Tensor> columns;
    for (const Json& column : described) {
      const Tensor values = matrix(seven, {column["name"]});
      if (!column.contains("levels")) {
        columns.push_back(values);
        continue;
      }
      const Tensor codes =
          at::tensor(match_levels(*seven.find(column["name"].get<std::string>()), column["levels"]));
      columns.push_back(codes.take(values.to(at::kLong)).to(at::kDouble));
    }
    return at::cat(columns, 1);
  };
  torch::jit::Module script = torch::jit::load((folder / "model.pt").string());
  for (const at::Device device : devices()) {
    script.to(device);
    const Tensor x = (seven.images ? matrix(seven) : coded(stored(pipeline)["features"])).to(device);
    const Tensor nll = f64(pipeline.evaluate(seven).nll);
    if (pipeline.family().takes == Takes::glyphs) {
      const Table styles = pipeline.predict(seven);
      const Tensor z = script.run_method("encode", x).toTensor();
      EXPECT_TRUE(close(z, matrix(styles, {"z1", "z2"}), 2e-3));
      EXPECT_TRUE(close(script.run_method("style", x).toTensor()[0],
                        GlyphWriter(pipeline).style_of(seven).latents, 2e-3));
      const Tensor written =
          script.run_method("write", z, matrix(styles, {"character"}).to(device)).toTensor();
      EXPECT_LT(number((written.cpu() - matrix(pipeline.decode(styles))).abs().max()), 1);
      continue;
    }
    if (seven.images) {  // Its likelihood is a random estimate, but its latents are not.
      EXPECT_TRUE(close(script.run_method("encode", x).toTensor(), matrix(pipeline.predict(seven)), 2e-3));
      EXPECT_TRUE(close(-script.run_method("log_prob", x).toTensor().mean(), nll, 0.1));
    } else {
      const Tensor y = coded(stored(pipeline)["targets"]).to(device);
      EXPECT_TRUE(close(-script.run_method("log_prob", x, y).toTensor().mean(), nll, 1e-5));
    }
    EXPECT_EQ(script.run_method("sample", x).toTensor().size(0), 7);
  }
}

INSTANTIATE_TEST_SUITE_P(Registry, ModelContract, ::testing::ValuesIn(model_cases()));

TEST(Registry, EveryModelIsUnderContract) {
  for (const Family& family : families()) {
    EXPECT_GT(std::ranges::count(model_cases(), family.name, &ModelCase::model), 0) << family.name;
  }
}

}  // namespace
}  // namespace credence::test
