PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint

demo: .venv/.runtime
	$(BIN)/reverie demo

test: .venv/.dev
	$(BIN)/pytest -n 2 -m 'not slow'

test-all: .venv/.dev
	$(BIN)/pytest -n 2

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# bvhio pins a PyGLM that may have to be compiled, which is far quicker unoptimised.
.venv/.dev: pyproject.toml | $(BIN)/python
	CFLAGS=-O0 CXXFLAGS=-O0 $(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.runtime
