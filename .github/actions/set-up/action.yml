name: Set up
description: Add what `make test` needs to Debian's Rust image. The Makefile does the rest.

runs:
  using: composite
  steps:
    - shell: bash
      run: |
        apt-get update -qq
        apt-get install -qq --yes --no-install-recommends python3-venv
        rustup component add clippy rustfmt
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
    # scripts/find-python fetches each version of Python with it.
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
