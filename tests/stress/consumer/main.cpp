#include <iostream>

#include "credence/datasets/readers/table_reader.h"
#include "credence/training/pipeline/pipeline.h"

int main() try {
  const credence::Table rows = credence::read_table("rows.csv");
  credence::fit("mdn", rows, {.targets = {"price"}}).pipeline.save("library.safetensors");
  const auto model = credence::Pipeline::load("library.safetensors");
  model.export_torchscript("library.pt");
  std::cout << model.predict(rows).columns[0].values[0] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
