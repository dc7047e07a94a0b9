#include "credence/training/pipeline/auto/recipes.h"

#include "credence/models/bnn.h"
#include "credence/models/flow.h"
#include "credence/models/layers/forest.h"
#include "credence/models/mdn.h"
#include "credence/training/pipeline/families.h"

namespace credence::automatic {
namespace {

constexpr std::int64_t kMostRanked = 16;
constexpr std::int64_t kMostWhitened = 500;

double widest_for(const Sizes& sizes) {
  return sizes.reach > 0 ? std::ceil(std::max(5.0, 2 * sizes.reach)) : 0;
}

/// With no inputs there is only the number of components to choose.
std::vector<Recipe> mixtures_for(const Sizes& sizes) {
  std::vector<Recipe> all;
  for (const std::int64_t count : {1, 2, 3, 5, 8, 16, 32}) {
    if (count > 1 && (sizes.of_classes || sizes.rows < 5 * count * (sizes.outputs + 1))) break;
    all.push_back({.name = "mixture-" + std::to_string(count),
                   .hidden = {},
                   .components = count,
                   .view = View::nothing,
                   .length = 1,
                   .learning_rate = 0.03,
                   .weight_decay = 0});
  }
  return all;
}

std::vector<Recipe> networks_for(const Sizes& sizes, std::int64_t continuous) {
  const std::int64_t rows = sizes.rows;
  const std::int64_t ranked = std::min(continuous, kMostRanked);
  const std::int64_t bins = rows < 500 ? 8 : rows < 3000 ? 16 : rows < 20'000 ? 24 : 48;
  const Ramps ramps{ranked, std::min(bins, 8 * bins / std::max<std::int64_t>(ranked, 1))};
  const View whitened = continuous > 1 && sizes.inputs <= kMostWhitened && rows > 10 * continuous
                            ? View::whitened
                            : View::plain;
  std::vector<Recipe> all{
      {.name = "constant",
       .hidden = {},
       .view = View::nothing,
       .length = 0.1,
       .learning_rate = 0.03,
       .weight_decay = 0},
      {.name = "linear", .hidden = {}, .components = 1, .weight_decay = 0},
      rows >= 5000 && whitened == View::whitened
          ? Recipe{.name = "whitened",
                   .hidden = {96, 96, 96},
                   .components = 5,
                   .view = whitened,
                   .weight_decay = 0.1}
          : Recipe{.name = "shallow", .components = rows < 1000 ? 3 : 5, .view = whitened, .weight_decay = 0},
      {.name = "deep",
       .hidden = {96, 96, 96},
       .view = View::selected,
       .emphasis = 0.15,
       .learning_rate = sizes.of_classes ? 0.015 : 0.01,
       .weight_decay = 0.1},
      {.name = "long",
       .activation = Activation::relu,
       .length = 0.6,
       .weight_decay = 0.1,
       .stops_early = false},
  };
  if (rows < 5000 || sizes.of_rates)
    all.push_back(
        {.name = "smooth", .components = 1, .learning_rate = 5e-3, .weight_decay = rows < 5000 ? 1 : 0.2});
  for (const Family& family : families()) {
    if (family.candidate && !sizes.of_classes && !sizes.of_rates)
      all.push_back({.name = family.name, .family = family.name});
  }
  if (sizes.of_rates || (!sizes.of_classes && sizes.outputs > 1))
    all.push_back({.name = "linear-mixture", .hidden = {}, .components = 2, .weight_decay = 0});
  if (!sizes.of_classes && sizes.outputs > 1 && !sizes.has_caps && rows >= 1000)
    all.push_back({.name = "flow",
                   .hidden = {32, 32},
                   .activation = Activation::relu,
                   .couplings = 6,
                   .summary = {64, 64, 64, 16},
                   .length = 1,
                   .learning_rate = 5e-3,
                   .weight_decay = 0.07});
  if (sizes.inputs > 2)
    all.push_back({.name = "selective", .view = View::selected, .emphasis = 1, .weight_decay = 0.05});
  if (continuous == 0) return all;
  all.push_back({.name = "additive",
                 .hidden = {},
                 .components = 1,
                 .ramps = ramps,
                 .length = 0.2,
                 .weight_decay = 0.05});
  all.push_back(
      {.name = "binned", .view = View::selected, .ramps = ramps, .emphasis = 0.3, .weight_decay = 0.1});
  const bool is_small = rows < 5000;
  all.push_back({.name = "binned-long",
                 .activation = is_small ? Activation::silu : Activation::relu,
                 .ramps = ramps,
                 .length = is_small ? 1 : 0.6,
                 .weight_decay = is_small ? 0.5 : 0.3,
                 .stops_early = false});
  return all;
}

}  // namespace

std::vector<Recipe> recipes_for(const RowSource& data, const Sizes& sizes, std::int64_t continuous) {
  const bool has_inputs = data.held[0].any().item<bool>();
  std::vector<Recipe> all = has_inputs ? networks_for(sizes, continuous) : mixtures_for(sizes);
  // With a cap among several targets, only independent ones have a fused path.
  const bool independent = sizes.outputs > 1 && sizes.has_caps;
  for (Recipe& recipe : all) {
    recipe.widest = widest_for(sizes);
    if (independent) recipe.covariance = Covariance::diagonal;
    if (sizes.of_rates) recipe.components = std::min<std::int64_t>(recipe.components, 3);
    if (has_inputs) recipe.components = std::min(recipe.components, 1 + sizes.rows / (40 * sizes.outputs));
  }
  return all;
}

Recipe recipe_of_trees(const Sizes& sizes, std::int64_t trees, std::int64_t rows) {
  // It learns from the held-out rows, which also score it, so it must be too small to remember them.
  const std::int64_t each = rows / sizes.outputs;
  return {.name = "trees",
          .hidden =
              each >= 1000 && !sizes.of_classes ? std::vector<std::int64_t>{16} : std::vector<std::int64_t>{},
          .components = std::min<std::int64_t>(3, 1 + each / 300),
          .covariance = sizes.has_caps ? Covariance::diagonal : Covariance::full,
          .view = View::trees,
          .trees = trees,
          .widest = widest_for(sizes),
          .weight_decay = 0,
          .stops_early = false};
}

double cost_of(const Recipe& recipe, const Sizes& sizes) {
  constexpr double kForEachRow = 700;  // Gathering it, and the likelihood.
  const auto layers = [](std::int64_t before, std::vector<std::int64_t> widths, std::int64_t outputs) {
    widths.push_back(outputs);
    double cost = 0;
    for (const std::int64_t width : widths)
      cost += static_cast<double>((std::exchange(before, width) + 8) * (width + 8));
    return cost;
  };
  constexpr double kForEachTree = 40;
  if (recipe.view == View::trees) return kForEachTree * static_cast<double>(recipe.trees * sizes.sums());
  if (recipe.couplings > 0) {
    constexpr std::int64_t kForHalfASpline = 20;  // A coupling moves half the targets.
    return kForEachRow + layers(sizes.inputs, recipe.summary, 0) +
           static_cast<double>(recipe.couplings) *
               layers(recipe.summary.back(), recipe.hidden, kForHalfASpline * sizes.outputs);
  }
  const kernels::MixtureLayout layout{static_cast<int>(recipe.components), static_cast<int>(sizes.outputs),
                                      recipe.covariance};
  return kForEachRow + layers(sizes.inputs + recipe.ramps.inputs * recipe.ramps.bins, recipe.hidden,
                              sizes.of_classes ? sizes.outputs : layout.size());
}

template <class Model>
Ensemble<Model>::Member make_member(const Recipe& recipe, const Sizes& sizes, Rng rng) {
  typename Ensemble<Model>::Member member;
  const std::int64_t inputs = recipe.view == View::trees ? sizes.sums() : sizes.inputs + recipe.ramps.inputs;
  if constexpr (std::is_same_v<Model, ClassModel>) {
    member.model = std::make_shared<BnnClassifierImpl>(BnnOptions{.inputs = inputs,
                                                                  .targets = sizes.outputs,
                                                                  .rows = sizes.rows,
                                                                  .hidden = recipe.hidden,
                                                                  .activation = recipe.activation,
                                                                  .prior_std = 1,
                                                                  .updatable = false,
                                                                  .ramps = recipe.ramps},
                                                       rng);
  } else if (recipe.couplings > 0) {
    member.model = std::make_shared<FlowImpl>(FlowOptions{inputs,
                                                          sizes.outputs,
                                                          {.layers = recipe.couplings,
                                                           .hidden = recipe.hidden,
                                                           .activation = recipe.activation,
                                                           .spline_gain = 0.3},
                                                          recipe.summary},
                                              rng);
  } else if (!recipe.family.empty()) {
    const Family& family = find_family(recipe.family, /*for_images=*/false);
    if (!family.candidate) throw std::invalid_argument("'" + family.name + "' cannot be a member of auto");
    member.model = family.candidate(inputs, sizes.outputs, rng);
  } else {
    member.model =
        std::make_shared<MdnImpl>(MdnOptions{inputs, sizes.outputs, recipe.components, recipe.hidden,
                                             recipe.activation, recipe.covariance, recipe.ramps},
                                  rng);
  }
  if (recipe.widest > 0) member.log_widest = std::log(recipe.widest);
  if (recipe.view == View::trees)
    member.view = std::make_shared<Forest>(sizes.inputs, recipe.trees, sizes.sums(), rng);
  else if (recipe.view != View::plain || recipe.ramps.inputs > 0)
    member.view = std::make_shared<InputView>(sizes.inputs, recipe.view == View::whitened, recipe.ramps, rng);
  return member;
}

template Ensemble<DensityModel>::Member make_member<DensityModel>(const Recipe&, const Sizes&, Rng);
template Ensemble<ClassModel>::Member make_member<ClassModel>(const Recipe&, const Sizes&, Rng);

}  // namespace credence::automatic
