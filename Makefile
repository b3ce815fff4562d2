# Every target installs what it needs into $(VENV) first. It takes Python 3.14 where there is one, because h5py
# and onnxruntime, which the tests need, have no build for 3.15 yet.
PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
VENV ?= .venv
# The install extra for `make bench-gpu`: cuda or tpu.
ACCELERATOR ?= cuda
BIN := $(VENV)/bin

.PHONY: run test test-slow lint bench bench-gpu notebooks
.NOTPARALLEL:

run: $(VENV)/.installed
	$(BIN)/python -m jaxmi.train --data spectra --measurements 4 --constraint bandpasses --narrowest 20 \
		--light 400 --shot-noise --read-noise 5 --bits 10 --gain-error 0.01 --out run --overwrite

# Two workers fill two cores, and BLAS threads beside them would only wait for each other.
test test-slow: export OPENBLAS_NUM_THREADS = 1

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test-slow: $(VENV)/.installed-test $(VENV)/.installed-onnx
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy jaxmi
	$(BIN)/lint-imports

bench: $(VENV)/.installed-bench
	$(BIN)/python -m benchmarks

# JAX would otherwise reserve most of the card's memory, which PyTorch needs too.
bench-gpu: export XLA_PYTHON_CLIENT_PREALLOCATE = false
bench-gpu: $(VENV)/.installed-test $(VENV)/.installed-bench $(VENV)/.installed-$(ACCELERATOR)
	$(BIN)/python -m pytest tests/core -m "not slow"
	$(BIN)/python -m benchmarks --accelerator

notebooks: $(VENV)/.installed-notebooks
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/python -m pytest notebooks --nbmake

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	@touch $@ $(VENV)/.installed
