#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace credence {

/// The processes that share a job. `MpiRanks` is the usual kind. Every rank must make the same calls in the
/// same order, and each call waits for the others.
class Ranks {
 public:
  virtual ~Ranks() = default;

  /// This process, when it works by itself.
  static const Ranks& alone();

  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// Replaces each number by its sum over the ranks.
  virtual void sum(std::span<float> values) const = 0;
  virtual void sum(std::span<double> values) const = 0;
  virtual void broadcast(std::span<std::byte> bytes, int from) const = 0;

  /// Independent pieces of work, such as rows or chains, are dealt out in turn.
  [[nodiscard]] int owner_of(std::int64_t piece) const { return static_cast<int>(piece % size()); }
  [[nodiscard]] bool owns(std::int64_t piece) const { return owner_of(piece) == rank(); }

  [[nodiscard]] double total(double value) const {
    sum(std::span(&value, 1));
    return value;
  }
  [[nodiscard]] bool any(bool holds) const { return total(holds ? 1 : 0) > 0; }
  void wait() const { static_cast<void>(total(0)); }

  /// Gives every rank the values that rank `from` has: plain data, or vectors or strings of those.
  template <class... Values>
  void share(int from, Values&... values) const {
    (share_one(from, values), ...);
  }

 private:
  template <class Value>
  void share_one(int from, Value& value) const {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      broadcast(std::as_writable_bytes(std::span(&value, 1)), from);
    } else {
      static_assert(std::is_trivially_copyable_v<typename Value::value_type>);
      std::size_t count = value.size();
      share_one(from, count);
      value.resize(count);
      broadcast(std::as_writable_bytes(std::span(value)), from);
    }
  }
};

inline const Ranks& Ranks::alone() {
  struct Alone final : Ranks {
    [[nodiscard]] int rank() const override { return 0; }
    [[nodiscard]] int size() const override { return 1; }
    void sum(std::span<float> /*values*/) const override {}
    void sum(std::span<double> /*values*/) const override {}
    void broadcast(std::span<std::byte> /*bytes*/, int /*from*/) const override {}
  };
  static const Alone instance;
  return instance;
}

/// The ranks were not given the same job. All of them throw it at once.
struct Disagreement : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Throws `Disagreement` on every rank unless all have the same `text`. Its message says that the ranks have
/// different `what`, such as "data or options".
inline void require_agreement(const Ranks& ranks, std::string_view text, std::string_view what) {
  std::string first(text);
  ranks.share(0, first);
  if (ranks.any(text != first)) throw Disagreement("the ranks have different " + std::string(what));
}

}  // namespace credence
