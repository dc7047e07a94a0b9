#pragma once
// The options that the train_* executables share.

#include <fmt/format.h>

#include "credence/apps/runtime_options.h"
#include "credence/training/pipeline/pipeline.h"

namespace credence::apps {

class Example {
 public:
  Example(const std::string& name, const std::string& description, Words words)
      : line_({name,
               {},
               description,
               {kDeviceOption,
                {"epochs", "N", "Train exactly this long (default: until the loss stops improving)"},
                kSeedOption,
                {"out", "FILE", "Save the model there"},
                {"export", "PT", "Export it there as TorchScript"}}},
              words) {}

  [[nodiscard]] std::uint64_t seed() const { return seed_of(line_); }
  [[nodiscard]] TrainChoices training() const {
    return {.epochs = line_.integer("epochs", 1), .device = device_of(line_), .seed = seed()};
  }

  void save(const Pipeline& pipeline) const {
    if (const auto path = line_.text("out")) pipeline.save(*path);
    if (const auto path = line_.text("export")) pipeline.export_torchscript(*path);
  }

 private:
  CommandLine line_;
};

}  // namespace credence::apps
