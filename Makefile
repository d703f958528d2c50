# Every target sets up what it needs in $(VENV). Choose the interpreter with PYTHON=python3.14.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow notebooks refresh-notebooks lint bench bench-features bench-scale bench-mcmc

demo: $(VENV)/.installed
	$(BIN)/topiczoo demo

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

test-slow: $(VENV)/.installed-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m slow

notebooks: $(VENV)/.installed-dev
	$(BIN)/python notebooks/run.py

refresh-notebooks: $(VENV)/.installed-dev
	$(BIN)/python notebooks/run.py --refresh

# mypy cannot follow the package-dir mapping, so it reads a copy laid out as the wheel is.
lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed
	cp -R zoo build/typed/topiczoo && cp -R models inference build/typed/topiczoo/
	$(BIN)/mypy build/typed/topiczoo benchmarks

# The race against the peers takes hours, and continues where it stopped. A part of it: RACE='lda --corpora nips'.
RACE ?= --seeds 3
bench: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/race.py $(RACE)

bench-scale: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/streaming.py
	$(BIN)/python benchmarks/processes.py

bench-features: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/startup.py
	$(BIN)/python benchmarks/evaluation.py
	$(BIN)/python benchmarks/catalogue.py
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/queries.py
	$(BIN)/python benchmarks/report.py

bench-mcmc: $(VENV)/.installed-bench
	$(BIN)/python benchmarks/sampling.py
	$(BIN)/python benchmarks/calibration.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.installed
