#include <csignal>

#include <fmt/format.h>

#include "credence/apps/job.h"
#include "credence/apps/progress_bar.h"
#include "credence/apps/runtime_options.h"
#include "credence/apps/tool/commands.h"
#include "credence/apps/tool/describe.h"
#include "credence/apps/tool/files.h"
#include "credence/apps/tool/fit_options.h"
#include "credence/training/pipeline/draws_file.h"
#include "credence/training/pipeline/files/checkpoint.h"

namespace credence::apps {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kCellsInMemory = 1 << 22;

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

Fitted read_and_fit(const CommandLine& line, const Family& family, const FitOptions& options) {
  const std::string& path = line.arguments()[1];
  const auto fit_to = [&](const Table& table) {
    if (!family.counts) stop_training_on_signals();
    return fit(family.name, table, options);
  };
  if (family.takes_images()) return fit_to(read_pictures(line, family, path, Part::training));

  ReadOptions reading = read_options(line, family, options);
  if (!options.forecast) reading.cells_in_memory = kCellsInMemory;
  if (path == "-" && options.training.ranks->size() > 1)
    throw std::invalid_argument("several ranks cannot share standard input; name a file");
  if (!family.counts || options.forecast) return fit_to(read_table(path, reading));
  TableStream stream(path, reading);
  return fit(family.name, [&] { return stream.next(); }, options);
}

/// Whether two paths lead to one regular file, which need not exist yet.
bool names_the_same_file(const fs::path& a, const fs::path& b) {
  std::error_code absent;
  if (fs::exists(a, absent)) return fs::is_regular_file(a, absent) && fs::equivalent(a, b, absent);
  return !b.empty() &&
         fs::weakly_canonical(fs::absolute(a), absent) == fs::weakly_canonical(fs::absolute(b), absent);
}

/// Finds out before training, and not after it, whether the files can be written.
void prepare_files(const CommandLine& line, const fs::path& out, FitOptions& options) {
  const bool out_is_device = fs::exists(out) && !fs::is_regular_file(out);
  options.checkpoint = line.text("checkpoint").value_or(out_is_device ? "" : out.string() + ".checkpoint");
  for (const fs::path& path : {out, options.checkpoint}) {
    refuse_overwrite(path, std::span(line.arguments()).last(1));
    if (!path.empty() && !fs::is_fifo(path)) const OutputFile trial(path);
  }
  options.draws = line.text("draws-out").value_or("");
  for (std::size_t chain = 0; !options.draws.empty() && chain < 1000; ++chain)
    refuse_overwrite(chain_file(options.draws, chain), std::vector{line.arguments()[1], out.string()});
  if (!options.draws.empty()) const OutputFile trial(chain_file(options.draws, 0));
  options.callbacks.checkpoint_seconds =
      line.number("checkpoint-every").value_or(options.callbacks.checkpoint_seconds);
}

void decide_on_resuming(const CommandLine& line, const Job& job, FitOptions& options) {
  const bool found = job.ranks().any(!checkpoint_files(options.checkpoint).empty());
  options.resume = line.has("resume") && found;
  if (job.leads() && line.has("resume") && !found)
    fmt::print(stderr, "There is no checkpoint {}, so training starts afresh.\n",
               options.checkpoint.string());
  if (job.leads() && !line.has("resume") && found)
    fmt::print(stderr, "Starting afresh; --resume would continue from {}.\n", options.checkpoint.string());
}

}  // namespace

void train_command(Words words) {
  const Usage usage{
      "credence train",
      {"MODEL", "DATA"},
      "Fits a model and saves it. The defaults need no tuning.",
      {{"out", "FILE", "The model file to write (required)"},
       {"checkpoint", "FILE", "Keep a checkpoint there (default: OUT.checkpoint, until training ends)"},
       {"checkpoint-every", "SECONDS", "How often to write it (default 60)"},
       {"resume", "", "Continue from the checkpoint"},
       {"log", "FILE", "Write each check of the loss there, as a line of JSON"},
       {"draws-out", "CSV",
        "For a fit by NUTS: write each chain's draws there, as NAME_1.csv and so on, for ArviZ"},
       {"verbose", "", "Say which path runs, and print each check of the loss"}}};
  const CommandLine line(with_fit_options(usage, words), words);
  const Family& family = find_family(line.arguments()[0], names_images(line.arguments()[1]));
  const fs::path out = output_name(line, ".safetensors");
  const Job job(line);
  FitOptions options = fit_options(line, family);
  options.training.ranks = &job.ranks();
  ProgressBar bar;
  if (job.leads()) options.callbacks = bar.callbacks();
  prepare_files(line, out, options);
  decide_on_resuming(line, job, options);

  options.callbacks.interrupt = &interrupt_requested;
  if (line.has("verbose") && job.leads()) {
    options.callbacks.on_check = [&](const Check& check) {
      bar.wipe();
      if (check.member) fmt::print(stderr, "member {:<4}", *check.member + 1);
      fmt::print(stderr, "epoch {:7.1f}  loss {:8.4f}  validation {:8.4f}  rate {:.2g}\n", check.epoch,
                 check.training_loss, check.validation_loss, check.learning_rate);
      return true;
    };
  }
  if (const auto log = line.text("log"); log && job.leads()) {
    refuse_overwrite(*log, std::span(line.arguments()).last(1));
    for (const fs::path& other : {out, options.checkpoint}) {
      if (names_the_same_file(*log, other))
        throw std::invalid_argument(fmt::format("--log cannot be '{}', where the model is written", *log));
    }
    log_checks(*log, options.resume, options.callbacks);
  }
  const auto [pipeline, summary] = read_and_fit(line, family, options);
  bar.wipe();
  job.ranks().wait();  // until every checkpoint is written
  if (!job.leads()) return;
  if (summary.outcome == Outcome::interrupted) {
    const std::optional<PosteriorChecks>& checks = pipeline.description().diagnostics;
    if (checks && !std::isnan(checks->r_hat) && !options.checkpoint.empty()) {
      pipeline.save(options.checkpoint);
      throw std::runtime_error(
          fmt::format("interrupted. {} holds a model of the draws so far", options.checkpoint.string()));
    }
    if (!fs::exists(options.checkpoint)) throw std::runtime_error("interrupted");
    throw std::runtime_error(fmt::format("interrupted. {} holds the best model so far; add --resume to go on",
                                         options.checkpoint.string()));
  }

  pipeline.save(out);
  if (!line.has("checkpoint")) {
    for (const fs::path& file : checkpoint_files(options.checkpoint)) fs::remove(file);
  }
  const Description& model = pipeline.description();
  fmt::print(stderr, "{}{}{}", describe_columns(model), describe_model(model), describe_warnings(model));
  if (line.has("verbose"))
    fmt::print(stderr, "{:<9}{}, {} steps in {:.2f} s\n", "path", summary.path, summary.steps,
               summary.seconds);
  fmt::print(stderr, "Wrote {}\n", out.string());
  fmt::print("{}", describe_coefficients(model));
}

}  // namespace credence::apps
