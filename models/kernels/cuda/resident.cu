#include <cooperative_groups.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "credence/models/kernels/cuda/resident.cuh"
#include "credence/models/kernels/cuda/resident_weights.cuh"

namespace credence::kernels::cuda {
namespace resident {
namespace {

/// The sizes of a thread block's shared arrays, in the order in which they lie.
struct Sizes {
  int image = 0;  ///< Floats, a multiple of 4, as is `drawn`.
  int drawn = 0;
  int features = 0;
  int row_shift = 2;
  int stages = 0;
  int tiles = 0;  ///< Of each thread block.
  int published = 0;

  [[nodiscard]] __host__ __device__ int workspace() const { return features << row_shift; }
  [[nodiscard]] std::size_t bytes() const {
    return (image + drawn + std::size_t{2} * workspace()) * sizeof(float) + stages * sizeof(Stage) + tiles * sizeof(Tile) +
           published * sizeof(int);
  }
};

struct Job {
  Sizes sizes;
  const Stage* stages;
  const Tile* tiles;
  int all_tiles;
  const int* published;
  Inputs inputs;
  Rows rows;
  Buffers buffers;
  float* image;
  Exchange exchange;
  float* norms;    ///< One for each thread block, as are `losses`.
  double* losses;
};

/// Splitting a barrier lets a thread do other work while it waits.
template <bool Cluster>
struct Barrier {
  __device__ void arrive() {
#if __CUDA_ARCH__ >= 900
    if constexpr (Cluster) return void(cooperative_groups::this_cluster().barrier_arrive());
#endif
    token = cooperative_groups::this_grid().barrier_arrive();
  }
  __device__ void wait() {
#if __CUDA_ARCH__ >= 900
    if constexpr (Cluster) return cooperative_groups::this_cluster().barrier_wait();
#endif
    cooperative_groups::this_grid().barrier_wait(std::move(token));
  }
  __device__ void sync() {
    arrive();
    wait();
  }

