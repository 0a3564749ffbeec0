# Each target sets up what it needs in .venv. All it asks of the machine is Python 3.11+ and a C++20 compiler.
PYTHON ?= python3
EXTRAS ?= test
VENV := .venv
BIN := $(VENV)/bin
CORE := $(shell find core -type f)
BUILD_TOOLS := "scikit-build-core>=0.12" "nanobind>=3.1" "numpy>=2.0" cmake ninja
comma := ,
INSTALLED := $(VENV)/.installed-$(subst $(comma),-,$(EXTRAS))

.PHONY: demo test sanitize windows arm lint docs benchmarks install

demo: install
	$(BIN)/jointwise demo gait --out demo-results

test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --dist loadfile

CORE_TESTS := $(foreach name,bad_arguments bad_models batches branches clips collision_distances collision_scene \
    differential differential_safety estimators feedback fit_markers interrupts lie load_sharing mechanics muscle_forces \
    muscle_mechanics mutations planar_ik sharing simulation solve_ik streams timing,$(shell find tests -name test_$(name).py))

# In an environment of its own, so that the normal build stays. Python is not built with the sanitizers, so their
# runtime is loaded first, and leaks are not sought. Written for GCC on Linux.
SANITIZED := build/sanitize
sanitize:
	SKBUILD_BUILD_DIR=$(SANITIZED)/core SKBUILD_CMAKE_DEFINE=JOINTWISE_SANITIZE=ON SKBUILD_CMAKE_BUILD_TYPE=Debug \
	    $(MAKE) install VENV=$(SANITIZED)/venv
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	    ASAN_OPTIONS=detect_leaks=0 UBSAN_OPTIONS=print_stacktrace=1 JOINTWISE_ISA=portable \
	    $(SANITIZED)/venv/bin/python -m pytest --capture=sys $(CORE_TESTS)

# Cross-built, and run under Wine or QEMU. TESTS holds pytest's arguments.
windows: TESTS ?= --numprocesses auto --dist loadfile
arm: TESTS ?= -k "not forked" $(CORE_TESTS)  # QEMU 7 cannot start a thread after a fork.
windows arm: | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(BUILD_TOOLS) uv
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python tools/other_platform.py $@ $(TESTS)

lint:
	$(MAKE) install EXTRAS=test,peers,lint,docs
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CORE)

docs:
	$(MAKE) install EXTRAS=test,peers,lint,docs
	$(BIN)/mkdocs build

benchmarks:
	$(MAKE) install EXTRAS=test,peers,benchmarks
	for script in $(filter-out benchmarks/common.py,$(wildcard benchmarks/*.py)); do $(BIN)/python $$script || exit; done

install: $(INSTALLED)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# Editable, so that a change to Python needs no new install. The build tools stay in .venv, so that a change to the
# core compiles only what it touches.
$(INSTALLED): pyproject.toml CMakeLists.txt $(CORE) | $(BIN)/python
	$(BIN)/python -m pip install --quiet $(BUILD_TOOLS)
	@echo "Compiling the core; the first time takes under two minutes."
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pip install --quiet --no-build-isolation \
	    --config-settings=build-dir=build --editable ".[$(EXTRAS)]"
	touch $@
