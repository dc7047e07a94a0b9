// Times training steps through the public trainer, as peers/time_steps.py times the peers.

#include <filesystem>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "credence/apps/bench/commands.h"
#include "credence/apps/bench/workloads.h"
#include "credence/apps/runtime_options.h"
#include "credence/training/trainer.h"

namespace credence::apps {
namespace {

constexpr int kRuns = 6;  // The first one warms up.

/// Replaces the data by the peers' own, so that the losses can be compared.
void load_data(const std::filesystem::path& path, Workload& workload) {
  Batch& data = workload.data;
  const Tensor ours = at::cat(data, 1);
  std::error_code error;
  if (std::filesystem::file_size(path, error) != ours.nbytes()) {
    throw std::invalid_argument(
        fmt::format("'{}' must hold {} float32 numbers", path.string(), ours.numel()));
  }
  const Tensor all = at::from_file(path.string(), false, ours.numel(), at::kFloat).view(ours.sizes());
  for (std::int64_t first = 0; Tensor& part : data) {
    part.copy_(all.narrow(1, first, part.size(1)) * workload.data_scale);
    first += part.size(1);
  }
}

double loss_of_fresh_batches(const Workload& workload, at::Device device) {
  constexpr int kBatches = 20;
  const at::NoGradGuard no_grad;
  Rng rng(1);
  double total = 0;
  for (int i = 0; i < kBatches; ++i) {
    const Tensor rows =
        at::randint(workload.data[0].size(0), {workload.batch}, rng.generator(at::kCPU), at::kLong);
    Batch batch;
    for (const Tensor& all : workload.data) batch.push_back(all.index_select(0, rows).to(device));
    total += workload.model->loss(batch, rng).mean().item<double>();
  }
  const Tensor penalty = workload.model->penalty();
  return total / kBatches + (penalty.defined() ? penalty.item<double>() : 0);
}

nlohmann::ordered_json time_steps(const std::string& name, const CommandLine& line) {
  Workload workload = make_workload(name, seed_of(line));
  if (const auto folder = line.text("data"))
    load_data(std::filesystem::path(*folder) / (name + ".f32"), workload);
  const at::Device device = parse_device(line.text("device").value_or("cpu"));
  const std::int64_t steps =
      device.is_cuda() ? 200 : std::clamp<std::int64_t>(4'000'000'000 / workload.multiply_adds, 3, 1000);

  std::vector<double> times{seconds_now()};
  const auto note_time = [&](const Check& check, double /*done*/) {
    if (check.step == steps * std::ssize(times)) times.push_back(seconds_now());
  };
  const TrainOptions peers_job{.max_steps = kRuns * steps,
                               .batch_size = workload.batch,
                               .draws = workload.draws,
                               .learning_rate = 1e-3,
                               .schedule = Schedule::constant,
                               .max_gradient_norm = 0,
                               .average_weights = false,
                               .validation = 0,
                               .check_every = steps,
                               .seed = seed_of(line),
                               .device = device,
                               .fused = !line.has("reference"),
                               .precision = precision_of(line)};
  const TrainSummary summary =
      Trainer(*workload.model, peers_job, {.on_progress = note_time}).fit(workload.data);
  if (times.size() <= kRuns) throw std::runtime_error(name + " diverged");

  const Tensor runs = at::tensor(times, at::kDouble).diff();
  const auto rounded = [](double value, double parts) { return std::round(value * parts) / parts; };
  return {{"peer", "credence"},
          {"workload", name},
          {"us_per_step",
           rounded(1e6 * runs.slice(0, 1).median().item<double>() / static_cast<double>(steps), 10)},
          {"first_run_s", rounded(runs[0].item<double>(), 10)},
          {"steps", summary.steps},
          {"loss", rounded(loss_of_fresh_batches(workload, device), 1000)},
          {"path", summary.path}};
}

void bench(Words words) {
  const CommandLine line(
      {"credence-bench",
       {"steps|posteriors|calls|glyphs", "[WORKLOAD...]"},
       fmt::format(
           "steps: times a training step: warm, at a constant rate, the median of 5 runs.\nWorkloads: {}\n"
           "posteriors: times NUTS on BayesianNets, whose data.json is in DIR/WORKLOAD. A number is a "
           "regression of so many rows.\n"
           "calls MODEL FILE DATA: times the library's calls with a model file, and the fit of MODEL unless "
           "it is -.\n"
           "glyphs MODEL UNPAIRED TRAINING_STYLES TEST_STYLES PNG: scores a style-vae on new styles.",
           fmt::join(workload_names(false), ", ")),
       {{"device", "D", "cpu, cuda or cuda:N (default cpu)"},
        {"json", "", "Print one line of JSON for each workload"},
        {"data", "DIR", "Train on DIR/WORKLOAD.f32, as peers/compare.py writes it"},
        {"draws-out", "CSV", "For posteriors: write the draws there, within DIR/WORKLOAD"},
        {"reference", "", "Time the reference path"},
        kPrecisionOption,
        kSeedOption,
        kThreadsOption}},
      words);
  apply_threads(line);
  if (line.arguments()[0] == "posteriors") return bench_posteriors(line);
  if (line.arguments()[0] == "glyphs") return bench_glyphs(line);
  if (line.arguments()[0] == "calls") return bench_calls(line);
  if (line.arguments()[0] != "steps")
    throw std::invalid_argument("the benchmark must be steps, posteriors, calls or glyphs");
  std::vector<std::string> names(line.arguments().begin() + 1, line.arguments().end());
  for (const std::string& name : names.empty() ? workload_names(true) : names) {
    const auto result = time_steps(name, line);
    if (line.has("json")) {
      fmt::print("{}\n", result.dump());
    } else {
      fmt::print("{:<14}{:>10.1f} us a step   loss {:.3f}   {}\n", name, result["us_per_step"].get<double>(),
                 result["loss"].get<double>(), result["path"].get<std::string>());
    }
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace credence::apps

int main(int argc, char** argv) { return credence::apps::run_main(argc, argv, credence::apps::bench); }
