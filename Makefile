# `make test` makes its own environment in .venv, and runs the Rust and Python tests.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

export VIRTUAL_ENV := $(CURDIR)/.venv
export PYO3_PYTHON := $(BIN)/python
export PYO3_BUILD_EXTENSION_MODULE := 1

.PHONY: test lint

test: .venv/ready
	cargo test --workspace
	$(BIN)/maturin develop --skip-install
	PYTHONPATH=$(CURDIR)/python $(BIN)/pytest

lint: .venv/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --no-deps
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --requirements pyproject.toml --all-extras --group dev
	touch $@
