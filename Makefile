PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/evalkit +benchmark=demo

test: .venv/.installed-dev
	$(BIN)/pytest -n auto --dist loadgroup

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.installed
