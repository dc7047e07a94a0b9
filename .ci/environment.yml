name: credence-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang=22.1
  - clang-format=22.1
  - clang-tools=22.1
  - mypy=2.3
  - numpy
  - pip
  - ruff=0.16
  - shellcheck=0.11
