#include <mutex>

#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include "credence/models/fused.h"
#include "credence/training/engine.h"
#include "credence/training/gpu.h"
#include "credence/training/precision_guard.h"
#include "credence/training/tensor_adam.h"

namespace credence::training {
namespace {

class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(const Problem& problem, Trainer::Loss loss, Precision precision, bool captures)
      : problem_(problem),
        loss_(std::move(loss)),
        precision_(precision),
        captures_(captures),
        adam_(flatten(problem.parameters)),
        total_(at::zeros({}, at::device(device()).dtype(at::kDouble))) {}

  double train(const kernels::Steps& steps) override {
    // Every graph shares the default generator's state, so runs on other threads take turns.
    static std::mutex graphs;
    const auto turn = captures_ ? std::unique_lock(graphs) : std::unique_lock<std::mutex>();
    // Dropout and its like draw from the default generator, so it follows the run's seed, and is then put
    // back.
    at::Generator shared = at::globalContext().defaultGenerator(device());
    const auto restore =
        c10::make_scope_exit([&shared, state = shared.get_state()] { shared.set_state(state); });
    // Some of cuDNN's gradients add in no fixed order, and one seed would give different models.
    const auto allow_any = c10::make_scope_exit([before = at::globalContext().deterministicCuDNN()] {
      at::globalContext().setDeterministicCuDNN(before);
    });
    at::globalContext().setDeterministicCuDNN(true);
    const at::AutoGradMode with_grad(true);
    problem_.module.train();
    unflatten(adam_[Buffer::weights], problem_.parameters);

    const Tensor rows = schedule(steps);
    const Tensor constants = adam_.constants(steps);
    if (!step_) prepare(rows[0], constants[0], steps.adam);
    total_.zero_();
    for (std::int64_t i = 0; i < steps.count; ++i) {
      const std::uint64_t key = steps.batches.at(steps.first + i).noise_key;
      shared.set_current_seed(~key);
      rng_.reseed(key);
      rows_.copy_(rows[i]);
      constants_.copy_(constants[i]);
      step_();
    }
    return total_.item<double>() / static_cast<double>(steps.count);
  }

  double score(const kernels::Pass& pass) override {
    constexpr std::int64_t kChunk = 512;
    const at::NoGradGuard no_grad;
    problem_.module.eval();
    unflatten(adam_[pass.weights], problem_.parameters);
    Rng rng(pass.noise_key);
    const std::int64_t rows = problem_.scored.front().size(0);
    double total = 0;
    for (std::int64_t first = 0; first < rows; first += kChunk) {
      Batch chunk;
      for (const Tensor& all : problem_.scored) chunk.push_back(all.slice(0, first, first + kChunk));
      const Tensor loss = loss_(chunk, rng);
      total += (loss.dim() > 0 ? loss.clamp_max(pass.max_row_loss) : loss).mean().item<double>() *
               static_cast<double>(chunk.front().size(0));
    }
    return total / static_cast<double>(rows);
  }

  Tensor read(Buffer which) override { return adam_[which].clone(); }
  void write(Buffer which, const Tensor& values) override { adam_[which].copy_(values); }
  [[nodiscard]] std::string name() const override {
    return "reference (" + device().str() + (captures_ ? ", graph)" : ")");
  }

 private:
  [[nodiscard]] at::Device device() const { return problem_.parameters.front().device(); }

  /// Each step's rows, sent to the device at once so that no step waits for the host.
  [[nodiscard]] Tensor schedule(const kernels::Steps& steps) const {
    std::vector<std::int64_t> rows;
    for (std::int64_t t = steps.first; t < steps.first + steps.count; ++t) {
      const kernels::Minibatch batch = steps.batches.at(t);
      for (std::uint32_t i = 0; std::cmp_less(i, batch.size); ++i) rows.push_back(batch.row(i));
    }
    return at::tensor(rows).view({steps.count, -1}).to(device());
  }

  /// A step reads what changes from tensors at fixed addresses, so that it can be replayed.
  void prepare(const Tensor& rows, const Tensor& constants, const kernels::AdamOptions& adam) {
    rows_ = rows.clone();
    constants_ = constants.clone();
    step_ = [this, adam] {
      const Tensor loss = mean_loss();
      adam_.update(gradient_of(loss), constants_, adam);
      unflatten(adam_[Buffer::weights], problem_.parameters);
      total_ += loss.detach();
    };
    if (!captures_) return;
    const auto warm_up = [&] {
      const std::vector<Tensor> state = problem_.module.buffers();
      std::vector<Tensor> before = state;
      for (Tensor& tensor : before) tensor = tensor.clone();
      for (int i = 0; i < 2; ++i) static_cast<void>(gradient_of(mean_loss()));
      for (std::size_t i = 0; i < state.size(); ++i) state[i].copy_(before[i]);
    };
    step_ = capture(warm_up, step_, rng_.generator(device()).value_or(at::Generator{}));
  }

  Tensor mean_loss() {
    Batch batch;
    for (const Tensor& all : problem_.training) batch.push_back(all.index_select(0, rows_));
    const PrecisionGuard lower(precision_, device().type());
    const Tensor loss = loss_(batch, rng_);
    if (loss.dim() != 0 && loss.sizes() != rows_.sizes()) {
      throw std::invalid_argument(
          c10::str("the loss must be a scalar or one for each row, but has shape ", loss.sizes()));
    }
    return loss.mean();
  }

  [[nodiscard]] Tensor gradient_of(const Tensor& loss) const {
    // Autocast is for the forward pass only.
    const PrecisionGuard lower(precision_ == Precision::tf32 ? precision_ : Precision::float32,
                               device().type());
    const Tensor penalty = problem_.penalty();
    std::vector<Tensor> parts = torch::autograd::grad({penalty.defined() ? loss + penalty : loss},
                                                      problem_.parameters, {}, /*retain_graph=*/false,
                                                      /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].defined()) parts[i] = at::zeros_like(problem_.parameters[i]);
    }
    return flatten(parts);
  }

  const Problem& problem_;
  Trainer::Loss loss_;
  Precision precision_;
  bool captures_;
  TensorAdam adam_;
  Rng rng_{0};
  Tensor rows_, constants_, total_;
  std::function<void()> step_;
};

}  // namespace

std::unique_ptr<Engine> make_reference_engine(const Problem& problem, Trainer::Loss loss, Precision precision,
                                              bool capture) {
  return std::make_unique<ReferenceEngine>(problem, std::move(loss), precision, capture);
}

}  // namespace credence::training
