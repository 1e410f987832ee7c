name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test builds the released commit.
          fetch-depth: 0
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      # The image test needs root, and git must then accept a checkout that another user owns.
      - run: sudo git config --system --add safe.directory '*'
      - run: sudo env "PATH=$PATH" bash .ci/run
