// The commands that read a model file.

#include <fmt/format.h>

#include "credence/apps/runtime_options.h"
#include "credence/apps/tool/commands.h"
#include "credence/apps/tool/describe.h"
#include "credence/datasets/csv_writer.h"
#include "credence/datasets/readers/table_reader.h"
#include "credence/training/pipeline/pipeline.h"

namespace credence::apps {
namespace {

const Option kJsonOption{"json", "", "Print JSON"};
const Option kCsvOption{"out", "CSV", "Write there (default: standard output)"};

/// A data file in batches, read as the training table was.
class Input {
 public:
  Input(const Pipeline& pipeline, const std::string& path, bool with_targets)
      : pipeline_(pipeline), stream_(path, columns(with_targets), reading()) {}

  std::optional<Table> next() {
    std::optional<Table> batch = stream_.next();
    if (batch) {
      for (const auto& [name, count] : pipeline_.unknown_categories(*batch)) unknown_[name] += count;
      return batch;
    }
    for (const auto& [name, count] : std::exchange(unknown_, {})) {
      fmt::print(
          stderr,
          "Note: {} cells of '{}' hold a category that is new or too rare to learn; they count as missing.\n",
          count, name);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::vector<ColumnRequest> columns(bool with_targets) const {
    std::vector<ColumnRequest> all = pipeline_.features();
    if (with_targets) std::ranges::copy(pipeline_.targets(), std::back_inserter(all));
    return all;
  }

  [[nodiscard]] ReadOptions reading() const {
    const Json& notes = pipeline_.info().at("notes");
    ReadOptions options{.header = notes.value("header", true),
                        .missing = notes.value("missing", std::vector<std::string>{})};
    // A file without a header may leave out the targets, which moves the later columns up.
    const std::vector<ColumnRequest> targets = pipeline_.targets();
    for (int position = 1; !options.header && position <= notes.value("columns", 0); ++position) {
      const std::string name = std::to_string(position);
      if (std::ranges::count(targets, name, &ColumnRequest::name) == 0) options.names.push_back(name);
    }
    return options;
  }

  const Pipeline& pipeline_;
  TableStream stream_;
  std::map<std::string, std::int64_t> unknown_;
};

OutputFile output_of(const CommandLine& line) {
  if (!line.has("out")) return {};
  refuse_overwrite(line.required("out"), line.arguments());
  return OutputFile(line.required("out"));
}

/// The pipeline's features, with no rows.
Table no_rows(const Pipeline& pipeline) {
  Table table;
  for (const auto& [name, kind] : pipeline.features()) table.columns.push_back({name, {}, kind});
  return table;
}

Table slice(Table table, std::int64_t first, std::int64_t last) {
  for (Column& column : table.columns)
    column.values = {column.values.begin() + first, column.values.begin() + last};
  return table;
}

}  // namespace

void evaluate_command(Words words) {
  const CommandLine line(
      {"credence evaluate",
       {"FILE", "DATA"},
       "Scores a model on data with known targets, in the data's own units. For all but coverage and "
       "accuracy, lower is better.",
       {kJsonOption, kThreadsOption}},
      words);
  apply_threads(line);
  const Pipeline pipeline = Pipeline::load(line.arguments()[0]);
  Input input(pipeline, line.arguments()[1], /*with_targets=*/true);
  const Json scores = pipeline.evaluate([&] { return input.next(); });
  fmt::print("{}", line.has("json") ? scores.dump(2) + "\n" : describe_scores(scores));
}

void predict_command(Words words) {
  const CommandLine line(
      {"credence predict",
       {"FILE", "DATA"},
       "Writes CSV with one row for each row of DATA, in order. Where there are several answers the "
       "mean is none of them: use the modes.",
       {{"quantiles", "P,Q", "Levels between 0 and 1 (default 0.05,0.5,0.95)"},
        {"modes", "K", "How many modes, the most probable first (default 1)"},
        kCsvOption,
        kThreadsOption}},
      words);
  apply_threads(line);
  PredictOptions options;
  if (line.has("quantiles")) options.quantiles = line.numbers("quantiles");
  options.modes = line.integer("modes", 0).value_or(options.modes);
  const Pipeline pipeline = Pipeline::load(line.arguments()[0]);
  Input input(pipeline, line.arguments()[1], /*with_targets=*/false);
  OutputFile out = output_of(line);
  CsvWriter csv(out);
  for (std::optional<Table> batch = input.next().value_or(no_rows(pipeline)); batch; batch = input.next()) {
    csv.write(pipeline.predict(*batch, options));
  }
  out.commit();
}

void sample_command(Words words) {
  constexpr std::int64_t kDrawsAtOnce = 1 << 18;
  const CommandLine line(
      {"credence sample",
       {"FILE", "[DATA]"},
       "Draws N times for each row of DATA; the column 'row' counts those from 1. A model without "
       "features needs no DATA.",
       {{"n", "N", "Draws for each row (default 1)"}, kSeedOption, kCsvOption, kThreadsOption}},
      words);
  apply_threads(line);
  const std::int64_t count = line.integer("n", 1).value_or(1);
  Rng rng(seed_of(line));
  const Pipeline pipeline = Pipeline::load(line.arguments()[0]);
  OutputFile out = output_of(line);
  CsvWriter csv(out);
  const auto in_pieces = [&](const auto& draw) {
    for (std::int64_t done = 0; done < count; done += kDrawsAtOnce)
      csv.write(draw(std::min(kDrawsAtOnce, count - done)));
  };
  if (line.arguments().size() == 1) {
    in_pieces([&](std::int64_t n) { return pipeline.sample(n, rng); });
    out.commit();
    return;
  }
  Input input(pipeline, line.arguments()[1], /*with_targets=*/false);
  const std::int64_t rows_at_once = std::max<std::int64_t>(1, kDrawsAtOnce / count);
  for (std::int64_t before = 0; const auto batch = input.next(); before += batch->rows()) {
    for (std::int64_t first = 0; first < batch->rows(); first += rows_at_once) {
      in_pieces([&](std::int64_t n) {
        Table draws =
            pipeline.sample(slice(*batch, first, std::min(first + rows_at_once, batch->rows())), n, rng);
        Column row{draws.find("row") == nullptr ? "row" : "input_row", std::vector<double>(draws.rows())};
        for (std::int64_t i = 0; double& number : row.values)
          number = static_cast<double>(before + first + 1 + (i++ / n));
        draws.columns.insert(draws.columns.begin(), std::move(row));
        return draws;
      });
    }
  }
  out.commit();
}

void export_command(Words words) {
  const CommandLine line({"credence export",
                          {"FILE"},
                          "Writes a TorchScript module that PyTorch or LibTorch runs without Credence.",
                          {{"out", "PT", "The file to write (required)"}}},
                         words);
  refuse_overwrite(line.required("out"), line.arguments());
  Pipeline::load(line.arguments()[0]).export_torchscript(line.required("out"));
}

void info_command(Words words) {
  const CommandLine line(
      {"credence info", {"FILE"}, "Describes a model file or a checkpoint.", {kJsonOption}}, words);
  const Json info = Pipeline::load(line.arguments()[0]).info();
  fmt::print("{}", line.has("json") ? info.dump(2) + "\n" : describe_columns(info) + describe_model(info));
}

}  // namespace credence::apps
