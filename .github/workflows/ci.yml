name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    # Debian, for its Chromium and PostgreSQL packages, with the Python that Lambda runs.
    container: python:3.13-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0  # The upgrade test installs the release from the history.
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: bash .ci/run
