# The checks that take too long for .ci/run.
name: Other systems and clients

on:
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        script: [emulate arm, emulate windows, shaderc /tmp/shaderc]
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      # `emulate arm` makes a user namespace and mounts in it.
      options: --security-opt seccomp=unconfined --security-opt apparmor=unconfined
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: .ci/${{ matrix.script }}

  # Installs from the git URL as users do, and times each interface.
  timings:
    runs-on: ubuntu-24.04
    env:
      RUSTUP_TOOLCHAIN: "1.95.0"
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target wasm32-unknown-unknown
      - run: pip install "git+file://$PWD@$GITHUB_SHA"
      - run: cargo xtask npm packed
      - run: cargo build --locked --release --package time-call
      - name: Make small modules, and large ones by fuzzing
        run: |
          mkdir modules
          spirel as examples/lighting.spvasm -o modules/0.spv
          spirel opt -Os modules/0.spv -o modules/small.spv
          for round in 1 2 3 4 5 6; do
            spirel fuzz "modules/$((round - 1)).spv" --seed="$round" --enable-all-passes -o "modules/$round.spv"
          done
      - run: python bindings/bench.py modules packed >> "$GITHUB_STEP_SUMMARY"
