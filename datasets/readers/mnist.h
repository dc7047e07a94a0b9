#pragma once

#include <filesystem>

namespace credence::readers {

/// The folder in the user's cache that holds MNIST, after downloading what it lacks.
/// Throws `std::runtime_error` if that fails.
std::filesystem::path cached_mnist();

}  // namespace credence::readers
