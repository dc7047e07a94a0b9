#include <c10/util/ScopeExit.h>
#include <torch/csrc/autograd/autograd.h>

#include "credence/models/fused.h"
#include "credence/training/engine.h"

namespace credence::training {
namespace {

class ReferenceEngine final : public Engine {
 public:
  ReferenceEngine(const Problem& problem, Trainer::Loss loss) : problem_(problem), loss_(std::move(loss)) {
    for (Tensor& buffer : buffers_) buffer = at::zeros_like(flatten(problem.parameters));
  }

  double train(const kernels::Steps& steps) override {
    // Dropout and its like draw from the default generator, so it follows the run's seed, and is then put
    // back.
    at::Generator shared = at::globalContext().defaultGenerator(device());
    const auto restore =
        c10::make_scope_exit([&shared, state = shared.get_state()] { shared.set_state(state); });
    const at::AutoGradMode with_grad(true);
    problem_.module.train();
    unflatten(buffer(Buffer::weights), problem_.parameters);
    Tensor total = at::zeros({}, at::device(device()).dtype(at::kDouble));
    for (std::int64_t t = steps.first; t < steps.first + steps.count; ++t) {
      const kernels::Minibatch batch = steps.batches.at(t);
      shared.set_current_seed(~batch.noise_key);
      Rng rng(batch.noise_key);
      const Tensor loss = mean_loss(gather(batch), rng);
      update(gradient_of(loss), steps.adam, t);
      total += loss.detach();
    }
    return total.item<double>() / static_cast<double>(steps.count);
  }

  double score(const kernels::Pass& pass) override {
    constexpr std::int64_t kChunk = 512;
    const at::NoGradGuard no_grad;
    problem_.module.eval();
    unflatten(buffer(pass.weights), problem_.parameters);
    Rng rng(pass.noise_key);
    const std::int64_t rows = problem_.scored.front().size(0);
    double total = 0;
    for (std::int64_t first = 0; first < rows; first += kChunk) {
      Batch chunk;
      for (const Tensor& all : problem_.scored) chunk.push_back(all.slice(0, first, first + kChunk));
      const Tensor loss = loss_(chunk, rng);
      total += (loss.dim() > 0 ? loss.clamp_max(pass.max_row_loss) : loss).mean().item<double>() * static_cast<double>(chunk.front().size(0));
    }
    return total / static_cast<double>(rows);
  }

  Tensor read(Buffer which) override { return buffer(which).clone(); }
  void write(Buffer which, const Tensor& values) override { buffer(which).copy_(values); }
  [[nodiscard]] std::string name() const override { return "reference (" + device().str() + ")"; }

 private:
  Tensor& buffer(Buffer which) { return buffers_.at(static_cast<int>(which)); }
  [[nodiscard]] at::Device device() const { return problem_.parameters.front().device(); }

  [[nodiscard]] Batch gather(const kernels::Minibatch& batch) const {
    Tensor index = at::empty({batch.size}, at::kLong);
    auto* rows = index.data_ptr<std::int64_t>();
    for (int i = 0; i < batch.size; ++i) rows[i] = batch.row(static_cast<std::uint32_t>(i));
    index = index.to(device());
    Batch gathered;
    for (const Tensor& all : problem_.training) gathered.push_back(all.index_select(0, index));
    return gathered;
  }

  [[nodiscard]] Tensor mean_loss(const Batch& batch, Rng& rng) const {
    const Tensor loss = loss_(batch, rng);
    if (loss.dim() != 0 && loss.sizes() != at::IntArrayRef{batch.front().size(0)}) {
      throw std::invalid_argument(c10::str("the loss must be a scalar or one for each row, but has shape ", loss.sizes()));
    }
    return loss.mean();
  }

  [[nodiscard]] Tensor gradient_of(const Tensor& loss) const {
    std::vector<Tensor> parts = torch::autograd::grad({loss}, problem_.parameters, {}, /*retain_graph=*/false,
                                                      /*create_graph=*/false, /*allow_unused=*/true);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      if (!parts[i].defined()) parts[i] = at::zeros_like(problem_.parameters[i]);
    }
    return flatten(parts);
  }

  void update(const Tensor& gradient, const kernels::AdamOptions& adam, std::int64_t t) {
    const kernels::AdamStep step = adam.at(t);
    if (adam.max_norm > 0) gradient.mul_(adam.max_norm / gradient.norm().clamp_min(adam.max_norm));
    const Tensor count = gradient.new_full({}, t + 1, at::kFloat);
    at::_fused_adamw_({buffer(Buffer::weights)}, {gradient}, {buffer(Buffer::moment1)},
                      {buffer(Buffer::moment2)}, {}, {count}, step.rate, kernels::kBeta1, kernels::kBeta2,
                      adam.weight_decay, kernels::kAdamEpsilon, /*amsgrad=*/false, /*maximize=*/false);
    if (adam.average) buffer(Buffer::average).lerp_(buffer(Buffer::weights), step.average_share);
    unflatten(buffer(Buffer::weights), problem_.parameters);
  }

  const Problem& problem_;
  Trainer::Loss loss_;
  std::array<Tensor, kernels::kBuffers.size()> buffers_;
};

}  // namespace

std::unique_ptr<Engine> make_reference_engine(const Problem& problem, Trainer::Loss loss) {
  return std::make_unique<ReferenceEngine>(problem, std::move(loss));
}

}  // namespace credence::training
