#pragma once
// The second phase of a resident step: a warp finds the gradient of a tile of weights, one for each lane.

#include "credence/models/kernels/cuda/resident_rows.cuh"

namespace credence::kernels::cuda::resident {

inline constexpr int kTileOutputs = 8;
inline constexpr int kTileInputs = kWarp / kTileOutputs;

/// Outputs from `output` and inputs from `input` of a stage. The bias counts as one more input. For a
/// `GaussianLinear`, `output` is a unit and the tile's outputs are its draws.
struct Tile {
  int stage, output, input;
};

/// The layers' inputs and their outputs' gradients for the whole batch, as [feature][row] in global memory.
struct Exchange {
  float4* values;
  float4* gradients;
  int quads;  ///< In a feature.
};

/// `published` lists the features that some layer needs, with gradients after `features`.
__device__ __forceinline__ void publish(const Shared& shared, const int* published, int count,
                                        const Exchange& exchange) {
  const int quad_shift = shared.row_shift - 2;
  for (int i = threadIdx.x; i < count << quad_shift; i += kThreads) {
    const int feature = published[i >> quad_shift];
    const int quad = i & ((1 << quad_shift) - 1);
    exchange.values[feature * exchange.quads + (blockIdx.x << quad_shift) + quad] =
        shared.quads(shared.values, feature)[quad];
  }
}

/// Lane l gets the sum over the rows of gradient[l / 4] times input[l % 4]. An input past the slot is 1.
__device__ __forceinline__ float tile_sum(const Exchange& exchange, Slot in, Slot out, const Tile& tile,
                                          int output_step) {
  const int lane = threadIdx.x % kWarp;
  float sum[kWarp] = {};
#pragma unroll 2
  for (int quad = lane; quad < exchange.quads; quad += kWarp) {
    float4 x[kTileInputs];
    float4 g[kTileOutputs];
#pragma unroll
    for (int b = 0; b < kTileInputs; ++b) {
      x[b] = tile.input + b < in.width ? exchange.values[in[tile.input + b] * exchange.quads + quad]
                                       : float4{1, 1, 1, 1};
    }
#pragma unroll
    for (int a = 0; a < kTileOutputs; ++a) {
      g[a] =
          exchange.gradients[out[min(tile.output + a * output_step, out.width - 1)] * exchange.quads + quad];
    }
#pragma unroll
    for (int l = 0; l < kWarp; ++l) {
      const float4 u = g[l / kTileInputs];
      const float4 v = x[l % kTileInputs];
      sum[l] = fmaf(u.w, v.w, fmaf(u.z, v.z, fmaf(u.y, v.y, fmaf(u.x, v.x, sum[l]))));
    }
  }
  // Each round halves what a lane holds, and doubles the lanes that it stands for.
#pragma unroll
  for (int half = kWarp / 2; half > 0; half /= 2) {
    const bool upper = (lane & half) != 0;
#pragma unroll
    for (int l = 0; l < kWarp / 2; ++l) {
      if (l >= half) continue;
      sum[l] =
          (upper ? sum[l + half] : sum[l]) + __shfl_xor_sync(kAllLanes, upper ? sum[l] : sum[l + half], half);
    }
  }
  return sum[0];
}

/// The same over a thread block's own rows.
__device__ __forceinline__ float tile_sum(const Shared& shared, Slot in, Slot out, const Tile& tile,
                                          int output_step) {
  const int lane = threadIdx.x % kWarp;
  const int i = tile.input + lane % kTileInputs;
  const float4* g =
      shared.quads(shared.gradients, out[min(tile.output + lane / kTileInputs * output_step, out.width - 1)]);
  const float4* x = shared.quads(shared.values, in[i < in.width ? i : 0]);
  const int quads = shared.rows() / 4;
  float4 sum{};
#pragma unroll 4
  for (int n = 0; n < quads; ++n) {
    const int quad = (n + lane) & (quads - 1);  // Lanes start apart, and so in different banks.
    const float4 u = g[quad];
    const float4 v = i < in.width ? x[quad] : float4{1, 1, 1, 1};
    sum = {sum.x + u.x * v.x, sum.y + u.y * v.y, sum.z + u.z * v.z, sum.w + u.w * v.w};
  }
  return (sum.x + sum.y) + (sum.z + sum.w);
}

/// A lane's parameter: its place in the flat buffers, or -1 for none, and in the image.
struct Place {
  std::int64_t flat;
  int image;
  WeightPrior prior{};

  /// Writes the parameter's weight into an image.
  __device__ void show(float parameter, float* to) const { to[image] = weight_of(prior, parameter); }
};

/// Of a `GaussianLinear`, the first row of lanes holds the means and the second the log scales.
__device__ __forceinline__ Place place_of(const Stage& stage, const Tile& tile) {
  const int a = threadIdx.x % kWarp / kTileInputs;
  const int i = tile.input + threadIdx.x % kTileInputs;
  if (const Dense* layer = std::get_if<Dense>(&stage.block)) {
    const int o = tile.output + a;
    const std::int64_t flat = i < layer->in.width ? layer->weight + o * layer->in.width + i : layer->bias + o;
    return {o < layer->out.width && i <= layer->in.width ? flat : -1, stage.image + o * stage.stride + i,
            layer->prior};
  }
  const GaussianLinear& layer = *std::get_if<GaussianLinear>(&stage.block);
  const std::int64_t flat = (a == 0 ? layer.mean : layer.log_std) + tile.output * layer.in.width + i;
  return {a < 2 && i < layer.in.width ? flat : -1,
          stage.image + (a * layer.units + tile.output) * stage.stride + i};
}

/// The gradient of the parameter at `place`, from the rows in `source`, which stand for `fraction` of the
/// batch.
template <class Source>
__device__ __forceinline__ float tile_gradient(const Shared& shared, const Source& source, const Tile& tile,
                                               const Place& place, float fraction) {
  const Stage& stage = shared.stages[tile.stage];
  const Dense* dense = std::get_if<Dense>(&stage.block);
  const GaussianLinear* layer = std::get_if<GaussianLinear>(&stage.block);
  const float sum =
      tile_sum(source, dense != nullptr ? dense->in : layer->in, dense != nullptr ? dense->out : layer->out,
               tile, dense != nullptr ? 1 : layer->units);
  if (dense != nullptr) {
    const bool has_prior = place.flat >= 0 && place.prior.share > 0;
    return has_prior ? with_prior(place.prior, shared.image[place.image], sum, fraction) : sum;
  }

  const int sample = threadIdx.x % kWarp / kTileInputs;
  const int i = min<int>(tile.input + threadIdx.x % kTileInputs, layer->in.width - 1);
  const float* weights = shared.image + tile.output * stage.stride + i;
  const WeightPosterior<float> posterior(*layer, i, weights[stage.image],
                                         weights[stage.image + layer->units * stage.stride]);
  float by_mean = 0;
  float by_log_std = 0;
  if (sample < layer->samples()) {
    posterior.chain(weights[stage.drawn + sample * layer->units * stage.stride], sum, fraction, by_mean,
                    by_log_std);
  }
  for (int distance = kTileInputs; distance < kWarp; distance *= 2) {
    by_mean += __shfl_xor_sync(kAllLanes, by_mean, distance);
    by_log_std += __shfl_xor_sync(kAllLanes, by_log_std, distance);
  }
  return sample == 0 ? by_mean : by_log_std;
}

}  // namespace credence::kernels::cuda::resident
