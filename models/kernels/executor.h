#pragma once
// The interface of the fused path: an executor runs a plan on one device.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "credence/models/interfaces/precision.h"
#include "credence/models/kernels/adam.h"
#include "credence/models/kernels/batches.h"
#include "credence/models/kernels/plan.h"

namespace credence::kernels {

/// The flat buffers that an executor owns, each [Plan::parameters]: the weights, Adam's two moments, the
/// running average of the weights, and the gradient that a step without `Steps::updates` leaves.
enum class Buffer : std::uint8_t { weights, moment1, moment2, average, gradient };
/// The buffers that carry a run from one step to the next, and so go into a checkpoint.
inline constexpr std::array kBuffers{Buffer::weights, Buffer::moment1, Buffer::moment2, Buffer::average};

/// A view of a data set on the executor's device. Input i is row-major [count, Plan::inputs[i].width].
struct Rows {
  std::int64_t count = 0;
  std::array<const float*, Plan::kMaxInputs> inputs{};
};

/// Describes steps `first` to `first + count - 1` of a run. A step's number decides its rows, noise and
/// learning rate.
struct Steps {
  Batches batches;
  AdamOptions adam;
  std::int64_t first = 0;
  std::int64_t count = 1;
  /// If false, a step changes no buffer of `kBuffers`. It leaves the gradient of its batch's mean loss, with
  /// the prior's and without clipping, in `Buffer::gradient`, which is valid until the next step.
  bool updates = true;
};

/// Describes a forward pass over all the rows.
struct Pass {
  /// The buffer that holds the weights to use.
  Buffer weights = Buffer::weights;
  /// The same key gives the same noise.
  std::uint64_t noise_key = 0;
  /// A row's loss counts for no more than this, in nats.
  float max_row_loss = kInfinity;
  /// If `to` is set, it receives the values of the slot `output`, as row-major [rows, output.width].
  Slot output{};
  float* to = nullptr;
  /// For a plan of prediction on the CPU, and a single row: SIMD lanes then run across a layer's units, and
  /// not across rows. The sums are taken in another order, and there is no loss.
  bool across_units = false;
};

/// Runs a plan on one device. Every pointer is to that device's memory. Buffers start at zero.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Copies [Plan::parameters] numbers into a buffer, in the order of the module's flattened parameters.
  virtual void write(Buffer buffer, const float* from) = 0;
  /// Copies a buffer out, in the same order.
  virtual void read(Buffer buffer, float* to) = 0;

  /// Takes the steps, and returns the mean over them of a batch's mean loss.
  virtual double train(const Rows& rows, const Steps& steps) = 0;
  /// Takes all the rows forward, and returns their mean loss.
  virtual double forward(const Rows& rows, const Pass& pass) = 0;

  /// Says what runs the plan, such as "avx2".
  [[nodiscard]] virtual std::string name() const = 0;
};

/// Names the instruction sets for which this processor has kernels, the best first. For bf16 there may be
/// none.
std::vector<std::string> instruction_sets(Precision precision = Precision::float32);

/// Names the fastest instruction set that keeps at least this precision.
std::string fastest_instruction_set(Precision precision);

/// Makes an executor that uses at most `threads` threads, and by default the best float32 instruction set.
/// Throws `std::invalid_argument` if the processor lacks the one that is named.
std::unique_ptr<Executor> make_cpu_executor(Plan plan, int threads, const std::string& instruction_set = {});

/// Makes an executor on the current CUDA device. Only a build with CREDENCE_CUDA defines it. The executor
/// works on a stream of its own, for which each call waits. A small network stays in shared memory if
/// `may_be_resident` is set.
std::unique_ptr<Executor> make_cuda_executor(Plan plan, Precision precision = Precision::float32,
                                             bool may_be_resident = true);

}  // namespace credence::kernels
