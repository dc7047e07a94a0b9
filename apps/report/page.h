#pragma once
// A self-contained HTML page. Every string that it is given stays text.

#include "credence/apps/drawing/plot.h"

namespace credence::apps {

class Page {
 public:
  /// Sentences for the top of the page: what looks wrong, and what was checked and looks right.
  void warn(std::string_view sentence);
  void assure(std::string_view sentence);
  /// The first warning, after which nothing is said in the model's favour.
  void reject(std::string_view sentence);

  void section(std::string_view title, std::string_view explanation);
  void plots(const std::vector<Plot>& plots);
  /// The first row is the header.
  void table(const std::vector<std::vector<std::string>>& rows);
  void picture(std::string_view png, std::string_view caption);
  void preformatted(std::string_view text);

  /// A named mark with its interval, on a scale that includes zero.
  struct Bar {
    std::string name, figure;
    double value, low, high;
  };
  void bars(const std::vector<Bar>& bars);

  [[nodiscard]] std::string html(std::string_view title, std::string_view subtitle) const;

 private:
  std::string warnings_, assurances_, body_;
  bool is_rejected_ = false;
};

}  // namespace credence::apps
