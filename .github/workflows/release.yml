# Builds the wheels and the source archive, and tries each where it will be used. A tag such as
# v1.2.3 also publishes them. For that, PyPI must trust this workflow and its environment `pypi`.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
  pull_request:
    paths: [.github/workflows/release.yml, environment.yml, pyproject.toml, scripts/wheel]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      matrix:
        target: [x86_64, aarch64, pure]
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 45
    steps:
      - run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates dpkg-dev git python3-venv
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: scripts/wheel ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with: { name: "dist-${{ matrix.target }}", path: dist/*.whl, if-no-files-found: error }

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: pipx run build --sdist
      - name: The tag must be the version in src/model/version.hpp
        if: github.ref_type == 'tag'
        run: ls "dist/runvitals-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v4
        with: { name: dist-source, path: dist/*.tar.gz, if-no-files-found: error }

  install:
    needs: [wheel, sdist]
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.9", "3.14"]
        from: [wheel, source]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false, sparse-checkout: scripts }
      - uses: actions/setup-python@v6
        with: { python-version: "${{ matrix.python }}" }
      - uses: actions/download-artifact@v5
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      # pip chooses among all the wheels, as it will on PyPI.
      - if: matrix.from == 'wheel'
        run: python -m pip install --no-index --find-links dist --only-binary runvitals runvitals
      - if: matrix.from == 'source'
        run: python -m pip install dist/*.tar.gz
      - run: python scripts/smoke.py

  demo:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-22.04, ubuntu-24.04]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: scripts/demo

  conda:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    defaults:
      run:
        # A login shell activates the environment.
        shell: bash -leo pipefail {0}
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: mamba-org/setup-micromamba@v2
        with: { environment-file: environment.yml }
      - run: pip install .
      - run: python scripts/smoke.py

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [install, demo, conda]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with: { pattern: dist-*, path: dist, merge-multiple: true }
      - uses: pypa/gh-action-pypi-publish@release/v1
