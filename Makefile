# `make test` makes its own environment in .venv, and runs the Rust and Python tests.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
FUZZ := tests/fuzz/Cargo.toml
CBINDGEN := $(BIN)/cbindgen --quiet --config rust/capi/cbindgen.toml --output rust/capi/factorwood.h

export VIRTUAL_ENV := $(CURDIR)/.venv
export PATH := $(BIN):$(PATH)
export PYO3_PYTHON := $(BIN)/python
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: test test-baseline quick quick-python header lint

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

# The C header is in the repository, so that using it takes no tool.
header: $(BIN)/cbindgen
	$(CBINDGEN) rust/capi/lib.rs

lint: .venv/ready $(BIN)/cbindgen
	cargo fmt --all --check
	cargo fmt --manifest-path $(FUZZ) --check
	cargo clippy --release --workspace --all-targets -- -D warnings
	cargo clippy --manifest-path $(FUZZ) -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --release --no-deps --workspace --exclude factorwood-bindings
	$(CBINDGEN) --verify rust/capi/lib.rs
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

.venv/ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --requirements pyproject.toml --all-extras --group dev
	touch $@

$(BIN)/cbindgen: | .venv/ready
	cargo install --quiet --debug --root .venv --version '^0.29' cbindgen
