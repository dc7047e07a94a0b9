#pragma once
// Gradient boosting (Friedman, 2001) of oblivious trees, in which all the nodes of one depth ask the same
// question (Prokhorenkova et al., 2018). A row's leaf is then a few comparisons with no branch, which suits
// SIMD lanes and tensor operations alike.

#include <cstdint>
#include <span>
#include <vector>

#include "credence/models/kernels/plan.h"

namespace credence::kernels {

/// What the trees' sums are fitted to.
enum class TreeLoss : std::uint8_t {
  squared,  ///< Targets that lie between `first` and `second`, both [rows, outputs], perhaps with an open
            ///< end.
  classes,  ///< The class index `first`. The sums are logits, and two classes have just one.
  count,    ///< The count `first`, for the log exposure `second`. The sum is the log rate.
  amount,   ///< The same for an amount, by the Tweedie deviance of power 1.5.
};

/// The rows of one fit. The first `training_rows` grow the trees, and the rest only score them.
struct TreeData {
  int rows = 0, training_rows = 0, columns = 0, outputs = 1;
  TreeLoss loss = TreeLoss::squared;
  std::vector<float> x{};  ///< [columns, rows]
  std::vector<float> first{}, second{};
  std::vector<float> weight{};  ///< [rows]
};

/// Trees whose leaves add up. A question is whether a column exceeds a threshold.
struct Trees {
  std::vector<std::int64_t> columns;  ///< [trees, depth]
  std::vector<float> thresholds;      ///< [trees, depth]
  std::vector<float> gains;           ///< [trees, depth]: how much each question lowered the loss
  std::vector<float> leaves;          ///< [trees, leaves, outputs]
};

/// Grows trees one at a time, on one thread. The result depends on the data and the seed alone.
class Booster {
 public:
  /// Each tree takes the share `rate` of a Newton step.
  Booster(TreeData data, float rate, std::uint64_t seed);

  /// Adds a tree.
  void grow();
  /// The total loss of the rows that do not train, which is 0 for a perfect fit.
  [[nodiscard]] double held_out_loss() const;
  [[nodiscard]] const Trees& trees() const { return trees_; }

 private:
  /// A first and a second derivative of the loss, or their sums.
  struct Sums {
    float slope = 0, curvature = 0;

    Sums& operator+=(Sums more) { return *this = {slope + more.slope, curvature + more.curvature}; }
  };
  /// A column's training rows in ascending order, and the places in that order at which its bins start.
  struct Bins {
    std::vector<std::int32_t> order, starts;
    std::vector<std::uint8_t> of_row;
  };
  struct Question {
    int column = 0, bin = 0;
    float gain = -1;
  };

  /// Twice the fall in the loss from Newton steps on the two parts of a leaf.
  static float gain_of(Sums below, Sums total, float ridge) {
    const float above = total.slope - below.slope;
    return below.slope * below.slope / (below.curvature + ridge) +
           above * above / (total.curvature - below.curvature + ridge);
  }

  [[nodiscard]] std::span<const float> column(int j) const;
  [[nodiscard]] Bins bins_of(std::span<const float> values) const;
  /// Writes the row's derivatives for each output, and returns its loss if that is `wanted`.
  float derivatives_of(int row, Sums* to, bool wanted) const;
  void start_at_the_mean();
  void sample_rows(int output);
  [[nodiscard]] Question best_question(int leaves);
  void fill_histograms(std::span<const int> columns, int leaves, Sums* to) const;
  [[nodiscard]] Question best_bin(int j, int leaves, Sums* histogram) const;
  [[nodiscard]] float exact_threshold(const Question& question) const;
  void add_leaves();

  TreeData data_;
  float rate_;
  std::uint64_t seed_, draws_ = 0;
  float ridge_;  // It is added to each leaf's curvature.
  std::vector<Bins> bins_;
  std::vector<int> varying_;       // the columns that have two bins or more
  std::vector<float> scores_;      // [rows, outputs]
  std::vector<Sums> derivatives_;  // [training rows, outputs]
  // The rows that choose this tree's questions, and each row's reweighted derivatives, or zeros.
  std::vector<std::int32_t> sample_;
  std::vector<Sums> sampled_;
  std::vector<std::uint8_t> leaf_;  // [rows]
  std::vector<Sums> histograms_;
  Trees trees_;
};

}  // namespace credence::kernels
