#pragma once

#include "credence/training/pipeline/auto/member_trainer.h"

namespace credence::automatic {

/// The finished runs of a search, by name, as a checkpoint keeps them. The search depends on its seed alone,
/// so it resumes by starting again and finding those runs done.
template <class Model>
class RunLog {
 public:
  explicit RunLog(const std::optional<TrainState>& resumed)
      : tensors_(resumed ? resumed->optimizer : NamedTensors{}) {
    tensors_["search.counts"] = at::zeros({1}, at::kDouble);  // This marks a checkpoint that has no run yet.
  }

  void add(const std::string& name, const TrainedMember<Model>& run) {
    tensors_.merge(tensors_of(name, run.member));
    tensors_[name + ".counts"] =
        at::tensor({static_cast<double>(run.steps), run.work, run.lateness}, at::kDouble);
  }

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name + ".counts"); }

  /// Fills an untrained member from the run of that name.
  [[nodiscard]] TrainedMember<Model> restore(const std::string& name,
                                             const Ensemble<Model>::Member& member) const {
    const at::NoGradGuard no_grad;
    NamedTensors wanted = tensors_of(name, member);
    const Tensor counts = wanted[name + ".counts"] = at::empty({3}, at::kDouble);
    for (const auto& [key, tensor] : wanted) {
      const auto found = tensors_.find(key);
      if (found == tensors_.end() || found->second.sizes() != tensor.sizes())
        throw std::invalid_argument("the checkpoint is not of this model: its '" + key + "' does not fit");
      tensor.copy_(found->second);
    }
    return {member, counts[0].item<std::int64_t>(), counts[1].item<double>(), counts[2].item<double>()};
  }

  [[nodiscard]] TrainState state() const { return {{}, tensors_}; }

 private:
  static NamedTensors tensors_of(const std::string& name, const Ensemble<Model>::Member& member) {
    NamedTensors all;
    for (const auto& [key, tensor] : named_tensors(*member.model))
      all[c10::str(name, ".model.", key)] = tensor;
    for (const auto& [key, tensor] : member.view ? named_tensors(*member.view) : NamedTensors{})
      all[c10::str(name, ".view.", key)] = tensor;
    return all;
  }

  NamedTensors tensors_;
};

}  // namespace credence::automatic
