#include "credence/training/compiler/machine.h"

#include <ranges>

#include "credence/models/kernels/cpu/kernels.h"
#include "credence/training/compiler/executable.h"
#include "credence/training/samplers/log_density.h"

namespace credence::compiler {

/// One pass through the stages, forward and perhaps backward.
class Machine::Run {
 public:
  Run(Machine& machine, std::span<const double> x)
      : machine_(machine), values_(machine.values_.data()), gradients_(machine.parts_[0].gradients.data()) {
    std::ranges::copy(x, values_);
    machine.pullbacks_.clear();
  }

  void forward(const Scalars& stage) const {
    machine_.kernels_->scalars(stage.steps.data(), std::ssize(stage.steps), stage.operands.data(), values_);
  }
  void backward(const Scalars& stage) const {
    machine_.kernels_->edges(stage.edges.data(), std::ssize(stage.edges), values_, gradients_);
  }

  void forward(const Call& call) const {
    machine_.pullbacks_.push_back((*call.function)(std::span(values_ + call.input, call.inputs),
                                                   std::span(values_ + call.output, call.outputs)));
  }
  void backward(const Call& call) const {
    if (const Pullback& pullback = machine_.pullbacks_.back())
      pullback(std::span(gradients_ + call.output, call.outputs),
               std::span(gradients_ + call.input, call.inputs));
    machine_.pullbacks_.pop_back();
  }

  void forward(const Loop& loop) {
    for (const int slot : loop.sums) values_[slot] = 0;
    for (const Loop::Table& table : loop.tables) {
      for (double* to = values_ + table.first; const int slot : table.slots) *to++ = values_[slot];
    }
    const std::int64_t parts = parts_of(loop);
    if (parts == 1) return run(loop, loop.forward, 0, 1);
    if (std::ssize(machine_.parts_) < parts) machine_.parts_.resize(parts, Part(machine_.parts_[0]));
#pragma omp parallel for schedule(static)
    for (std::int64_t part = 0; part < parts; ++part) {
      if (part > 0) std::ranges::fill(machine_.parts_[part].gradients, 0);
      run(loop, loop.forward, part, parts);
    }
    for (std::int64_t part = 1; part < parts; ++part)
      samplers::add_scaled(machine_.parts_[0].gradients, 1, machine_.parts_[part].gradients);
    gradients_ = machine_.parts_[0].gradients.data();
  }
  void backward(const Loop& loop) const {
    if (!loop.backward.empty()) run(loop, loop.backward, 0, 1);
    for (const Loop::Table& table : loop.tables) {
      for (const double* bins = gradients_ + table.first_bin; const int slot : table.slots) {
        gradients_[slot] += std::reduce(bins, bins + Loop::Table::kBins);
        bins += Loop::Table::kBins;
      }
    }
  }

 private:
  /// The parts depend on the model alone, so that sums have one order on any number of threads. Each has its
  /// own gradients, which must be few beside its rows.
  [[nodiscard]] std::int64_t parts_of(const Loop& loop) const {
    constexpr std::int64_t kLeastRows = 8192, kMostParts = 16;
    const std::int64_t least = std::max(kLeastRows, 4 * std::ssize(machine_.values_));
    if (!loop.is_final || loop.rows < 2 * least) return 1;
    return static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(std::min(loop.rows / least, kMostParts)));
  }

  void run(const Loop& loop, const std::vector<kernels::density::RowStep>& steps, std::int64_t part,
           std::int64_t parts) const {
    const auto edge = [&](std::int64_t i) {
      return i == 0 ? 0 : i == parts ? loop.rows : loop.rows * i / parts / loop.tile_rows * loop.tile_rows;
    };
    Part& own = machine_.parts_[part];
    machine_.kernels_->rows({steps.data(), static_cast<int>(steps.size()), loop.operands.data(),
                             loop.tile_rows, loop.data.data(), loop.columns},
                            {values_, own.gradients.data(), machine_.kept_.data(), own.tiles.data()},
                            edge(part), edge(part + 1));
  }

  Machine& machine_;
  double *values_, *gradients_;
};

Machine::Machine(Executable executable, const std::string& instruction_set)
    : kernels_(kernels::cpu::select_kernels(instruction_set).density),
      values_(std::move(executable.values)),
      kept_(executable.kept),
      parts_{{Vector(values_.size()), std::move(executable.tiles)}} {
  executable_ = std::make_shared<const Executable>(std::move(executable));
}

Machine Machine::of_density(const Graph& graph, Value result, const std::string& instruction_set) {
  return {lower(graph, result, /*is_summed=*/true), instruction_set};
}

Machine Machine::of_values(const Graph& graph, Value result) {
  return {lower(graph, result, /*is_summed=*/false), {}};
}

double Machine::operator()(std::span<const double> x, std::span<double> gradient) {
  std::ranges::fill(parts_[0].gradients, 0);
  Run run(*this, x);
  for (const auto& stage : executable_->stages) std::visit([&](const auto& own) { run.forward(own); }, stage);
  parts_[0].gradients[executable_->result] += 1;
  for (const auto& stage : executable_->stages | std::views::reverse)
    std::visit([&](const auto& own) { run.backward(own); }, stage);
  std::copy_n(parts_[0].gradients.begin(), gradient.size(), gradient.begin());
  return values_[executable_->result] + parts_[0].gradients[executable_->total];
}

std::span<const double> Machine::values(std::span<const double> x) {
  Run run(*this, x);
  for (const auto& stage : executable_->stages) std::visit([&](const auto& own) { run.forward(own); }, stage);
  return std::span(values_).subspan(executable_->result, executable_->results);
}

}  // namespace credence::compiler
