#include "credence/apps/tool/files.h"

#include <fmt/format.h>

#include "credence/apps/runtime_options.h"
#include "credence/datasets/readers/image_reader.h"

namespace credence::apps {
namespace {

ReadOptions reading_of(const Pipeline& pipeline) {
  const Json& notes = pipeline.info().at("notes");
  ReadOptions options{.header = notes.value("header", true),
                      .missing = notes.value("missing", std::vector<std::string>{})};
  // A file without a header may leave out the targets, which moves the later columns up.
  const std::vector<ColumnRequest> targets = pipeline.targets();
  for (int position = 1; !options.header && position <= notes.value("columns", 0); ++position) {
    const std::string name = std::to_string(position);
    if (std::ranges::count(targets, name, &ColumnRequest::name) == 0) options.names.push_back(name);
  }
  return options;
}

}  // namespace

Input::Input(const Pipeline& pipeline, const std::string& path, Purpose purpose)
    : pipeline_(pipeline), purpose_(purpose) {
  if (pipeline.info().contains("image")) {
    images_ = read_images(path, purpose == Purpose::learning ? Part::training : Part::test);
    return;
  }
  std::vector<ColumnRequest> columns = pipeline.features();
  if (purpose != Purpose::predicting) std::ranges::copy(pipeline.targets(), std::back_inserter(columns));
  if (const auto forecast = pipeline.forecast()) {
    columns = forecast->columns;
    lagger_.emplace(*forecast);
  }
  stream_.emplace(path, columns, reading_of(pipeline));
}

std::optional<Table> Input::next() {
  if (!stream_) return std::exchange(images_, std::nullopt);
  std::optional<Table> batch = stream_->next();
  if (batch && lagger_)
    batch = purpose_ == Purpose::predicting ? lagger_->origins(*batch) : lagger_->examples(*batch);
  // Naive Bayes learns new categories.
  if (batch && (purpose_ != Purpose::learning || pipeline_.info().at("model") != "naive-bayes")) {
    for (const auto& [name, count] : pipeline_.unknown_categories(*batch)) unknown_[name] += count;
  }
  if (batch) return batch;
  for (const auto& [name, count] : std::exchange(unknown_, {})) {
    fmt::print(
        stderr,
        "Note: {} cells of '{}' hold a category that is new or too rare to learn; they count as missing.\n",
        count, name);
  }
  return std::nullopt;
}

void refuse_overwrite(const std::filesystem::path& output, std::span<const std::string> inputs) {
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (std::filesystem::is_regular_file(output, absent) &&
        std::filesystem::equivalent(output, input, absent)) {
      throw std::invalid_argument(
          fmt::format("writing '{}' would replace the input '{}'", output.string(), input));
    }
  }
}

Pipeline load_on_device(const CommandLine& line) {
  const std::optional<at::Device> device = device_of(line);
  const Pipeline pipeline = Pipeline::load(line.arguments()[0]);
  return pipeline.generates_images() ? pipeline.on(device ? *device : parse_device("auto")) : pipeline;
}

OutputFile output_of(const CommandLine& line) {
  if (!line.has("out")) return {};
  refuse_overwrite(line.required("out"), line.arguments());
  return OutputFile(line.required("out"));
}

}  // namespace credence::apps
