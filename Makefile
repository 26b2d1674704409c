PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench docs

demo: $(VENV)/.has-skysift
	$(BIN)/skysift demo

test: $(VENV)/.has-dev
	$(BIN)/python -m pytest

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs SKYSIFT_DATA. To run only some: make bench BENCHMARKS=benchmarks/planets_*.py
BENCHMARKS ?= $(filter-out %common.py,$(wildcard benchmarks/*.py))
bench: $(VENV)/.has-bench
	$(BIN)/python -m compileall -q src
	@for script in $(BENCHMARKS); do printf '## %s\n\n' $$script; $(BIN)/python $$script || exit; done

docs: $(VENV)/.has-docs
	$(BIN)/mkdocs build --strict

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-skysift: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@
