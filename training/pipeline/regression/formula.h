#pragma once
// Model formulas in the notation of lme4, brms and bambi. A formula is only parsed, and never run.

#include <optional>
#include <string>
#include <vector>

namespace credence {

/// Arithmetic on columns, as within I() or log().
struct Expression {
  enum class Kind : std::uint8_t {
    number,
    column,
    add,
    subtract,
    multiply,
    divide,
    power,
    log,
    log1p,
    log2,
    log10,
    exp,
    sqrt,
    abs,
    sin,
    cos
  };

  Kind kind = Kind::number;
  double number = 0;
  std::string column{};
  std::vector<Expression> operands{};

  /// Returns the columns that it reads.
  [[nodiscard]] std::vector<std::string> columns() const;
};

/// What a formula's terms are products of.
struct Predictor {
  /// A `plain` one is a number, or a category if it is just a column that holds those.
  enum class Kind : std::uint8_t { plain, category, centered, scaled, smooth };

  std::string name;  ///< It is spelt as in the formula, less any spaces.
  Expression value;
  Kind kind = Kind::plain;
  std::optional<std::string> reference{};  ///< For a category: the level that the others are compared with.
  bool sums_to_zero = false;  ///< For a category: whether they are compared with their mean instead.
  std::int64_t knots = 10;    ///< For a smooth term.
};

struct Formula {
  /// A product of predictors, by their rising positions. The intercept is the product of none.
  using Term = std::vector<std::size_t>;

  /// Terms whose coefficients differ from one group of rows to another.
  struct Varying {
    std::vector<Term> terms;
    Term group;
    bool is_correlated = true;
  };

  /// Parses a formula, in which a dot stands for those of `columns` that are not groups, offsets, or
  /// smoothed or scaled. Throws
  /// `std::invalid_argument` with a message that points at the place of a mistake.
  explicit Formula(const std::string& text, const std::vector<std::string>& columns = {});

  /// Returns the columns that the right side reads, each once.
  [[nodiscard]] std::vector<std::string> features() const;
  /// Returns those that are groups, or are marked as categories.
  [[nodiscard]] std::vector<std::string> categories() const;

  std::string target;
  bool logs_target = false;
  std::optional<std::string> trials{};
  std::vector<Predictor> predictors{};
  std::vector<Term> fixed{};
  std::vector<Varying> varying{};
  std::vector<Expression> offsets{};
  bool has_dot = false;
};

}  // namespace credence
