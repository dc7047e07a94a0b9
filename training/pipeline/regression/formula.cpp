#include "credence/training/pipeline/regression/formula.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "credence/datasets/table.h"

namespace credence {
namespace {

/// A formula's text, read one token at a time.
class FormulaReader {
 public:
  explicit FormulaReader(const std::string& text) : text_(text) {}

  /// Returns the position of the next token.
  std::size_t here() { return at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }
  void go_to(std::size_t position) { at_ = position; }
  bool at_end() { return here() == text_.size(); }
  bool sees(std::string_view symbol) { return std::string_view(text_).substr(here()).starts_with(symbol); }
  bool take(std::string_view symbol) {
    if (!sees(symbol)) return false;
    at_ += symbol.size();
    return true;
  }
  void expect(std::string_view symbol) {
    if (!take(symbol)) fail(fmt::format("expected '{}'", symbol));
  }

  std::optional<double> number() {
    if (at_end() || (!is_digit(at_) && !(text_[at_] == '.' && is_digit(at_ + 1)))) return std::nullopt;
    double value = 0;
    const auto [end, error] = std::from_chars(&text_[at_], text_.data() + text_.size(), value);
    if (error != std::errc{}) fail("this number is too large");
    at_ = end - text_.data();
    return value;
  }

  /// Reads a word, or any text between a pair of quotes.
  std::string name(std::string_view expected = "the name of a column") {
    const std::size_t first = here();
    if (sees("`") || sees("\"") || sees("'")) {
      const std::size_t last = text_.find(text_[first], first + 1);
      if (last == std::string::npos) fail("this quote is never closed");
      at_ = last + 1;
      return text_.substr(first + 1, last - first - 1);
    }
    while (at_ < text_.size() && is_in_word(static_cast<unsigned char>(text_[at_]))) ++at_;
    if (at_ == first) fail(fmt::format("expected {}", expected));
    return text_.substr(first, at_ - first);
  }

  /// Returns the text since `first`, less any spaces and quotes around names.
  std::string since(std::size_t first) const {
    std::string kept;
    for (bool is_quoted = false; const char c : text_.substr(first, at_ - first)) {
      if (c == '`') is_quoted = !is_quoted;
      if (c != '`' && (is_quoted || c != ' ')) kept += c;
    }
    return kept;
  }

  [[noreturn]] void fail(std::string_view why, std::optional<std::size_t> where = {}) {
    constexpr std::size_t kShown = 60;
    const std::size_t place = where.value_or(here());
    const auto is_inner = [&](std::size_t i) {
      return (static_cast<unsigned char>(text_[i]) & 0xC0U) == 0x80;
    };
    std::size_t first = place - std::min(place, kShown), end = std::min(text_.size(), place + kShown),
                column = 0;
    while (first > 0 && is_inner(first)) --first;
    while (is_inner(end)) ++end;
    for (std::size_t i = first; i < place; ++i) column += is_inner(i) ? 0 : 1;
    std::string shown = text_.substr(first, end - first);
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
    throw std::invalid_argument(
        fmt::format("in the formula, {}\n  {}\n  {:>{}}", why, shown, '^', column + 1));
  }

 private:
  static bool is_in_word(unsigned char c) {
    return c >= 0x80 || std::isalnum(c) != 0 || c == '_' || c == '.';
  }
  [[nodiscard]] bool is_digit(std::size_t i) const { return text_[i] >= '0' && text_[i] <= '9'; }

  const std::string& text_;
  std::size_t at_ = 0;
};

const std::map<std::string, Expression::Kind> kFormulaFunctions{
    {"log", Expression::Kind::log},     {"log1p", Expression::Kind::log1p}, {"log2", Expression::Kind::log2},
    {"log10", Expression::Kind::log10}, {"exp", Expression::Kind::exp},     {"sqrt", Expression::Kind::sqrt},
    {"abs", Expression::Kind::abs},     {"sin", Expression::Kind::sin},     {"cos", Expression::Kind::cos}};

void add_new(auto& list, const auto& more) {
  for (const auto& item : more) {
    if (!std::ranges::contains(list, item)) list.push_back(item);
  }
}

/// A recursive-descent parser. Sums of terms bind the loosest, then * and /, then the colon, and then powers.
class FormulaParser {
 public:
  FormulaParser(const std::string& text, Formula& made, std::optional<std::vector<std::string>> others)
      : in_(text), made_(made), others_(std::move(others)) {}

