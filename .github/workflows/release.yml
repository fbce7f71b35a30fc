# Builds the distributions and keeps them as artifacts of the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu, platform: "2014"}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu, platform: "2014"}
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl, platform: musllinux_1_2}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl, platform: musllinux_1_2}
          - {runner: macos-15, target: universal2-apple-darwin, platform: "off"}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      TRIAL: >-
        pip install dist/*.whl &&
        MYELIN_REQUIRED=true ANSIBLE_CALLBACKS_ENABLED=myelin.core.accelerate MYELIN_REPORT=report.json
        ansible localhost -m ping && grep '"persistent": 1' report.json
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: ${{ matrix.platform }}
          args: --release --locked --out dist
      - name: Run a task from the wheel
        if: ${{ !endsWith(matrix.target, 'musl') }}
        run: sh -c "$TRIAL"
      - name: Run a task from the wheel on Alpine
        if: ${{ endsWith(matrix.target, 'musl') }}
        run: docker run --rm --volume "$PWD/dist:/trial/dist:ro" --workdir /trial python:3.13-alpine sh -c "$TRIAL"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.target }}
          path: dist
          if-no-files-found: error

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
          if-no-files-found: error
