# NOT YET RUN. No tag has been pushed, so expect to mend this on its first use. The macOS and
# Windows builds in particular are untested.
#
# A tag such as v0.2.0 builds, tests and publishes. Starting it by hand only builds and tests.
# Publishing needs a trusted publisher for the `pypi` environment.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  sdist:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: The tag must be the package's version
        if: github.ref_type == 'tag'
        run: test -f "dist/factorwood-${GITHUB_REF_NAME#v}.tar.gz"
      - uses: actions/upload-artifact@v7
        with:
          name: dist-source
          path: dist

  # One abi3 wheel for each platform serves Python 3.11 and every later one.
  wheel:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
          - { os: macos-latest, target: aarch64-apple-darwin }
          - { os: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist-source
          path: source
      - name: Unpack the sdist, so that the wheel proves it complete
        run: tar -xzf source/*.tar.gz --strip-components=1
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist
      - uses: actions/checkout@v7
        with:
          path: checkout
          sparse-checkout: tests
      - name: Run the demo, and open the golden model files
        working-directory: checkout
        run: |
          python -m pip install ../dist/*.whl pytest hypothesis pandas
          factorwood demo
          python -m pytest tests/python/test_golden.py tests/python/files
      - uses: actions/upload-artifact@v7
        with:
          name: dist-${{ matrix.target }}
          path: dist

  publish:
    if: github.event_name == 'push'
    needs: wheel
    runs-on: ubuntu-latest
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: pypa/gh-action-pypi-publish@release/v1
