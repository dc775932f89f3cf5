name: ci

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # `.ci/run` installs the reference tools from Debian 12. The conformance run keeps its files in /dev/shm.
    container:
      image: rust:1.100-bookworm
      options: --shm-size=8g
    steps:
      - uses: actions/checkout@v7
        with:
          # `cargo install --git` cannot fetch from a shallow clone.
          fetch-depth: 0
          persist-credentials: false
      - name: Install the linters and the package managers that download the corpus
        run: |
          rustup component add clippy rustfmt
          apt-get update -qq
          apt-get install -qq --no-install-recommends npm python3-pip python3-venv
          git config --global --add safe.directory '*'
      - run: .ci/run

  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-26, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      RUSTUP_TOOLCHAIN: "1.100"
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --workspace --locked

  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: "1.100"
          arguments: --workspace --all-features
