#pragma once

#include "credence/models/bijectors/elementwise.h"
#include "credence/models/layers/dense_stack.h"

namespace credence {

/// The map that a coupling layer applies to half of the coordinates.
enum class Coupling : std::uint8_t {
  /// The map is a shift, as in NICE (Dinh et al., 2015).
  additive,
  /// The map is a shift and a scale, as in RealNVP (Dinh et al., 2017).
  affine,
  /// The map is a shift and a scale, and then a rational-quadratic spline (Durkan et al., 2019).
  spline,
};

/// Returns the names by which options spell the values, in their order.
constexpr auto option_names(Coupling /*kind*/) { return std::array{"additive", "affine", "spline"}; }

/// The architecture of a `CouplingFlow`.
struct CouplingOptions {
  Coupling coupling = Coupling::spline;
  std::int64_t layers = 4;
  std::vector<std::int64_t> hidden{64, 64};
  Activation activation = Activation::relu;
  std::int64_t bins = 8;
  Base base = Base::normal;
  /// This multiplies the splines' parameters. Below 1 they learn more slowly than the shift and the scale,
  /// which then set the spread. Otherwise the splines narrow the bulk, and leave the tails as wide as they
  /// began.
  double spline_gain = 1;

  /// Calls `option` with the name, field and description of each option that a user can set.
  void visit(auto&& option) {
    option("coupling", coupling, "additive, affine or spline");
    option("layers", layers, "Couplings in the flow");
    option("hidden", hidden, "Widths of each coupling's hidden layers");
    option("activation", activation, "relu, tanh, elu or silu");
    option("bins", bins, "Of each spline");
    option("base", base, "The base distribution: normal or logistic");
  }
};

/// A normalizing flow: a density of vectors y [..., size], perhaps given a context [..., context], defined by
/// a bijection to a standard base distribution.
///
/// The couplings take turns to map the odd coordinates given the even ones, and the even given the odd. If
/// there is only one coordinate, every coupling maps it. A learned shift and diagonal scale come last. All
/// the maps start as the identity.
class CouplingFlowImpl final : public torch::nn::Module {
 public:
  /// Makes a flow of vectors of length `size`, with a context of length `context`, which may be 0.
  CouplingFlowImpl(std::int64_t size, std::int64_t context, const CouplingOptions& options, Rng& rng);

  /// The element-wise maps of one coupling.
  struct Maps;
  /// A cache of the maps of a flow of size 1, which depend on the context alone. Calls may share one if they
  /// have the same context and dtype.
  using Memo = std::vector<std::shared_ptr<Maps>>;

  /// Maps data y [..., size] to the base, with `log_det` [...]. The result holds the even coordinates first,
  /// and then the odd ones. The networks run in their own dtype, and everything else in that of the input.
  [[nodiscard]] Mapped forward(const Tensor& y, const Tensor& context = {}, Memo* memo = nullptr) const;
  /// Maps points z [..., size] of the base back to data, in the same way.
  [[nodiscard]] Mapped inverse(const Tensor& z, const Tensor& context = {}, Memo* memo = nullptr) const;

  /// Returns the log density of y [..., size], as [...].
  [[nodiscard]] Tensor log_prob(const Tensor& y, const Tensor& context = {}, Memo* memo = nullptr) const;
  /// Returns the base's log density of z [..., size], as [...].
  [[nodiscard]] Tensor base_log_prob(const Tensor& z) const;
  /// Returns the base's quantile at each level between 0 and 1.
  [[nodiscard]] Tensor base_quantile(const Tensor& level) const;
  /// Returns draws from the base, with the shape, dtype and device of `like`.
  [[nodiscard]] Tensor base_sample_like(const Tensor& like, Rng& rng) const;

  /// Adds minus `log_prob` to a fused plan's loss. If `y` needs a gradient, a later block must write one, to
  /// which this adds. No later block may read the `context`. A flow of one number may be given the `side`
  /// from `kernels::DrawInInterval`.
  void plan(PlanBuilder& builder, kernels::Slot y, kernels::Slot context = {}, kernels::Slot side = {}) const;

  /// Returns the length of the vectors.
  [[nodiscard]] std::int64_t size() const { return size_; }
  /// Returns the options that it was made with.
  [[nodiscard]] const CouplingOptions& options() const { return options_; }

 private:
  /// Returns the half that a layer maps: 0 for the even coordinates, and 1 for the odd.
  [[nodiscard]] int mapped_half(std::size_t layer) const { return size_ > 1 && layer % 2 == 0 ? 1 : 0; }
  [[nodiscard]] int half_size(int half) const { return static_cast<int>(size_ + 1 - half) / 2; }
  [[nodiscard]] Maps maps(std::size_t layer, const Tensor& kept, const Tensor& context, Memo* memo) const;
  [[nodiscard]] Affine last_map(const Tensor& like) const;
  /// Undoes all the couplings. It maps the halves and the context, side by side, to the halves and `log_det`.
  [[nodiscard]] std::shared_ptr<PredictionPlan> plan_inverse() const;

  std::int64_t size_;
  std::int64_t context_;
  CouplingOptions options_;
  std::vector<DenseStack> networks_;
  // This holds the final map's shifts and then its log scales, [2 size].
  Tensor last_;
  Cached<PredictionPlan> inverse_;
};
TORCH_MODULE(CouplingFlow);

}  // namespace credence
