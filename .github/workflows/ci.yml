name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    # The checks install Debian's packages, and make network and mount namespaces.
    container:
      image: golang:1.26-bookworm
      options: --privileged
    strategy:
      fail-fast: false
      matrix:
        part: [test, race, lint, api, scripts, hosts, packages, deploy]
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # The API is compared with a released commit's.
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          git config --global --add safe.directory "$PWD"
          .ci/run ${{ matrix.part }}
