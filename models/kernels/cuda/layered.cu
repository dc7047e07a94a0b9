#include <algorithm>
#include <utility>

#include "credence/models/kernels/cuda/layered.cuh"
#include "credence/models/kernels/cuda/layered_kernels.cuh"
#include "credence/models/kernels/cuda/products.cuh"

namespace credence::kernels::cuda {
namespace layered {
namespace {

constexpr int kPartials = 512;

int teams_for(std::int64_t count, std::int64_t most = 4096) {
  return static_cast<int>(std::clamp<std::int64_t>(divide_up<std::int64_t>(count, kThreads), 1, most));
}

bool has_product(const Block& block) {
  const auto* dense = std::get_if<Dense>(&block);
  return dense != nullptr ? dense->in.width > 0 : std::holds_alternative<GaussianLinear>(block);
}

/// How many threads `run_rows` can use on a block; 0 if it has nothing to do there.
int width_of(const Block& block, bool backward) {
  const auto width = [&]<class B>(const B& b) {
    if constexpr (ElementWise<B>) {
      return !backward || HasBackward<B> ? b.items() : 0;
    } else if constexpr (std::is_same_v<B, Dense>) {
      return (backward ? b.activation != Activation::identity : b.in.width == 0 || !in_epilogue(b)) ? b.out.width : 0;
    } else {
      return 0;
    }
  };
  return std::visit(width, block);
}

/// A plan with a workspace for so many rows, and the launches of its forward pass.
class Network {
 public:
  Network(const Plan& plan, int capacity, Precision precision, cudaStream_t stream)
      : plan_(plan),
        stream_(stream),
        products_(precision, stream),
        stride_(divide_up(plan.features, 4) * 4),
        blocks_(plan.blocks, stream),
        memory_(std::size_t{2} * capacity * stride_, stream),
        clock_(1, stream),
        partials_(kPartials, stream),
        loss_(1, stream),
        workspace_{blocks_.get(), nullptr, memory_.get(), memory_.get() + std::size_t{1} * capacity * stride_, stride_, clock_.get()} {
    for (const Block& block : plan.blocks) {
      if (const auto* layer = std::get_if<GaussianLinear>(&block)) drawn_ = Array<float>(std::size_t{2} * layer->out.width * layer->in.width, stream);
    }
  }

 protected:
  /// Also zeroes the loss.
  void set_clock(const Clock& clock) {
    check(cudaMemcpyAsync(clock_.get(), &clock, sizeof clock, cudaMemcpyHostToDevice, stream_));
    check(cudaMemsetAsync(loss_.get(), 0, sizeof(double), stream_));
  }

  [[nodiscard]] Matrix values(Slot slot) const { return {workspace_.values + slot.first, rows_, slot.width, stride_}; }
  [[nodiscard]] Matrix gradients(Slot slot) const { return {workspace_.gradients + slot.first, rows_, slot.width, stride_}; }
  [[nodiscard]] static Matrix weights(const float* first, Slot in, Slot out) { return {first, out.width, in.width, in.width}; }

  /// Queues all but the work after the last product, which it returns.
  RowWork forward(RowWork work) {
    const int count = static_cast<int>(plan_.blocks.size());
    for (int b = 0; b < count; ++b) {
      if (!has_product(plan_.blocks[b])) continue;
      work.forward_end = b;
      launch(work);
      work = {.first_row = work.first_row, .forward_begin = b};
      if (const auto* dense = std::get_if<Dense>(&plan_.blocks[b])) {
        products_(values(dense->in), weights(workspace_.weights + dense->weight, dense->in, dense->out).t(), values(dense->out),
                  workspace_.weights + dense->bias, dense->activation == Activation::relu);
        continue;
      }
      const auto& layer = std::get<GaussianLinear>(plan_.blocks[b]);
      const int teams = teams_for(std::int64_t{layer.units} * layer.in.width, kPartials);
      draw_weights<<<teams, kThreads, 0, stream_>>>(layer, workspace_, drawn_.get(), partials_.get());
      add_to_losses<<<rows_, kWarp, 0, stream_>>>(workspace_, partials_.get(), teams);
      products_(values(layer.in), weights(drawn_.get(), layer.in, layer.out).t(), values(layer.out));
    }
    work.forward_end = count;
    return work;
  }