  void parse() {
    response();
    in_.expect("~");
    made_.fixed = with_intercept(sum(0));
    if (!in_.at_end())
      in_.fail(in_.sees("|") ? "a varying term needs brackets, as in (1 | group)"
                             : "expected '+', or the end");
  }

 private:
  using Terms = std::vector<Formula::Term>;
  static constexpr int kDeepest = 40;
  static constexpr std::size_t kMostTerms = 2000;

  struct Sum {
    Terms terms{};
    bool drops_intercept = false;
  };

  void response() {
    const std::size_t first = in_.here();
    made_.target = in_.name("the target, as in y ~ x");
    if (in_.take("(")) {
      const std::string function = std::exchange(made_.target, in_.name());
      made_.logs_target = function == "log";
      if (!made_.logs_target && function != "p" && function != "prop")
        in_.fail("the target may be y, log(y), or y | trials(n) for successes out of n", first);
      if (!made_.logs_target) {
        in_.expect(",");
        made_.trials = in_.name();
      }
      in_.expect(")");
    } else if (in_.take("|")) {
      if (!in_.take("trials"))
        in_.fail("expected trials(n); weights and censoring go in --weight and --event");
      in_.expect("(");
      made_.trials = in_.name();
      in_.expect(")");
    }
  }

  /// Orders the terms as R does, with the main effects first.
  static Terms with_intercept(Sum all) {
    std::erase(all.terms, Formula::Term{});
    if (!all.drops_intercept) all.terms.emplace_back();
    std::ranges::stable_sort(all.terms, {}, &Formula::Term::size);
    return std::move(all.terms);
  }

  Sum sum(int depth) {
    if (depth > kDeepest) in_.fail("the brackets are too deep");
    Sum all;
    bool removes = in_.take("-");
    do {
      const std::size_t first = in_.here(), before = made_.varying.size() + made_.offsets.size();
      if (const std::optional<double> number = in_.number()) {
        if (number != 0 && number != 1)
          in_.fail("the only numbers that are terms are 1 and 0, for an intercept and none", first);
        all.drops_intercept = (number == 0) != removes;
      } else if (const Terms terms = product(depth); removes) {
        if (made_.varying.size() + made_.offsets.size() > before) in_.fail("this cannot be removed", first);
        std::erase_if(all.terms,
                      [&](const Formula::Term& term) { return std::ranges::contains(terms, term); });
      } else {
        add_new(all.terms, terms);
      }
      if (all.terms.size() > kMostTerms) in_.fail("there are over 2,000 terms", first);
      removes = in_.take("-");
    } while (removes || in_.take("+"));
    return all;
  }

  /// Returns every product of a term of `a` and one of `b`.
  Terms crossed(const Terms& a, const Terms& b, std::size_t place) {
    if (a.empty() || b.empty()) in_.fail("an offset or a varying term cannot be in an interaction", place);
    if (a.size() * b.size() > 10 * kMostTerms) in_.fail("there are over 2,000 terms", place);
    Terms all;
    for (const Formula::Term& left : a) {
      for (const Formula::Term& right : b) {
        Formula::Term both;
        std::ranges::set_union(left, right, std::back_inserter(both));
        if (both.size() > 1 && std::ranges::any_of(both, std::bind_front(&FormulaParser::is_smooth, this)))
          in_.fail("a smooth term cannot be in an interaction", place);
        add_new(all, Terms{both});
      }
    }
    return all;
  }
  [[nodiscard]] bool is_smooth(std::size_t i) const {
    return made_.predictors[i].kind == Predictor::Kind::smooth;
  }

  Terms product(int depth) {
    Terms all = interaction(depth);
    for (std::size_t place = in_.here(); in_.sees("*") || in_.sees("/"); place = in_.here()) {
      const bool nests = in_.take("/") || !in_.take("*");
      const Terms right = interaction(depth);
      Terms left = all;
      while (nests && left.size() > 1) left = crossed({left.back()}, {left.begin(), left.end() - 1}, place);
      if (!nests) add_new(all, right);
      add_new(all, crossed(left, right, place));
    }
    return all;
  }

  Terms interaction(int depth) {
    Terms all = power(depth);
    for (std::size_t place = in_.here(); in_.take(":"); place = in_.here())
      all = crossed(all, power(depth), place);
    return all;
  }

