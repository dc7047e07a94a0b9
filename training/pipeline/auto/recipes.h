#pragma once
// The kinds of member among which `auto` chooses.

#include "credence/datasets/encoding/columns.h"
#include "credence/models/ensemble.h"
#include "credence/models/interfaces/row_source.h"

namespace credence::automatic {

/// How a network is shown its inputs.
enum class View : std::uint8_t {
  plain,
  nothing,
  whitened,
  selected,  ///< Each scaled by how much boosted trees gain from it.
  trees,     ///< The network sees only the sums of boosted trees.
};
constexpr auto option_names(View /*kind*/) {
  return std::array{"plain", "nothing", "whitened", "selected", "trees"};
}

/// A kind of network, and how it is trained.
struct Recipe {
  std::string name;
  std::vector<std::int64_t> hidden{64, 64};
  Activation activation = Activation::silu;
  std::int64_t components = 3;  ///< The normals in a mixture, for numeric targets.
  Covariance covariance = Covariance::full;
  View view = View::plain;
  Ramps ramps{};
  std::int64_t couplings = 0;  ///< If this is not 0, the network is a spline flow with so many.
  std::vector<std::int64_t>
      summary{};  ///< The widths of the network that such a flow reads its inputs through.
  /// If not empty, the network is the `candidate` of the family of that name, and not one of the sizes above.
  std::string family{};
  std::int64_t trees = 0;  ///< For the view `trees`, once they are grown.
  double widest = 0;       ///< If this is not 0, no normal has a larger standard deviation.

  double emphasis = 0;  ///< For the view `selected`: the power of its share of the gain that scales an input.
  double length = 0.4;  ///< A factor on the search's usual number of epochs.
  double learning_rate = 0.01;
  double weight_decay = 0.02;
  /// False trains to the end. Such networks are overconfident alone, and often the best in an ensemble.
  bool stops_early = true;

  /// Lists what a model file keeps.
  void visit(auto&& option) {
    option("name", name, "");
    option("hidden", hidden, "");
    option("activation", activation, "");
    option("components", components, "");
    option("covariance", covariance, "");
    option("view", view, "");
    option("ranked", ramps.inputs, "");
    option("bins", ramps.bins, "");
    option("family", family, "");
    option("couplings", couplings, "");
    option("summary", summary, "");
    option("trees", trees, "");
    option("widest", widest, "");
  }
};

/// The size of the problem that a search is given.
struct Sizes {
  std::int64_t rows = 1;
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;  ///< The number of targets, or of classes.
  bool of_classes = false;
  bool of_rates = false;
  bool has_caps = false;  ///< Whether some target is only known to lie past a value.
  double informative =
      1;             ///< The share of the rows that teach something, which is low where events are rare.
  double reach = 0;  ///< How far from 0 the targets lie at most, if they are plain numbers.

  /// The numbers that a forest gives for a row. Two classes have one logit.
  [[nodiscard]] std::int64_t sums() const { return of_classes && outputs == 2 ? 1 : outputs; }
};

/// The recipes that suit the data, of whose inputs `continuous` take many values. The first ignores the
/// inputs.
std::vector<Recipe> recipes_for(const RowSource& data, const Sizes& sizes, std::int64_t continuous);

/// The network that turns the sums of trees into an answer, given so many rows to learn that from.
Recipe recipe_of_trees(const Sizes& sizes, std::int64_t trees, std::int64_t rows);

/// About the multiply-adds of one row's way through the network.
double cost_of(const Recipe& recipe, const Sizes& sizes);

/// Makes an untrained network, and its view.
template <class Model>
Ensemble<Model>::Member make_member(const Recipe& recipe, const Sizes& sizes, Rng rng);

}  // namespace credence::automatic
