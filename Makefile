PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/ready

.PHONY: run test unit lint format env

run: env
	$(BIN)/snakemake --cores $(CORES)

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

unit: env
	$(BIN)/pytest tests/unit

lint: env
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

format: env
	$(BIN)/ruff format
	$(BIN)/snakefmt Snakefile rules

env: $(READY)

$(READY): envs/requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed: try make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --prefer-binary --requirement envs/requirements.txt
	$(BIN)/pip install --no-deps --no-build-isolation --editable .
	touch $@
