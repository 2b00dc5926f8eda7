name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  suite:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        target:
          - test-slow
          - test-crash
          - test-ha
          - test-backup
          - test-defaults
          - test-released
          - test-walls
          - test-upgrade
          - test-newest
          - test-soak
          - test-certificates
          - test-examples
          - test-vm
          - test-upstream
          - test-conformance
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0 # test-released builds earlier commits.
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - uses: mamba-org/setup-micromamba@v2
      - name: Keep the bundled programs
        uses: actions/cache@v4
        with:
          path: ~/.cache/wetdock
          key: bundled-${{ runner.arch }}-${{ hashFiles('runtime/**') }}
          restore-keys: bundled-${{ runner.arch }}-
      - run: make ${{ matrix.target }} SEED=${{ github.run_id }}
