name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2025, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy --component rustfmt
          rustup default 1.95
      - uses: actions/setup-node@v5
        with:
          node-version: 24

      - name: Install micromamba, which fetches actionlint
        if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none
      - name: Let the hosts' sandboxes make user namespaces
        if: runner.os == 'Linux'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install Debian packages and run every suite
        if: runner.os == 'Linux'
        run: PATH="$RUNNER_TEMP/bin:$PATH" .ci/run

      - name: Run every suite
        if: runner.os != 'Linux'
        run: cargo xtask test
