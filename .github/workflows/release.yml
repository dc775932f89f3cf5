# Builds the command and the Python wheel for each platform. A tag such as v0.2.0 also drafts a release.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.100"

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-26-intel, target: x86_64-apple-darwin }
          - { runner: macos-26, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: dexsmith-${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.14"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - name: Build the command, with its man page and completions
        run: |
          cargo=(cargo)
          if [ "$RUNNER_OS" = Linux ]; then
            # Link against Debian 12's glibc, so that the binary also runs on systems older than the runner.
            cargo=(docker run --rm --user "$(id -u):$(id -g)" --volume "$PWD:/src" --workdir /src
              "rust:$RUSTUP_TOOLCHAIN-bookworm" cargo)
          fi
          "${cargo[@]}" install --locked --no-track --path crates/cli --root "$NAME"
          "$NAME/bin/dexsmith" man > "$NAME/dexsmith.1"
          for shell in bash zsh fish powershell; do
            "$NAME/bin/dexsmith" completions "$shell" > "$NAME/completions.$shell"
          done
          cp LICENSE README.md "$NAME"
          mkdir dist
          if [ "$RUNNER_OS" = Windows ]; then 7z a "dist/$NAME.zip" "$NAME"; else tar czf "dist/$NAME.tar.gz" "$NAME"; fi

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: ${{ env.RUSTUP_TOOLCHAIN }}
          manylinux: "2_28"
          args: --release --out dist --target-dir target/wheel

      - name: Test the command and the wheel
        run: |
          pip install --no-index --find-links dist dexsmith
          .ci/main-job "$PWD/$NAME/bin/dexsmith" python

      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v7
        with:
          name: sdist
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: [build, sdist]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
