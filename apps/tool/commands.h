#pragma once

#include <filesystem>

#include "credence/apps/command_line.h"

namespace credence::apps {

void demo_command(Words words);
void train_command(Words words);
void evaluate_command(Words words);
void predict_command(Words words);
void sample_command(Words words);
void export_command(Words words);
void info_command(Words words);

/// Throws `std::invalid_argument` if writing `output` would replace one of the inputs.
void refuse_overwrite(const std::filesystem::path& output, std::span<const std::string> inputs);

}  // namespace credence::apps
