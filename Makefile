VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: search test lint install

search: install
	$(BIN)/nas search --budget 'latency<8ms'

test: $(VENV)/.dev
	$(BIN)/pytest

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --editable '.[dev]'
	touch $@ $(VENV)/.installed

$(BIN)/python:
	python3 -m venv $(VENV)
