PYTHON ?= python3
KAFKA_PORT ?= 9092
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
KERNELS := $(shell find algorithms -name '*.py') service/tidemine_service/kafka/unpacking.py
# Most tests wait on Kafka, so more workers than cores pay. A file's tests share fixtures, and stay together.
WORKERS ?= 3
PYTEST := $(BIN)/python -m pytest -n $(WORKERS) --dist loadfile

.PHONY: help install demo test test-slow test-checked test-lowest test-newest lint format bench broker schemas wheel-check constraints clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-13s %s\n", $$1, $$2}' Makefile

install: .venv/.compiled ## Make .venv, with .venv/bin/tidemine and its kernels compiled

demo: install ## Mine a generated store stream, with no broker
	$(BIN)/tidemine demo $(ARGS)

test: install .venv/.dev ## Run all but the slow tests; those that need Kafka start a broker
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: install .venv/.dev ## Run the slow tests: brokers of their own, and the browser
	$(PYTEST) -m slow $(ARGS)

test-checked: .venv/.dev ## Run the search's tests with every memory access checked
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -m pytest tests/algorithms/search tests/algorithms/test_bulk.py tests/algorithms/test_conformance.py $(ARGS)

test-lowest: .venv/.dev ## Run quick tests on the lowest versions that pyproject.toml allows
	$(BIN)/python -m devtools.versions lowest $(ARGS)

test-newest: .venv/.dev ## Run quick tests on the newest Python, which comes from conda-forge
	$(BIN)/python -m devtools.versions newest $(ARGS)

lint: .venv/.dev ## Check style, types and the layers of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev ## Fix what can be fixed by machine
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

bench: install .venv/.bench ## Measure against other miners; ARGS=--help lists the options
	$(BIN)/python -m benchmarks $(ARGS)

broker: ## Run a throw-away Kafka on 127.0.0.1:KAFKA_PORT (needs Java 17 and Maven)
	@KAFKA_PORT=$(KAFKA_PORT) exec $(PYTHON) -m devtools.broker

schemas: .venv/.installed ## Write docs/schemas from the message models
	$(BIN)/python -m devtools.schemas

wheel-check: .venv/.dev ## Install a wheel and a git URL outside the checkout, and run them
	$(BIN)/python -m pytest devtools/check_packages.py

constraints: ## Pin the versions that .venv holds
	$(BIN)/python -m pip list --format=freeze --exclude tidemine --exclude pip --exclude setuptools > constraints.txt

clean: ## Delete .venv and every cache
	rm -rf .venv .hypothesis .mypy_cache .pytest_cache .ruff_cache build dist
	find . -name __pycache__ -prune -exec rm -rf {} +

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("tidemine needs Python 3.11 or later; name one with PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) -e .
	@touch $@

.venv/.dev: .venv/.installed
	$(INSTALL) -e '.[dev,distributed,plot,registry]'
	@touch $@

.venv/.bench: .venv/.installed
	$(INSTALL) -e '.[bench,distributed]'
	@touch $@

.venv/.compiled: .venv/.installed $(KERNELS)
	@echo "Compiling the kernels that are new or have changed."
	$(BIN)/python -m compileall -q algorithms service
	$(BIN)/python -m tidemine.warm_up
	$(BIN)/python -c 'from tidemine_service.kafka.unpacking import unpack; unpack([])'
	@touch $@
