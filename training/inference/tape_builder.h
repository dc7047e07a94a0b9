#pragma once
// Tensor operations as steps of a tape. Not part of the public interface.

#include <ATen/ATen.h>

#include "credence/training/samplers/tape.h"

namespace credence::inference {

/// Thrown where a function cannot go on a tape.
struct NotRecordable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A tensor on the tape: each element's place among its numbers, or -1 and a constant. A view is thus free.
struct Term {
  Term(at::Tensor its_places, at::Tensor its_constants)
      : places(std::move(its_places)), constants(std::move(its_constants)) {}
  Term(double constant)  // NOLINT(google-explicit-constructor)
      : Term(at::scalar_tensor(-1, at::kLong), at::scalar_tensor(constant, at::kDouble)) {}

  /// The same rearrangement of both.
  [[nodiscard]] Term moved(const auto& move) const { return {move(places), move(constants)}; }

  at::Tensor places, constants;
};

class TapeBuilder {
 public:
  using Code = samplers::Tape::Code;

  explicit TapeBuilder(std::int64_t arguments);

  /// Element by element, with broadcasting.
  Term apply(Code code, const Term& a, const Term& b = 0, const Term& c = 0);
  /// `sum` or `largest` over those axes, or over all if there are none. They are kept, with size 1.
  Term reduce(Code code, const Term& a, at::IntArrayRef axes);
  /// Of two matrices.
  Term product(const Term& a, const Term& b);
  /// Gives its constants places too. Place `zero()` holds 0.
  at::Tensor places_of(const Term& term);
  [[nodiscard]] std::int64_t zero() const { return zero_; }

  samplers::Tape finish(const Term& result);

 private:
  samplers::Tape::Operand operand(const Term& term, bool may_repeat = true);
  Term add(samplers::Tape::Step step, at::IntArrayRef shape);
  void spend(std::int64_t work);

  samplers::Tape tape_;
  std::int64_t zero_;
  std::int64_t work_ = 0;
};

}  // namespace credence::inference
