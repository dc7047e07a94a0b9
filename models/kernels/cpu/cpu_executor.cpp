// Owns the CPU path's memory and decides how a call's work is divided.

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

#include "credence/models/kernels/cpu/kernels.h"

namespace credence::kernels {
namespace {

using cpu::Piece;
using cpu::Sharing;

std::int64_t divide_up(std::int64_t count, std::int64_t size) { return (count + size - 1) / size; }

/// An array of floats that starts on a page. When it grows, its contents become zeros.
class Memory {
 public:
  static constexpr std::int64_t kPage = 1024;

  float* at_least(std::int64_t size) {
    if (size > size_) {
      data_.reset(new (kAlignment) float[size]());
      size_ = size;
    }
    return data_.get();
  }

 private:
  static constexpr std::align_val_t kAlignment{kPage * sizeof(float)};
  struct Free {
    void operator()(float* data) const { ::operator delete[](data, kAlignment); }
  };
  std::unique_ptr<float, Free> data_;
  std::int64_t size_ = 0;
};

/// The distance between two threads' arrays. A core prefetches past the end of its own, and would steal the
/// next.
std::int64_t apart(std::int64_t size) { return (divide_up(size, Memory::kPage) + 8) * Memory::kPage; }

class CpuExecutor final : public Executor {
 public:
  CpuExecutor(Plan plan, int threads, const cpu::Kernels& kernels)
      : plan_(std::move(plan)),
        blocks_(plan_.blocks),
        kernels_(kernels),
        threads_(std::clamp(threads, 1, cpu::Partition::kMaxThreads)) {
    for (int index = 0; std::cmp_less(index, blocks_.size()); ++index) {
      if (auto* dense = std::get_if<Dense>(&blocks_[index])) lay_out(*dense, index);
    }
  }

  void write(Buffer buffer, const float* from) override {
    float* to = data(buffer);
    for_each_run([&](std::int64_t flat, std::int64_t own, int n) { std::copy_n(from + flat, n, to + own); });
  }

  void read(Buffer buffer, float* to) override {
    const float* from = data(buffer);
    for_each_run([&](std::int64_t flat, std::int64_t own, int n) { std::copy_n(from + own, n, to + flat); });
  }

  double train(const Rows& rows, const Steps& steps) override {
    const int batch = steps.batches.size();
    const int threads = threads_for(batch);
    const Sharing sharing = sharing_for(batch, threads);
    const auto prepared = [&](Buffer buffer) {
      float* first = data(buffer);
      for (int i = 1; i < threads && sharing == Sharing::replicas; ++i)
        std::copy_n(first, size_, first + i * stride());
      return first;
    };
    const int gradients = sharing == Sharing::activations ? 1
                          : sharing == Sharing::replicas  ? threads * cpu::Training::kReplicaGradients
                                                          : threads;
    const cpu::Training state{sharing,
                              stride(),
                              prepared(Buffer::weights),
                              prepared(Buffer::moment1),
                              prepared(Buffer::moment2),
                              steps.adam.average ? prepared(Buffer::average) : nullptr,
                              gradients_.at_least(gradients * stride()),
                              steps.updates ? nullptr : data(Buffer::gradient)};
    const auto share = static_cast<int>(divide_up(divide_up(batch, kernels_.panel), threads));
    const int tile = sharing == Sharing::activations ? share : tile_for(share);
    return kernels_.train(program(), partition(threads, tile), rows, steps, state);
  }

  double forward(const Rows& rows, const Pass& pass) override {
    if (pass.across_units) {
      kernels_.forward_row(program(), row_.at_least(plan_.features + kernels_.panel), rows.inputs[0],
                           data(pass.weights), pass);
      return 0;
    }
    const int threads = threads_for(rows.count);
    const int tile = tile_for(divide_up(divide_up(rows.count, kernels_.panel), threads));
    return kernels_.forward(program(), partition(threads, tile), rows, data(pass.weights), pass);
  }

  std::string name() const override { return kernels_.name; }

 private:
  /// A buffer is replicated only if all its copies together have at most this many floats.
  static constexpr std::int64_t kMostReplicated = 20'000;

