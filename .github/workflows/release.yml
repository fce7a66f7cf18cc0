# Builds release archives, wheels and the npm package, and keeps them as the run's artifacts. It publishes nothing.
name: Release files

on:
  workflow_dispatch:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  native:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { system: linux-x86_64, runner: ubuntu-22.04 }
          - { system: linux-aarch64, runner: ubuntu-22.04-arm }
          - { system: windows-x86_64, runner: windows-2022 }
          - { system: macos-aarch64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    env:
      NAME: spirel-${{ matrix.system }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked --workspace

      - name: Build the archive
        run: |
          cmake -S . -B build -DSPIREL_CARGO_TARGET_DIR="$GITHUB_WORKSPACE/target"
          cmake --build build --config Release
          cmake --install build --config Release --prefix "$NAME"
          cp LICENSE README.md "$NAME"
          mkdir dist
          cmake -E tar czf "dist/$NAME.tar.gz" "$NAME"
      - name: Build and run a client of it
        run: |
          cmake -S crates/capi/tests -B client -DCMAKE_PREFIX_PATH="$GITHUB_WORKSPACE/$NAME"
          cmake --build client --config Release
          ctest --test-dir client --build-config Release --output-on-failure

      - name: Build the wheel
        run: pip wheel . --wheel-dir dist --config-settings "maturin.build-args=--locked --compatibility pypi"
      - name: Install and test it
        run: |
          pip install dist/*.whl --requirement bindings/python/tests/requirements.txt
          pytest bindings/python/tests

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ env.NAME }}
          path: dist

  npm:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - run: cargo xtask npm dist
      - run: cargo build --locked --profile quick --package spirel
      - run: CHROMIUM=$(command -v google-chrome) bindings/npm/tests/run dist target/quick/spirel
      - uses: actions/upload-artifact@v4
        with:
          name: spirel-npm
          path: |
            dist/*.tgz
            dist/playground.html
