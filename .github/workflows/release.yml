# For a tag such as v0.2.0: builds and tries the packages, and attaches them to a draft release. It publishes to no registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    # Debian has the browsers that the tests use, and an older glibc, so the binary runs on more systems.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          # The trials install from this checkout's git history.
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag is the version
        run: grep --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Let git read a checkout that another user owns
        run: git config --global --add safe.directory '*'
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: cargo xtask try-packages
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: target/dist/*
          if-no-files-found: error

  release:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages
      - run: sha256sum --check SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "Visto ${GITHUB_REF_NAME#v}" ./*
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