  void launch(const RowWork& work) const {
    int width = 0;
    for (const Slot input : plan_.inputs) width = std::max(width, work.gathers ? input.width : 0);
    for (int b = work.forward_begin; b < work.forward_end; ++b) width = std::max(width, width_of(plan_.blocks[b], false));
    for (int b = work.backward_begin; b < work.backward_end; ++b) width = std::max(width, width_of(plan_.blocks[b], true));
    if (width == 0) return;
    run_rows<<<rows_, std::min(1024, divide_up(width, kWarp) * kWarp), 0, stream_>>>(workspace_, work, Inputs(plan_), data_);
    check(cudaGetLastError());
  }

  const Plan& plan_;
  cudaStream_t stream_;
  Products products_;
  int stride_;
  Array<Block> blocks_;
  Array<float> memory_;
  Array<Clock> clock_;
  Array<float> partials_;
  Array<double> loss_;
  Array<float> drawn_;  // the drawn weights, and then their gradient
  Workspace workspace_;
  Rows data_;
  int rows_ = 0;
};

class LayeredScorer final : public Scorer, Network {
 public:
  LayeredScorer(const Plan& plan, Precision precision, cudaStream_t stream) : Network(plan, capacity_for(plan), precision, stream) {}

  double forward(const Rows& rows, const float* weights, const Pass& pass) override {
    data_ = rows;
    workspace_.weights = weights;
    set_clock({{Batches(1, 1, 0), {}}, whole_batch(rows.count, pass.noise_key), {}});
    for (std::int64_t first = 0; first < rows.count; first += rows_) {
      rows_ = static_cast<int>(std::min<std::int64_t>(capacity_for(plan_), rows.count - first));
      launch(Network::forward({.gathers = true, .first_row = static_cast<int>(first)}));
      sum_losses<<<1, 1024, 0, stream_>>>(workspace_, rows_, pass.max_row_loss, loss_.get());
      if (pass.to == nullptr) continue;
      const std::size_t bytes = pass.output.width * sizeof(float);
      check(cudaMemcpy2DAsync(pass.to + first * pass.output.width, bytes, values(pass.output).data, stride_ * sizeof(float), bytes, rows_,
                              cudaMemcpyDeviceToDevice, stream_));
    }
    return loss_.total(1);
  }

 private:
  static int capacity_for(const Plan& plan) { return std::clamp((1 << 24) / plan.features, 1, 1 << 14); }
};

class Layered final : public Strategy, Network {
 public:
  Layered(const Plan& plan, const Buffers& buffers, const Rows& rows, const Steps& steps, Precision precision, cudaStream_t stream)
      : Network(plan, steps.batches.size(), precision, stream), buffers_(buffers), clips_(steps.adam.max_norm > 0) {
    data_ = rows;
    rows_ = steps.batches.size();
    workspace_.weights = buffers.weights;
    for (int i = 0; i < kSides; ++i) sides_.emplace_back(precision, side_streams_.emplace_back(make_stream(0)).get());
    cudaEvent_t event = nullptr;
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    event_.reset(event);
    for (const Products& side : sides_) order(side.stream(), stream_);
    capture();
  }

  double train(const Steps& steps) override {
    set_clock({steps, {}, {}});
    for (std::int64_t t = 0; t < steps.count; ++t) check(cudaGraphLaunch(graph_.get(), stream_));
    return loss_.total(1) / static_cast<double>(steps.count);
  }

 private:
  static constexpr int kSides = 3;

  /// What is queued on `later` from now on waits for what is on `earlier` so far.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    check(cudaEventRecord(event_.get(), earlier));
    check(cudaStreamWaitEvent(later, event_.get()));
  }

  void capture() {
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
    try {
      queue_step();
    } catch (...) {
      cudaStreamEndCapture(stream_, &graph);
      throw;
    }
    check(cudaStreamEndCapture(stream_, &graph));
    const Owned<cudaGraph_t, cudaGraphDestroy> recorded(graph);
    cudaGraphExec_t ready = nullptr;
    check(cudaGraphInstantiateWithFlags(&ready, graph, cudaGraphInstantiateFlagUseNodePriority));
    graph_.reset(ready);
  }

