PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: site serve test lint bench constraints

site: $(VENV)/.has-site
	$(BIN)/derivations build

serve: $(VENV)/.has-site
	$(BIN)/derivations serve

test: $(VENV)/.has-test
	$(BIN)/pytest -n auto --dist worksteal $(ARGS)

lint: $(VENV)/.has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(VENV)/.has-test
	$(BIN)/python -m benchmarks $(ROWS)

# Run with the oldest supported Python, whose versions install on the later ones too.
constraints:
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet --editable ".[test,lint]"
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Python 3.11 or later is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt \
		--editable ".$(if $(filter site,$*),,[$*])"
	touch $@
