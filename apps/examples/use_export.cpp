// Uses an exported model with LibTorch alone: use_export MODEL.pt FEATURE..., with a category as its code.

#include <iostream>

#include <ATen/ops/empty.h>
#include <torch/csrc/jit/serialization/import.h>

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument("usage: use_export MODEL.pt FEATURE...");
  torch::jit::Module model = torch::jit::load(argv[1]);
  const at::Tensor x = at::empty({1, argc - 2}, at::kDouble);
  for (int j = 2; j < argc; ++j) x[0][j - 2] = std::stod(argv[j]);
  for (const double level : {0.05, 0.95})
    std::cout << model.run_method("quantile", x, level).toTensor().item<double>() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