  Terms power(int depth) {
    const Terms base = atom(depth);
    Terms all = base;
    if (const std::size_t place = in_.here(); in_.take("^") || in_.take("**")) {
      // R would silently read x^2 as x.
      if (base.size() < 2) in_.fail("a power of a column goes in I(), as in I(x^2)", place);
      for (std::int64_t i = whole_number(1, 10); i > 1; --i) add_new(all, crossed(all, base, place));
    }
    return all;
  }

  std::int64_t whole_number(int least, int most) {
    const std::size_t first = in_.here();
    const double value = in_.number().value_or(-1);
    if (value < least || value > most || value != static_cast<int>(value))
      in_.fail(fmt::format("expected a whole number from {} to {}", least, most), first);
    return static_cast<std::int64_t>(value);
  }

  Terms atom(int depth) {
    const std::size_t first = in_.here();
    if (in_.take("(")) return bracketed(depth + 1, first);
    const std::string name = in_.name("a term");
    if (name == "." && in_.since(first) == ".") {
      made_.has_dot = true;
      Terms all;
      // Until the columns are known, two terms that read none stand in for them.
      if (!others_) return {term_of({".1", {}})[0], term_of({".2", {}})[0]};
      for (const std::string& other : *others_) add_new(all, term_of({other, column(other)}));
      return all;
    }
    if (!in_.take("(")) return term_of({name, column(name)});
    Predictor own{"", {}};
    if (name == "C" || name == "factor") {
      own = category();
    } else if (name == "offset" || name == "I" || name == "s" || name == "scale" || name == "center") {
      using enum Predictor::Kind;
      own = {"", arithmetic(depth + 1),
             name == "s"        ? smooth
             : name == "scale"  ? scaled
             : name == "center" ? centered
                                : plain};
      if (name == "s" && in_.take(",")) {
        for (const char* symbol : {"k", "="}) in_.expect(symbol);
        own.knots = whole_number(3, 100);
      }
      in_.expect(")");
    } else {
      in_.go_to(first);
      own.value = operand(depth + 1);
    }
    if (own.value.columns().empty()) in_.fail("this term names no column", first);
    if (name == "offset") made_.offsets.push_back(own.value);
    if (own.name.empty()) own.name = in_.since(first);
    return name == "offset" ? Terms{} : term_of(own);
  }

  Predictor category() {
    const std::string name = in_.name();
    Predictor own{name, column(name), Predictor::Kind::category};
    if (in_.take(",")) {
      own.sums_to_zero = in_.take("Sum") || in_.take("sum");
      if (!own.sums_to_zero && !in_.take("ref")) in_.fail("expected Sum, or ref = and a level");
      if (!own.sums_to_zero) {
        in_.expect("=");
        own.reference = in_.name("a level");
      }
    }
    in_.expect(")");
    return own;
  }

  Terms bracketed(int depth, std::size_t first) {
    const std::size_t before = made_.varying.size() + made_.offsets.size();
    const Sum inside = sum(depth);
    if (!in_.sees("|")) {
      in_.expect(")");
      return inside.terms;
    }
    const bool is_correlated = !in_.take("||") && in_.take("|");
    const std::size_t place = in_.here();
    const Terms terms = with_intercept(inside), groups = sum(depth).terms;
    in_.expect(")");
    const auto has_smooth = [&](const Formula::Term& term) { return term.size() == 1 && is_smooth(term[0]); };
    if (terms.empty() || std::ranges::any_of(terms, has_smooth) ||
        made_.varying.size() + made_.offsets.size() > before)
      in_.fail("only an intercept and plain terms can vary by group", first);
    if (groups.empty()) in_.fail("expected the column of the groups", place);
    for (const Formula::Term& group : groups) {
      for (const std::size_t i : group) {
        if (made_.predictors[i].value.kind != Expression::Kind::column ||
            made_.predictors[i].kind > Predictor::Kind::category)
          in_.fail("groups are given by columns as they are", place);
      }
      made_.varying.push_back({terms, group, is_correlated});
    }
    return {};
  }

  Terms term_of(const Predictor& own) {
    const auto found = std::ranges::find_if(made_.predictors, [&](const Predictor& other) {
      return other.name == own.name ||
             (other.value.kind == Expression::Kind::column && fold(other.name) == fold(own.name) && others_ &&
              !std::ranges::contains(*others_, own.name) != !std::ranges::contains(*others_, other.name));
    });
    const std::size_t position = found - made_.predictors.begin();
    if (found == made_.predictors.end()) {
      made_.predictors.push_back(own);
    } else if (own.kind == Predictor::Kind::category && !found->reference && !found->sums_to_zero) {
      *found = own;
    }
    return {{position}};
  }