  void queue_step() {
    RowWork work = forward({.gathers = true, .ticks = true});
    // The step is counted on a side stream, where the updates find Adam's constants.
    order(stream_, sides_[0].stream());
    count_step<<<1, 1, 0, sides_[0].stream()>>>(clock_.get());
    for (int i = 1; i < kSides; ++i) order(sides_[0].stream(), sides_[i].stream());

    // The blocks before the first layer have no parameters, and need no gradient.
    work.backward_end = work.forward_end;
    int layers = 0;
    for (int b = work.backward_end; b-- > 0;) {
      if (!std::holds_alternative<Dense>(plan_.blocks[b]) && !has_product(plan_.blocks[b])) continue;
      work.backward_begin = b;
      launch(std::exchange(work, {.backward_end = b}));
      const Products& side = sides_[layers % kSides];
      order(stream_, side.stream());
      if (layers++ == 0) sum_losses<<<1, kThreads, 0, side.stream()>>>(workspace_, rows_, kInfinity, loss_.get());
      const Runs runs = queue_gradients(plan_.blocks[b], side);
      if (clips_) continue;
      order(stream_, side.stream());  // The inputs' gradient must be done with these weights.
      adam<<<teams_for(runs.first_count + runs.second_count), kThreads, 0, side.stream()>>>(buffers_, runs, clock_.get(), nullptr, 0);
    }
    for (const Products& side : sides_) order(side.stream(), stream_);
    if (clips_) {
      const int teams = teams_for(plan_.parameters, kPartials);
      sum_squares<<<teams, kThreads, 0, stream_>>>(buffers_.gradient, plan_.parameters, partials_.get());
      adam<<<teams_for(plan_.parameters, 1024), kThreads, 0, stream_>>>(buffers_, {0, plan_.parameters, 0, 0}, clock_.get(), partials_.get(), teams);
    }
    check(cudaGetLastError());
  }

  /// The parameters' gradient goes on `side`, and the inputs' on the main stream. Returns where the parameters are.
  Runs queue_gradients(const Block& block, const Products& side) const {
    if (const auto* layer = std::get_if<GaussianLinear>(&block)) {
      const float* by_drawn = drawn_.get() + std::size_t{1} * layer->out.width * layer->in.width;
      const int count = layer->units * layer->in.width;
      side(gradients(layer->out).t(), values(layer->in), weights(by_drawn, layer->in, layer->out));
      chain_weights<<<divide_up(count, kThreads), kThreads, 0, side.stream()>>>(*layer, buffers_, drawn_.get(), by_drawn);
      return {layer->mean, count, layer->log_std, count};
    }
    const auto& layer = std::get<Dense>(block);
    if (layer.input_gradient) {
      products_(gradients(layer.out), weights(buffers_.weights + layer.weight, layer.in, layer.out), gradients(layer.in));
    }
    bias_gradient<<<divide_up(layer.out.width, kWarp), dim3(kWarp, kWarp), 0, side.stream()>>>(layer, workspace_, rows_, buffers_.gradient);
    if (layer.in.width > 0) {
      side(gradients(layer.out).t(), values(layer.in), weights(buffers_.gradient + layer.weight, layer.in, layer.out));
    }
    return {layer.weight, std::int64_t{layer.in.width} * layer.out.width, layer.bias, layer.out.width};
  }

  Buffers buffers_;
  bool clips_;
  std::vector<Stream> side_streams_;
  std::vector<Products> sides_;
  Owned<cudaEvent_t, cudaEventDestroy> event_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace
}  // namespace layered

std::unique_ptr<Strategy> make_layered(const Plan& plan, const Buffers& buffers, const Rows& rows, const Steps& steps,
                                       Precision precision, cudaStream_t stream) {
  return std::make_unique<layered::Layered>(plan, buffers, rows, steps, precision, stream);
}

std::unique_ptr<Scorer> make_scorer(const Plan& plan, Precision precision, cudaStream_t stream) {
  return std::make_unique<layered::LayeredScorer>(plan, precision, stream);
}

}  // namespace credence::kernels::cuda
