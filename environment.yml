# Everything that `pip install .` and scripts/demo need, on any Linux and with no root:
#   conda env create -f environment.yml && conda activate runvitals
name: runvitals
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.9
  - pip
  - binutils
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - cli11
  - fmt
  - libcurl
  - libmicrohttpd
  - nlohmann_json
  - protozero
  - zlib
  # For the demo's job.
  - numpy
