name: credence-test
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13  # conda-forge has this PyTorch for no later one.
  - pytorch=2.14.1=cpu_mkl*
  - numpy
  - pytest
  - safetensors
  - pyarrow
  - openpyxl
  - arviz=1
