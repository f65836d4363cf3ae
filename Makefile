PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-models test-chaos generate constraints

demo: .venv/.installed
	@$(BIN)/memstream demo

# Tests start many processes, which would each compile the source where writing bytecode is turned off.
test: lint
	$(BIN)/python -m compileall -q app
	$(BIN)/pytest --durations=10

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-models: .venv/.installed-dev
	$(BIN)/pytest -m models --timeout=3600

test-chaos: .venv/.installed-dev
	$(BIN)/pytest -m long --timeout=3600

# The schemas folder and the reference pages.
generate: .venv/.installed-dev
	$(BIN)/python -m scripts.generate

constraints: .venv/.installed-dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "memstream needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing memstream into .venv"
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed
