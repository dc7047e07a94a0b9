#pragma once
// Options and exit statuses, the same for every executable.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace credence::apps {

struct Option {
  std::string name;
  std::string value;  ///< How the help names its value; empty for a flag.
  std::string help;
  std::string group{};
};

struct Usage {
  std::string command;
  /// As the help shows them: "FILE", or "[DATA]" if it may be left out, or "[NAME...]" for any number.
  std::vector<std::string> arguments;
  std::string description;
  std::vector<Option> options{};
};

using Words = std::span<const char* const>;

/// A parsed command line. Every mistake throws `std::invalid_argument` with the option's name.
class CommandLine {
 public:
  /// `words` starts with the command's own name. On --help it prints the help, and `run_main` returns 0.
  CommandLine(const Usage& usage, Words words);

  [[nodiscard]] const std::vector<std::string>& arguments() const { return arguments_; }
  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  [[nodiscard]] std::optional<std::string> text(const std::string& name) const;
  /// Each time that it was given.
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] std::string required(const std::string& name) const;
  [[nodiscard]] std::optional<std::int64_t> integer(const std::string& name, std::int64_t least) const;
  [[nodiscard]] std::optional<double> number(const std::string& name) const;
  /// One of an enumeration's `option_names`.
  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice(const std::string& name) const {
    const auto names = option_names(Enum{});
    return has(name) ? std::optional(static_cast<Enum>(position(name, names))) : std::nullopt;
  }
  /// Separated by commas, or given several times.
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;
  [[nodiscard]] std::vector<std::int64_t> integers(const std::string& name) const;
  [[nodiscard]] std::vector<double> numbers(const std::string& name) const;

  /// Replaces an option's value. That of a flag is true or false.
  void set(const std::string& name, const std::string& value, bool is_flag);

 private:
  [[nodiscard]] std::ptrdiff_t position(const std::string& name, std::span<const char* const> choices) const;

  std::vector<std::string> arguments_;
  std::map<std::string, std::vector<std::string>> values_;
};

/// Runs `body` and prints what it throws. Returns 0, or 2 for bad usage or input, or 1 for any other failure.
int run_main(int argc, const char* const* argv, const std::function<void(Words)>& body);

}  // namespace credence::apps
