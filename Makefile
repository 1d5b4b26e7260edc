# `make test` makes its own environment in .venv, and runs the Rust and Python tests.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
SERVER := rust/examples/server/Cargo.toml
FUZZ := tests/fuzz/Cargo.toml

export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(BIN):$(PATH)
export PYO3_PYTHON := $(BIN)/python
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: test test-baseline quick quick-python lint

test: .venv/ready
	cargo test --release --workspace
	$(BIN)/maturin develop --release --uv
	$(BIN)/pytest --numprocesses 2 --dist loadfile

# The instruction set is chosen at run time, so this reuses the build of `make test`.
test-baseline: .venv/ready
	FACTORWOOD_SIMD=baseline cargo test --release --workspace

# Incremental builds. `make quick ONLY=forest` runs the Rust tests whose names contain "forest".
quick:
	cargo test --tests -- $(ONLY)

quick-python: .venv/ready
	$(BIN)/maturin develop --uv

lint: .venv/ready
	cargo fmt --all --check
	cargo fmt --manifest-path $(SERVER) --check
	cargo fmt --manifest-path $(FUZZ) --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	cargo clippy --manifest-path $(SERVER) -- -D warnings
	cargo clippy --manifest-path $(FUZZ) -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --release --no-deps
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --requirements pyproject.toml --all-extras --group dev
	touch $@
