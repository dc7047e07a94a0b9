#pragma once
// Several models that answer as one: their mixture.

#include "credence/models/interfaces/class_model.h"
#include "credence/models/interfaces/density_model.h"
#include "credence/models/interfaces/image_model.h"
#include "credence/models/layers/dense_stack.h"
#include "credence/models/layers/input_view.h"

namespace credence {

class PlannedNormals;

/// What all ensembles share. The trainer fits each member apart, with a seed of its own, and several at once.
template <class Model>
class EnsembleOf : public Model {
 public:
  static constexpr std::int64_t kMaxMembers = 1000;

  /// One model of the mixture.
  struct Member {
    std::shared_ptr<Model> model;
    std::shared_ptr<InputMap> view{};  ///< If set, the model takes this map of the inputs.
    double weight = 1;                 ///< It counts relative to the others.
    /// The log of a factor on its spread, or of a classifier's temperature.
    double log_scale = 0;
    /// For a mixture of normals: a component whose log standard deviation is greater is shrunk towards zero,
    /// mean and all. One that stands for "past the cap" can be any width in training, and would swamp the
    /// answer for an odd row. Shrinking keeps its mass on either side of the data.
    double log_widest = kLogScaleBound;

    /// The inputs that the model takes.
    [[nodiscard]] Tensor shown(const Tensor& x) const { return view ? view->forward(x) : x; }
  };

  /// Adds a member. Throws `std::invalid_argument` past `kMaxMembers`, or unless its weight is positive.
  void add(Member member);
  /// Sets the weight of one more answer, for outcomes that no member foresaw. For classes it is an even
  /// chance, and for numbers a normal much wider than the members are together.
  void set_tail(double weight);

  /// The members' mean loss.
  Tensor loss(const Batch& batch, Rng& rng) final;
  std::vector<Trainable*> members() const final;
  std::vector<Updatable*> posteriors() final;

 protected:
  /// The members' weights, scaled to add up to `total`.
  [[nodiscard]] std::vector<double> weights(double total = 1) const;
  /// Returns what `make` gives, which is kept for as long as the members do not change.
  template <class Value>
  [[nodiscard]] std::shared_ptr<Value> kept(const Cached<Value>& cache, const auto& make) const;

  std::vector<Member> members_;
  double tail_ = 0;

 private:
  std::vector<Tensor> tensors_;  // all that the members have, and one for each change of the tail
};

/// An ensemble of `DensityModel`s, `ClassModel`s or `ImageModel`s, which is such a model itself.
template <class Model>
class Ensemble;

template <>
class Ensemble<DensityModel> final : public EnsembleOf<DensityModel> {
 public:
  std::unique_ptr<Predictive> predictive(const Tensor& x, at::ScalarType dtype) const override;
  std::int64_t rows_at_once() const override;
  RowPath row_path(const std::vector<double>& levels) const override;

 private:
  /// It is null unless all the members are networks of independent normals.
  [[nodiscard]] std::shared_ptr<PlannedNormals> planned() const;

  Cached<PlannedNormals> planned_;
};

template <>
class Ensemble<ClassModel> final : public EnsembleOf<ClassModel> {
 public:
  LogitCases forward(const Tensor& x) const override;
  std::int64_t rows_at_once() const override;

 private:
  /// Gives all the members' logits, side by side. It is null unless they are all plain networks.
  [[nodiscard]] std::shared_ptr<PredictionPlan> planned() const;

  Cached<PredictionPlan> planned_;
};

/// Members' latents have nothing in common, so those of the ensemble are the first one's.
template <>
class Ensemble<ImageModel> final : public EnsembleOf<ImageModel> {
 public:
  Tensor log_prob(const Tensor& pixels, std::int64_t samples, Rng& rng) const override;
  Tensor sample(const Tensor& like, Rng& rng) const override;
  /// Each is the members' mean.
  std::map<std::string, Tensor> other_scores(const Tensor& pixels, Rng& rng) const override;

  bool has_grey_levels() const override { return first().has_grey_levels(); }

  std::int64_t default_samples() const override { return first().default_samples(); }
  std::int64_t latents() const override { return first().latents(); }
  Tensor encode(const Tensor& pixels) const override { return first().encode(pixels); }
  Tensor decode(const Tensor& latents) const override { return first().decode(latents); }
  Tensor draw_latents(const Tensor& like, Rng& rng) const override { return first().draw_latents(like, rng); }

 private:
  [[nodiscard]] const ImageModel& first() const { return *members_.at(0).model; }
};

/// Makes one `Network`, or an ensemble of `members` that start from different weights.
template <class Model, std::derived_from<Model> Network>
std::shared_ptr<Model> make_members(const typename Network::Options& options, std::int64_t members, Rng rng) {
  if (members < 1 || members > Ensemble<Model>::kMaxMembers) {
    throw std::invalid_argument(
        c10::str("members must be between 1 and ", Ensemble<Model>::kMaxMembers, ", but is ", members));
  }
  if (members == 1) return std::make_shared<Network>(options, rng);
  std::int64_t weights = 0;
  for (const Tensor& part : std::make_shared<Network>(options, Rng::shapes_only())->parameters())
    weights += part.numel();
  if (weights * members > kMaxWeights) {
    throw std::invalid_argument(c10::str("a model may have at most ", kMaxWeights, " weights, but ", members,
                                         " members would have ", weights * members));
  }
  const auto ensemble = std::make_shared<Ensemble<Model>>();
  for (std::int64_t i = 0; i < members; ++i) ensemble->add({std::make_shared<Network>(options, rng.fork())});
  return ensemble;
}

}  // namespace credence
