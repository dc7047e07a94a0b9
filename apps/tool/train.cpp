#include <csignal>

#include <fmt/format.h>

#include "credence/apps/progress_bar.h"
#include "credence/apps/runtime_options.h"
#include "credence/apps/tool/commands.h"
#include "credence/apps/tool/describe.h"
#include "credence/apps/tool/files.h"
#include "credence/datasets/readers/image_reader.h"
#include "credence/datasets/readers/table_reader.h"
#include "credence/training/pipeline/pipeline.h"
#include "credence/training/pipeline/registry.h"

namespace credence::apps {
namespace {

namespace fs = std::filesystem;

std::atomic<bool> interrupt_requested = false;

/// The first signal lets training stop at a checkpoint. A second one ends the process at once.
void stop_training_on_signals() {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::signal(signal, [](int received) {
      interrupt_requested = true;
      std::signal(received, SIG_DFL);
    });
  }
}

/// An option that is on by default has a flag that turns it off.
std::string flag_for(const OptionHelp& option) {
  std::string name = option.name;
  std::ranges::replace(name, '_', '-');
  return option.default_value.is_boolean() ? "no-" + name : name;
}

/// Adds the options of the families of that name. Those for tables and for images differ only in their defaults.
void add_model_options(const std::string& model, std::vector<Option>& options) {
  for (const Family& family : families()) {
    if (family.name != model) continue;
    for (const OptionHelp& option : family.options) {
      const Json& value = option.default_value;
      std::string shown = value.dump();
      std::erase_if(shown, [](char c) { return c == '[' || c == ']' || c == '"'; });
      if (const auto known = std::ranges::find(options, flag_for(option), &Option::name); known != options.end()) {
        if (!known->help.ends_with(" " + shown + ")")) known->help.insert(known->help.size() - 1, "; for images " + shown);
      } else if (value.is_boolean()) {
        options.push_back({flag_for(option), "", option.text, model});
      } else {
        const char* kind = value.is_array() ? "N,N" : value.is_string() ? "NAME" : value.is_number_float() ? "X" : "N";
        options.push_back({flag_for(option), kind, fmt::format("{} (default {})", option.text, shown), model});
      }
    }
  }
}

Usage train_usage(Words words) {
  Usage usage{
      "credence train",
      {"MODEL", "DATA"},
      "Fits a model and saves it. The defaults need no tuning.\nDATA is a table, a folder of IDX or PNG files, or mnist.\n\nMODEL is one of:",
      {{"out", "FILE", "The model file to write (required)"},
       {"verbose", "", "Say which path runs, and print each check of the loss"},
       {"target", "A[,B]", "The columns to predict, by name or by position from 1", "Column"},
       {"features", "A,B", "The columns to predict from (default: all others but identifiers)", "Column"},
       {"ignore", "A,B", "Columns to leave out", "Column"},
       {"categorical", "A,B", "Columns of numbers that are really labels", "Column"},
       {"text", "A,B", "For naive-bayes: columns of free text", "Column"},
{"counts", "A,B", "For naive-bayes: columns that count things of one kind", "Column"},
{"missing", "A,B", "More spellings of a missing cell, such as -200", "Column"},
       {"no-header", "", "The first line is data; columns are named 1, 2, ...", "Column"},
       {"epochs", "N", "Train exactly this long (default: until the loss stops improving)", "Training"},
       {"batch-size", "N", "Rows in a step (default: by the table's size)", "Training"},
       {"learning-rate", "X", "Adam's first rate; it halves when the loss stalls", "Training"},
       {"weight-decay", "X", "Decoupled weight decay", "Training"},
       {"validation", "X", "Share of the rows to hold out, 0 for none (default: by model and size)", "Training"},
       {"checkpoint", "FILE", "Keep a checkpoint there (default: OUT.checkpoint, until training ends)",
        "Training"},
       {"resume", "", "Continue from the checkpoint", "Training"},
       {"reference", "", "Train with LibTorch's autograd, not the fused kernels", "Training"}}};
  for (Option option : {kSeedOption, kDeviceOption, kThreadsOption}) {
    option.group = "Training";
    usage.options.push_back(option);
  }
  for (const Family& family : families())
    usage.description += fmt::format("\n  {:<13}{}", family.name, family.summary);
  usage.description += "\n'credence train MODEL --help' adds the model's own options.";
  const auto named = std::ranges::find_first_of(words, families(), {}, {}, &Family::name);
  if (named != words.end()) add_model_options(*named, usage.options);
  return usage;
}

Json model_options(const CommandLine& line, const Family& family) {
  Json chosen = Json::object();
  for (const OptionHelp& option : family.options) {
    const std::string name = flag_for(option);
    if (!line.has(name)) continue;
    const Json& example = option.default_value;
    chosen[option.name] = example.is_boolean()        ? Json(false)
                          : example.is_array()        ? Json(line.integers(name))
                          : example.is_string()       ? Json(line.required(name))
                          : example.is_number_float() ? Json(line.number(name).value_or(0))
                                                      : Json(line.integer(name, 0).value_or(0));
  }
  return chosen;
}

FitOptions fit_options(const CommandLine& line, const Family& family) {
  FitOptions options{.targets = line.texts("target"),
                     .features = line.texts("features"),
                     .ignore = line.texts("ignore"),
.text = line.texts("text"),
.counts = line.texts("counts"),
                     .model = model_options(line, family),
                     .training = {.epochs = line.integer("epochs", 1),
                                  .batch_size = line.integer("batch-size", 1),
                                  .learning_rate = line.number("learning-rate"),
                                  .weight_decay = line.number("weight-decay"),
                                  .validation = line.number("validation"),
                                  .device = device_of(line),
                                  .seed = seed_of(line),
                                  .fused = !line.has("reference")}};
  options.training.over({}).validate();
  return options;
}

ReadOptions read_options(const CommandLine& line, const Family& family, const FitOptions& options) {
  ReadOptions reading{.header = !line.has("no-header"),
                      .categorical = line.texts("categorical"),
                      .missing = line.texts("missing"),
                      .only = options.features,
                      .ignore = options.ignore};
  const auto add = [](std::vector<std::string>& to, const auto& more) { to.insert(to.end(), more.begin(), more.end()); };
  add(reading.categorical, options.text);
  if (family.target == ColumnKind::category) add(reading.categorical, options.targets);
  for (const auto& more : {options.targets, options.text, options.counts}) {
    if (!options.features.empty()) add(reading.only, more);
  }
  return reading;
}

Fitted read_and_fit(const CommandLine& line, const Family& family, FitOptions options) {
  const std::string& path = line.arguments()[1];
  const auto fit_to = [&](const Table& table) {
    if (!family.counts) stop_training_on_signals();
    return fit(family.name, table, options);
  };
  if (family.takes_images()) return fit_to(read_images(path));

  // The notes let later commands read alike.
  const ReadOptions reading = read_options(line, family, options);
  const auto fit_to_table = [&](const Table& table) {
    options.notes = {{"header", reading.header}, {"missing", reading.missing}, {"columns", table.columns.size()}};
    return fit_to(table);
  };
  if (!family.counts) return fit_to_table(read_table(path, reading));
  TableStream stream(path, reading);
  const std::optional<Table> first = stream.next();
  if (!first) throw std::invalid_argument(path + " has a header but no rows");
  const Fitted started = fit_to_table(*first);
  return {started.pipeline.update([&] { return stream.next(); }), started.summary};
}

/// Finds out before training, and not after it, whether the files can be written.
void prepare_files(const CommandLine& line, const fs::path& out, FitOptions& options) {
  const bool out_is_device = fs::exists(out) && !fs::is_regular_file(out);
  options.checkpoint = line.text("checkpoint").value_or(out_is_device ? "" : out.string() + ".checkpoint");
  for (const fs::path& path : {out, options.checkpoint}) {
    refuse_overwrite(path, std::span(line.arguments()).last(1));
    if (!path.empty() && !fs::is_fifo(path)) const OutputFile trial(path);
  }
  options.resume = line.has("resume") && fs::exists(options.checkpoint);
  if (line.has("resume") && !options.resume) {
    fmt::print(stderr, "There is no checkpoint {}, so training starts afresh.\n",
               options.checkpoint.string());
  } else if (!options.resume && fs::exists(options.checkpoint)) {
    fmt::print(stderr, "Starting afresh; --resume would continue from {}.\n", options.checkpoint.string());
  }
}

}  // namespace

