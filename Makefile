PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/python -m pip install --quiet --constraint requirements.txt --editable
COMPILE = $(BIN)/python -m compileall -q app cli migrations sdk workers

.PHONY: install demo test docs lint lock up down

install: $(VENV)/.base

demo: $(VENV)/.base
	mkdir -p build/demo
	$(BIN)/python examples/example_data.py build/demo/tumours.csv
	DIALIN_HOME=build/demo $(BIN)/dialin tune build/demo/tumours.csv --target diagnosis --time 15 --seed 0 --out build/demo/tumours.dialin

test: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 4 --dist worksteal  # more than two, since many tests wait for a lease or an outage

docs: $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 -m docs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --no-header --no-annotate --quiet --output-file requirements.txt

up: .env
	docker compose up --build --detach --wait
	@echo "Dialin is at http://127.0.0.1:8642. The admin token is in .env."

down:
	docker compose down

.env:
	umask 077 && $(PYTHON) -c "import secrets; [print(f'{name}={secrets.token_hex(24)}') for name in ('POSTGRES_PASSWORD', 'DIALIN_TOKEN')]" > $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) .
	$(COMPILE)
	touch $@

$(VENV)/.dev: pyproject.toml requirements.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	$(COMPILE)
	touch $@ $(VENV)/.base
