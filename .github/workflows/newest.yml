# Finds a release of ansible-core or Mitogen that Myelin does not fit, before users do.
name: Newest upstream

on:
  schedule:
    - cron: "23 4 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  newest:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      image: rust:1-trixie
      # The tests make namespaces and mounts, and need a first process that reaps orphans.
      options: --privileged --init
    env:
      # The Makefile reads this name as any ansible-core 2 on Python 3.14.
      NEWEST: 2-3.14
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/set-up
      - name: Install the newest releases, whatever their series
        # Otherwise pip would quietly take an older release once the newest drops this Python.
        run: |
          make "build/env/$NEWEST/installed"
          "build/env/$NEWEST/bin/python" -m pip install --upgrade --ignore-requires-python ansible-core mitogen
      - name: Myelin does not stand down on them
        run: |
          "build/env/$NEWEST/bin/python" .github/check_upstream.py
      - run: make test NEWEST="$NEWEST"