  static Expression column(const std::string& name) {
    return {.kind = Expression::Kind::column, .column = name};
  }

  Expression arithmetic(int depth, bool is_product = false) {
    using enum Expression::Kind;
    const auto next = [&] { return is_product ? operand(depth) : arithmetic(depth, true); };
    Expression left = next();
    while (in_.sees(is_product ? "*" : "+") || in_.sees(is_product ? "/" : "-")) {
      const Expression::Kind kind = in_.take("*")   ? multiply
                                    : in_.take("/") ? divide
                                    : in_.take("+") ? add
                                                    : subtract;
      if (kind == subtract) in_.take("-");
      ++depth;
      left = {.kind = kind, .operands = {left, next()}};
    }
    return left;
  }

  Expression operand(int depth) {
    using Kind = Expression::Kind;
    if (depth > kDeepest) in_.fail("this arithmetic is too long");
    if (in_.take("-")) return {.kind = Kind::subtract, .operands = {{}, operand(depth + 1)}};
    const std::size_t first = in_.here();
    Expression base;
    if (const std::optional<double> number = in_.number()) {
      base.number = *number;
    } else if (in_.take("(")) {
      base = arithmetic(depth + 1);
      in_.expect(")");
    } else {
      base = column(in_.name("a column or a number"));
    }
    if (base.kind == Kind::column && in_.take("(")) {
      const auto found = kFormulaFunctions.find(base.column);
      if (found == kFormulaFunctions.end()) {
        in_.fail(fmt::format("there is no function '{}'. There are log, log1p, log2, log10, exp, sqrt, abs, "
                             "sin and cos, and "
                             "around a whole term I, C, s, scale, center and offset",
                             base.column),
                 first);
      }
      base = {.kind = found->second, .operands = {arithmetic(depth + 1)}};
      in_.expect(")");
    }
    return in_.take("^") || in_.take("**")
               ? Expression{.kind = Kind::power, .operands = {base, operand(depth + 1)}}
               : base;
  }

  FormulaReader in_;
  Formula& made_;
  std::optional<std::vector<std::string>> others_;
};

}  // namespace

std::vector<std::string> Expression::columns() const {
  if (kind == Kind::column) return {column};
  std::vector<std::string> all;
  for (const Expression& operand : operands) add_new(all, operand.columns());
  return all;
}

Formula::Formula(const std::string& text, const std::vector<std::string>& columns) {
  constexpr std::size_t kLongest = 100'000;
  if (text.size() > kLongest) throw std::invalid_argument("a formula is limited to 100,000 characters");
  if (columns.empty()) {
    FormulaParser(text, *this, std::nullopt).parse();
    return;
  }
  const Formula bare(text);
  std::vector<std::string> taken;
  for (const Varying& own : bare.varying) {
    for (const std::size_t i : own.group) add_new(taken, bare.predictors[i].value.columns());
  }
  for (const Expression& offset : bare.offsets) add_new(taken, offset.columns());
  for (const Predictor& own : bare.predictors) {
    if (own.kind > Predictor::Kind::category) add_new(taken, own.value.columns());
  }
  std::vector<std::string> others = columns;
  std::erase_if(others, [&](const std::string& name) { return find_name(taken, name).has_value(); });
  FormulaParser(text, *this, others).parse();
}

std::vector<std::string> Formula::features() const {
  std::vector<std::string> all;
  const auto add = [&](const std::vector<Term>& terms) {
    for (const Term& term : terms) {
      for (const std::size_t i : term) add_new(all, predictors[i].value.columns());
    }
  };
  add(fixed);
  for (const Varying& own : varying) {
    add(own.terms);
    add({own.group});
  }
  for (const Expression& offset : offsets) add_new(all, offset.columns());
  return all;
}

std::vector<std::string> Formula::categories() const {
  std::vector<std::string> all;
  const std::vector<std::string> read = features();
  for (std::size_t i = 0; i < predictors.size(); ++i) {
    const auto groups_by_it = [&](const Varying& own) { return std::ranges::contains(own.group, i); };
    const std::string& column = predictors[i].value.column;
    if ((predictors[i].kind == Predictor::Kind::category || std::ranges::any_of(varying, groups_by_it)) &&
        std::ranges::contains(read, column))
      add_new(all, std::vector{column});
  }
  return all;
}

}  // namespace credence