void train_command(Words words) {
  const CommandLine line(train_usage(words), words);
  const Family& family = find_family(line.arguments()[0], names_images(line.arguments()[1]));
  const fs::path out = line.required("out");
  apply_threads(line);
  FitOptions options = fit_options(line, family);
  prepare_files(line, out, options);

  ProgressBar bar;
  options.callbacks = bar.callbacks();
  options.callbacks.interrupt = &interrupt_requested;
  if (line.has("verbose")) {
    options.callbacks.on_check = [&](const Check& check) {
      bar.wipe();
      fmt::print(stderr, "epoch {:7.1f}  loss {:8.4f}  validation {:8.4f}  rate {:.2g}\n", check.epoch,
                 check.training_loss, check.validation_loss, check.learning_rate);
      return true;
    };
  }
  const auto [pipeline, summary] = read_and_fit(line, family, options);
  bar.wipe();
  if (summary.outcome == Outcome::interrupted) {
 if (!fs::exists(options.checkpoint)) throw std::runtime_error("interrupted");
    throw std::runtime_error(fmt::format("interrupted. {} holds the best model so far; add --resume to go on",
                                         options.checkpoint.string()));
  }

  pipeline.save(out);
  if (!line.has("checkpoint")) fs::remove(options.checkpoint);
  fmt::print(stderr, "{}{}", describe_columns(pipeline.info()), describe_model(pipeline.info()));
  if (line.has("verbose")) fmt::print(stderr, "{:<9}{}, {} steps in {:.2f} s\n", "path", summary.path, summary.steps, summary.seconds);
  fmt::print(stderr, "Wrote {}\n", out.string());
  fmt::print("{}", describe_coefficients(pipeline.info()));
}

}  // namespace credence::apps
