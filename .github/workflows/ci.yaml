# This workflow has not yet been run. It has only passed actionlint.
name: CI
on:
  push: {branches: [main]}
  pull_request:
  workflow_call:
permissions: {contents: read}

jobs:
  check:
    runs-on: ubuntu-24.04
    container:
      # .ci/install needs Debian 12 and root.
      image: rust:1.95-bookworm
      # The init process reaps what the drills kill. Two tests make namespaces, and the kubelet's also makes cgroups.
      options: --init --privileged --cgroupns=host
    env: {LAGLINE_CI_TOOLS: /opt/lagline-ci/tools}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none}
      - run: git config --global --add safe.directory '*' && rustup component add clippy rustfmt
      # From an older cache, .ci/install replaces only what has changed.
      - uses: actions/cache@v4
        with:
          path: /opt/lagline-ci
          key: tools-${{ hashFiles('.ci/installers/*', '.ci/go/**') }}
          restore-keys: tools-
      - run: .ci/run
