# Each target sets up what it needs in .venv. All it asks of the machine is Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
EXTRAS ?= test
VENV := .venv
BIN := $(VENV)/bin
CORE := $(shell find core -type f)
comma := ,
INSTALLED := $(VENV)/.installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: demo test lint benchmarks install

demo: install
	$(BIN)/jointwise demo gait --out demo-results

test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile

lint:
	$(MAKE) install EXTRAS=test,peers,lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CORE)

benchmarks:
	$(MAKE) install EXTRAS=test,peers,benchmarks
	for script in $(filter-out benchmarks/common.py,$(wildcard benchmarks/*.py)); do $(BIN)/python $$script || exit; done

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Editable, so that a change to Python needs no new install. The build tools stay in .venv, so that a change to the
# core compiles only what it touches.
$(INSTALLED): pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet "scikit-build-core>=0.11" "nanobind>=3.1" "numpy>=2.0" cmake ninja
	@echo "Compiling the core; the first time takes a few minutes."
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pip install --quiet --no-build-isolation \
	    --config-settings=build-dir=build --editable ".[$(EXTRAS)]"
	touch $@
