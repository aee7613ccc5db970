name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    # Debian, because Ubuntu offers Chromium only as a snap.
    container: python:3.14-bookworm
    timeout-minutes: 60
    env:
      HOPLAND_DATA_DIR: /tmp/hopland-data # lets the tutorials download their data
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # the install check clones this repository
      - name: Let git read the checkout, which another user owns
        run: git config --global --add safe.directory '*'
      - run: bash .ci/run
      - uses: actions/upload-artifact@v4
        with:
          name: manual
          path: docs/_build/html
