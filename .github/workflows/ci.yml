name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          check-latest: true
      - name: Keep the bundled programs
        uses: actions/cache@v4
        with:
          path: ~/.cache/wetdock
          key: bundled-${{ runner.arch }}-${{ hashFiles('runtime/**') }}
          restore-keys: bundled-${{ runner.arch }}-
      - run: make build
      - run: .ci/run
