name: credence-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - jax==0.10.2
      - optax==0.2.9