  [[nodiscard]] std::int64_t stride() const { return apart(size_); }
  /// The floats in which a worker keeps the variances, at the offsets of their parameters.
  [[nodiscard]] std::int64_t scratch() const { return has_variances_ ? size_ : 0; }
  /// A buffer's memory, with room for as many replicas as a call may use.
  float* data(Buffer buffer) {
    if (size_ == 0) return nullptr;  // Trees have no weights.
    const std::int64_t copies = std::clamp<std::int64_t>(kMostReplicated / size_, 1, threads_);
    return buffers_.at(static_cast<int>(buffer)).at_least(size_ + (copies - 1) * stride());
  }
  [[nodiscard]] cpu::Program program() const {
    return {blocks_, plan_.inputs, pieces_, plan_.features, size_};
  }

  /// A thread pays for the waiting that it causes only if it has a few microseconds of work.
  [[nodiscard]] int threads_for(std::int64_t rows) const {
    constexpr std::int64_t kWorkPerThread = 50'000;
    const std::int64_t wanted =
        std::min(rows * (size_ + scratch()) / kWorkPerThread, divide_up(rows, kernels_.panel));
    return static_cast<int>(std::clamp<std::int64_t>(wanted, 1, threads_));
  }

  /// Chooses what the threads exchange by its size. Shared activations are not used with layers of variances.
  [[nodiscard]] Sharing sharing_for(std::int64_t batch, int threads) const {
    if (threads > 1 && size_ * threads <= kMostReplicated) return Sharing::replicas;
    const bool many_weights = size_ * threads > 4 * batch * plan_.features;
    return many_weights && !has_variances_ ? Sharing::activations : Sharing::gradients;
  }

  /// Cuts a worker's `panels` into even tiles that stay in the second-level cache, yet have rows enough to
  /// reuse each weight. Returns the panels in a tile.
  [[nodiscard]] int tile_for(std::int64_t panels) const {
    constexpr int kFloats = 40'000;
    const int most = std::clamp(kFloats / (2 * plan_.features), 64, 256) / kernels_.panel;
    return static_cast<int>(divide_up(panels, divide_up(panels, most)));
  }

  cpu::Partition partition(int threads, int tile) {
    const std::int64_t size = std::int64_t{2} * tile * kernels_.panel * plan_.features + scratch();
    return {threads, tile, workspace_.at_least(size + (threads - 1) * apart(size)), apart(size)};
  }

  /// Appends the pieces of block `index` to the flat buffers, and points the layer's offsets at them.
  void lay_out(Dense& layer, int index) {
    const int panel = kernels_.panel;
    const std::int64_t weight = std::exchange(layer.weight, size_);
    for (int p = 0; p * panel < layer.in.width; ++p) {
      const int columns = std::min(panel, layer.in.width - p * panel);
      submatrices_.push_back(
          {weight + std::int64_t{p} * panel, size_, layer.out.width, columns, layer.in.width});
      add_piece(index, p, layer.out.width * panel);
    }
    if (layer.has_bias()) {
      submatrices_.push_back({std::exchange(layer.bias, size_), size_, 1, layer.out.width, 0});
      add_piece(index, Piece::kBias, static_cast<int>(divide_up(layer.out.width, panel)) * panel);
    }
    has_variances_ = has_variances_ || layer.prior.variances;
  }

  void add_piece(int block, int panel, int size) {
    pieces_.push_back({block, panel, size_, size});
    size_ += size;
  }

  /// Calls `copy(offset in the module's order, offset in ours, count)` for each range that is contiguous in
  /// both.
  template <class Copier>
  void for_each_run(const Copier& copy) const {
    for (const Submatrix& part : submatrices_) {
      for (std::int64_t row = 0; row < part.rows; ++row) {
        copy(part.flat + row * part.flat_stride, part.own + row * kernels_.panel, part.columns);
      }
    }
  }

  /// The part of a parameter that one piece holds. It starts at `flat` in the module's order, where its rows
  /// are `flat_stride` apart, and at `own` in ours, where they are a panel apart.
  struct Submatrix {
    std::int64_t flat, own;
    int rows, columns, flat_stride;
  };

  Plan plan_;
  std::vector<Block> blocks_;  // with offsets into our buffers
  std::vector<Piece> pieces_;
  std::vector<Submatrix> submatrices_;
  std::int64_t size_ = 0;
  bool has_variances_ = false;
  const cpu::Kernels& kernels_;
  int threads_;
  std::array<Memory, kBuffers.size() + 1> buffers_;
  Memory gradients_, workspace_, row_;
};

}  // namespace

std::unique_ptr<Executor> make_cpu_executor(Plan plan, int threads, const std::string& instruction_set) {
  return std::make_unique<CpuExecutor>(std::move(plan), threads, cpu::select_kernels(instruction_set));
}

}  // namespace credence::kernels