  cooperative_groups::grid_group::arrival_token token;
};

template <class T>
__device__ void copy_to_shared(const T* from, int count, T* to) {
  for (int i = threadIdx.x; i < count; i += kThreads) to[i] = from[i];
}

template <bool Cluster>
__global__ void __launch_bounds__(kThreads, 1) take_steps(const __grid_constant__ Job job, const __grid_constant__ Steps steps) {
  extern __shared__ float4 memory[];
  const Sizes& sizes = job.sizes;
  float* const image = reinterpret_cast<float*>(memory);
  float* const values = image + sizes.image + sizes.drawn;
  const Shared shared{reinterpret_cast<Stage*>(values + 2 * sizes.workspace()), image, values, values + sizes.workspace(), sizes.stages, sizes.row_shift};
  Tile* const tiles = reinterpret_cast<Tile*>(shared.stages + sizes.stages);
  int* const published = reinterpret_cast<int*>(tiles + sizes.tiles);
  const int own_tiles = min<int>(sizes.tiles, job.all_tiles - static_cast<int>(blockIdx.x) * sizes.tiles);
  copy_to_shared(job.stages, sizes.stages, shared.stages);
  copy_to_shared(job.tiles + blockIdx.x * sizes.tiles, own_tiles, tiles);
  copy_to_shared(job.published, sizes.published, published);
  __syncthreads();
  const auto for_each_tile = [&](const auto& body) {
    for (int t = threadIdx.x / kWarp; t < own_tiles; t += kWarps) body(tiles[t], place_of(shared.stages[tiles[t].stage], tiles[t]));
  };

  Barrier<Cluster> barrier;
  for_each_tile([&](const Tile&, const Place& place) {
    if (place.flat >= 0) job.image[place.image] = job.buffers.weights[place.flat];
  });
  barrier.arrive();
  const bool clips = steps.adam.max_norm > 0;
  const bool averages = steps.adam.average;
  double loss = 0;
  for (std::int64_t t = steps.first; t < steps.first + steps.count; ++t) {
    const Minibatch batch = steps.batches.at(t);
    start_gather(shared, job.inputs, job.rows, batch);
    barrier.wait();
    for (int i = threadIdx.x; i < sizes.image / 4; i += kThreads) {
      __pipeline_memcpy_async(memory + i, reinterpret_cast<const float4*>(job.image) + i, sizeof(float4));
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    loss += propagate(shared, batch);
    publish(shared, published, sizes.published, job.exchange);
    barrier.arrive();
    const AdamStep adam = steps.adam.at(t);
    barrier.wait();

    const auto update = [&](const Place& place, Parameter& parameter, float gradient) {
      if (place.flat < 0) return;
      parameter.update(job.buffers, place.flat, averages, adam, gradient);
      job.image[place.image] = parameter.weight;
    };
    float squares = 0;
    for_each_tile([&](const Tile& tile, const Place& place) {
      Parameter parameter(job.buffers, max<std::int64_t>(place.flat, 0), averages);
      const float gradient = tile_gradient(shared, job.exchange, tile);
      if (!clips) {
        update(place, parameter, gradient);
      } else if (place.flat >= 0) {
        job.buffers.gradient[place.flat] = gradient;
        squares += gradient * gradient;
      }
    });
    if (clips) {
      squares = team_sum(squares);
      if (threadIdx.x == 0) job.norms[blockIdx.x] = squares;
      barrier.sync();
      const float clip = steps.adam.clip(team_total(job.norms, gridDim.x));
      for_each_tile([&](const Tile&, const Place& place) {
        if (place.flat < 0) return;
        Parameter parameter(job.buffers, place.flat, averages);
        update(place, parameter, clip * job.buffers.gradient[place.flat]);
      });
    }
    barrier.arrive();
  }
  barrier.wait();
  loss = team_sum(loss);
  if (threadIdx.x == 0) job.losses[blockIdx.x] = loss;
}

/// A plan's stages, tiles and published features.
struct Layout {
  explicit Layout(const Plan& plan) {
    sizes.features = plan.features;
    for (const Block& block : plan.blocks) {
      stages.push_back({block});
      if (const auto* dense = std::get_if<Dense>(&block)) add(dense->in, dense->out, dense->out.width, dense->in.width + 1, kTileOutputs);
      if (const auto* gaussian = std::get_if<GaussianLinear>(&block)) {
        add(gaussian->in, gaussian->out, gaussian->units, gaussian->in.width, 1);
        sizes.image += gaussian->units * stages.back().stride;  // the log scales
        stages.back().drawn = sizes.drawn;
        sizes.drawn += divide_up(gaussian->out.width * stages.back().stride, 4) * 4;
        supported = supported && gaussian->samples() <= kTileOutputs;
      }
    }
    sizes.image = divide_up(sizes.image, 4) * 4;
    for (Stage& stage : stages) stage.drawn += sizes.image;
    sizes.stages = static_cast<int>(stages.size());
    sizes.published = static_cast<int>(published.size());
  }

  void add(Slot in, Slot out, int rows, int columns, int rows_in_tile) {
    stages.back().image = sizes.image;
    stages.back().stride = columns | 1;
    sizes.image += rows * (columns | 1);
    for (int o = 0; o < rows; o += rows_in_tile) {
      for (int i = 0; i < columns; i += kTileInputs) tiles.push_back({static_cast<int>(stages.size()) - 1, o, i});
    }
    for (int i = 0; i < in.width; ++i) published.push_back(in[i]);
    for (int o = 0; o < out.width; ++o) published.push_back(sizes.features + out[o]);
  }

  Sizes sizes;
  std::vector<Stage> stages;
  std::vector<Tile> tiles;
  std::vector<int> published;
  bool supported = true;
};

/// How the kernel is launched: as one cluster, whose barrier is in hardware, or else as a cooperative grid.
struct Launch {
  bool cluster;
  int teams;
  Sizes sizes;

  [[nodiscard]] auto kernel() const { return cluster ? take_steps<true> : take_steps<false>; }

  /// `attribute` must outlive the result.
  cudaLaunchConfig_t config(cudaLaunchAttribute& attribute, cudaStream_t stream) const {
    attribute.id = cluster ? cudaLaunchAttributeClusterDimension : cudaLaunchAttributeCooperative;
    if (cluster) {
      attribute.val.clusterDim = {static_cast<unsigned>(teams), 1, 1};
    } else {
      attribute.val.cooperative = 1;
    }
    return {dim3(teams), dim3(kThreads), sizes.bytes(), stream, &attribute, 1};
  }
};

int device_attribute(cudaDeviceAttr attribute) {
  int device = 0;
  int value = 0;
  check(cudaGetDevice(&device));
  check(cudaDeviceGetAttribute(&value, attribute, device));
  return value;
}

std::optional<Launch> try_launch(const Layout& layout, int batch, bool cluster) {
  constexpr int kLargestCluster = 16;
  const int most = cluster ? kLargestCluster : device_attribute(cudaDevAttrMultiProcessorCount);
  const int rows = std::max(4, static_cast<int>(std::bit_ceil(static_cast<unsigned>(divide_up(batch, most)))));
  Launch launch{cluster, divide_up(batch, rows), layout.sizes};
  launch.sizes.row_shift = std::countr_zero(static_cast<unsigned>(rows));
  launch.sizes.tiles = divide_up(static_cast<int>(layout.tiles.size()), launch.teams);

  cudaFuncAttributes compiled{};
  check(cudaFuncGetAttributes(&compiled, launch.kernel()));
  const auto room = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin) - compiled.sharedSizeBytes;
  if (rows > kMaxRows || launch.sizes.bytes() > room) return std::nullopt;
  check(cudaFuncSetAttribute(launch.kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(room)));
  if (!cluster) return device_attribute(cudaDevAttrCooperativeLaunch) != 0 ? std::optional(launch) : std::nullopt;

  if (compiled.ptxVersion < 90) return std::nullopt;
  check(cudaFuncSetAttribute(launch.kernel(), cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
  cudaLaunchAttribute attribute{};
  const cudaLaunchConfig_t config = launch.config(attribute, nullptr);
  int clusters = 0;
  if (cudaOccupancyMaxActiveClusters(&clusters, launch.kernel(), &config) != cudaSuccess) cudaGetLastError();
  return clusters > 0 ? std::optional(launch) : std::nullopt;
}

class Resident final : public Strategy {
 public:
  Resident(const Plan& plan, const Layout& layout, const Launch& launch, const Buffers& buffers, const Rows& rows, cudaStream_t stream)
      : launch_(launch),
        stream_(stream),
        quads_(launch.teams << (launch.sizes.row_shift - 2)),
        stages_(layout.stages, stream),
        tiles_(layout.tiles, stream),
        published_(layout.published, stream),
        image_(launch.sizes.image, stream),
        exchange_(std::size_t{2} * plan.features * quads_, stream),
        norms_(launch.teams, stream),
        losses_(launch.teams, stream),
        job_{launch.sizes, stages_.get(), tiles_.get(), static_cast<int>(layout.tiles.size()), published_.get(), Inputs(plan), rows, buffers,
             image_.get(), {exchange_.get(), exchange_.get() + plan.features * quads_, quads_}, norms_.get(), losses_.get()} {}

  double train(const Steps& steps) override {
    cudaLaunchAttribute attribute{};
    const cudaLaunchConfig_t config = launch_.config(attribute, stream_);
    check(cudaLaunchKernelEx(&config, launch_.kernel(), job_, steps));
    return losses_.total(launch_.teams) / static_cast<double>(steps.count);
  }

 private:
  Launch launch_;
  cudaStream_t stream_;
  int quads_;
  Array<Stage> stages_;
  Array<Tile> tiles_;
  Array<int> published_;
  Array<float> image_;
  Array<float4> exchange_;
  Array<float> norms_;
  Array<double> losses_;
  Job job_;
};

}  // namespace
}  // namespace resident

std::unique_ptr<Strategy> make_resident(const Plan& plan, const Buffers& buffers, const Rows& rows, int batch, cudaStream_t stream) {
  constexpr std::int64_t kMostParameters = 1 << 16;  // more than any GPU's shared memory holds
  constexpr std::int64_t kMostWorkForACluster = 1'000'000;
  if (plan.parameters > kMostParameters) return nullptr;
  const resident::Layout layout(plan);
  if (!layout.supported) return nullptr;
  std::optional<resident::Launch> launch;
  if (plan.parameters * batch <= kMostWorkForACluster) launch = resident::try_launch(layout, batch, true);
  if (!launch) launch = resident::try_launch(layout, batch, false);
  return launch ? std::make_unique<resident::Resident>(plan, layout, *launch, buffers, rows, stream) : nullptr;
}

}  // namespace credence::kernels::cuda
