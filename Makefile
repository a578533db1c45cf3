PYTHON ?= python3
BIN := .venv/bin
# Test workers each take one core, so their numerical libraries must not start threads of their own.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --dist worksteal

.PHONY: demo test test-full lint benchmark

demo: .venv/installed
	$(BIN)/riskbound demo

test: .venv/installed-dev
	$(PYTEST)

test-full: .venv/installed-dev
	$(PYTEST) -m ""

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dask,dev]"
	touch $@ .venv/installed
