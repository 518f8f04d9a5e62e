PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt
# pip would compile on one core. Some packages ship files that are not meant to compile.
COMPILE := $(BIN)/python -m compileall -qq -j 0 $(VENV)/lib 2>/dev/null || true

.PHONY: demo test test-long test-services test-lowest lint validate bench

demo: $(VENV)/.installed
	rm -rf build/demo
	$(BIN)/cppol demo build/demo

# One thread for each test process: the matrices are small, and the processes fill the cores.
test: $(VENV)/.developing
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder

# The property test of random events, on more seeds and for longer.
RUNS ?= 64
STEPS ?= 60
test-long: $(VENV)/.developing
	CPPOL_STATEFUL_RUNS=$(RUNS) CPPOL_STATEFUL_STEPS=$(STEPS) OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest --numprocesses auto --maxprocesses 4 tests/pipeline/test_stateful.py

test-services: $(VENV)/.developing
	.ci/label-studio
	.ci/language-model
	.ci/storage
	$(BIN)/pytest -m services

# The demo's nights on the lowest versions that pyproject.toml allows, directly and through Prefect.
LOWEST := .venv-lowest/bin/cppol
test-lowest: .venv-lowest/.installed
	rm -rf build/lowest && mkdir -p build/lowest
	$(LOWEST) demo build/lowest/direct --direct
	env -u PREFECT_API_URL PREFECT_HOME=$(CURDIR)/build/lowest $(LOWEST) demo build/lowest/prefect \
		2>build/lowest/log || { cat build/lowest/log; false; }
	! grep -E 'ERROR|DeprecationWarning' build/lowest/log
	$(LOWEST) export build/lowest/direct --out $(CURDIR)/build/lowest/direct.csv
	$(LOWEST) export build/lowest/prefect --out $(CURDIR)/build/lowest/prefect.csv
	cmp build/lowest/direct.csv build/lowest/prefect.csv

lint: $(VENV)/.developing
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

validate: $(VENV)/.developing
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.validation

# The source is compiled first, as an install does. A missed target fails it, but only after every part has run.
bench: $(VENV)/.developing .venv-peers/.installed
	$(BIN)/python -m compileall -qq cppol flows tasks
	status=0; \
	for part in commands night; do $(BIN)/python -m benchmarks.$$part || status=1; done; \
	for part in serving peers; do .venv-peers/bin/python -m benchmarks.$$part || status=1; done; \
	exit $$status

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	$(COMPILE)
	touch $@

$(VENV)/.developing: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	$(COMPILE)
	touch $@ $(VENV)/.installed

# The oldest libraries have wheels only for the oldest Python.
LOWEST_PYTHON ?= python3.11
.venv-lowest/.installed: pyproject.toml
	$(LOWEST_PYTHON) -m venv --clear .venv-lowest
	sed -n '/^dependencies/,/^dev = /s/.*"\([a-z0-9-]*\)>=\([0-9.]*\).*/\1==\2/p' $< >.venv-lowest/lowest.txt
	.venv-lowest/bin/python -m pip install --quiet --requirement .venv-lowest/lowest.txt --editable .
	touch $@

# The peers need Python 3.12, and versions of their own.
PEERS_PYTHON ?= python3.12
.venv-peers/.installed: benchmarks/peers-requirements.txt
	$(PEERS_PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	.venv-peers/bin/python -m pip install --quiet --no-deps --editable .
	touch $@
