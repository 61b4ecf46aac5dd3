# The same dependencies as scripts/packages.sh, for machines without root.
name: decant
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - c-compiler
  - cmake
  - ninja
  - pkg-config
  - openmpi
  - hdf5=1.14.*=mpi_openmpi_*
  - scalapack
  - openblas
  - eigen=3.4
  - libboost-headers
  - cli11
  - tomlplusplus
  - nlohmann_json
  - spdlog
  - fmt
  - xxhash
  - fast_float
  - isa-l
  - zstd
  - gtest
  - gmock
  - h5py
