#pragma once
// From a formula and the features' raw values to design matrices. All of it can be traced.

#include "credence/training/pipeline/description.h"
#include "credence/training/pipeline/regression/formula.h"

namespace credence {

/// The columns of a regression for some rows, in float64.
struct DesignMatrices {
  struct Varying {
    at::Tensor columns;  ///< [rows, terms]. It is undefined for an intercept alone.
    at::Tensor group;    ///< int64 [rows], where a new group is -1.
  };

  at::Tensor fixed;  ///< [rows, columns], without the intercept.
  std::vector<Varying> varying{};
  std::vector<at::Tensor> smooths{};  ///< The curved part of each smooth term, [rows, columns].
  at::Tensor offset{};                ///< [rows], or undefined.
};

/// A formula, with what it has learned of the training rows.
class Design {
 public:
  /// A column of a design matrix.
  struct Column {
    std::string name;
    std::optional<std::string> reference{};
  };
  struct Varying {
    std::string name;  ///< That of the groups.
    std::vector<Column> columns;
    std::int64_t groups;
    bool is_correlated, has_intercept;
  };
  struct Smooth {
    std::string name;
    std::int64_t columns;
  };

  /// Throws `std::invalid_argument` if the formula does not suit the features, or `learned` does not suit it.
  Design(Formula formula, std::vector<Feature> features, DesignStatistics learned);
  /// Learns the knots, scales and groups from raw values [rows, features].
  static DesignStatistics learn(const Formula& formula, const std::vector<Feature>& features,
                                const at::Tensor& raw);

  /// Unless it is being traced, it throws `std::invalid_argument` if a term is not finite in some row whose
  /// cells are all there.
  [[nodiscard]] DesignMatrices operator()(const at::Tensor& raw) const;

  [[nodiscard]] bool has_intercept() const { return std::ranges::contains(formula_.fixed, Formula::Term{}); }
  [[nodiscard]] const std::vector<Column>& fixed() const { return fixed_; }
  [[nodiscard]] const std::vector<Varying>& varying() const { return varying_; }
  [[nodiscard]] const std::vector<Smooth>& smooths() const { return smooths_; }

 private:
  /// One predictor of a term, and whether a category has a column for every level.
  struct Part {
    std::size_t predictor;
    bool is_full;
    at::Tensor codes{};  ///< For a category, those of `levels_of`.
  };
  using Coding = std::vector<std::vector<Part>>;

  Design(Formula formula, std::vector<Feature> features);
  [[nodiscard]] std::int64_t position_of(const std::string& column) const;
  /// Returns the feature of a predictor that is a category, or null.
  [[nodiscard]] const Feature* category_of(std::size_t predictor) const;
  /// Returns the codes of a category's levels that have columns, with the one that is left out last.
  [[nodiscard]] std::vector<std::int64_t> levels_of(const Part& part) const;
  [[nodiscard]] Coding coding_of(const std::vector<Formula::Term>& terms) const;
  [[nodiscard]] std::vector<Column> columns_of(const Coding& coding) const;

  [[nodiscard]] at::Tensor value_of(const Expression& expression, const at::Tensor& raw) const;
  [[nodiscard]] at::Tensor checked(const std::string& name, const Expression& expression,
                                   const at::Tensor& raw) const;
  [[nodiscard]] at::Tensor matrix_of(const Part& part, const at::Tensor& raw) const;
  [[nodiscard]] at::Tensor matrix_of(const Coding& coding, const at::Tensor& raw) const;
  /// Returns a number for each row's combination of levels, or -1 if one of them is new or missing.
  [[nodiscard]] at::Tensor keys_of(const Formula::Term& group, const at::Tensor& raw) const;

  Formula formula_;
  std::vector<Feature> features_;
  DesignStatistics learned_;
  Coding fixed_coding_;
  std::vector<Coding> varying_codings_;
  std::vector<Column> fixed_;
  std::vector<Varying> varying_;
  std::vector<Smooth> smooths_;
  std::vector<std::size_t> smooth_predictors_;
  // A trace would not see these being filled in, so they are made beforehand.
  std::vector<at::Tensor> splines_, group_keys_;
};

}  // namespace credence
