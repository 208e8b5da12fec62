PYTHON ?= python3
BIN := .venv/bin
QUICK := tests/core tests/device/test_bed.py tests/released --ignore tests/core/vision

.PHONY: demo quick test lint docs kernel models

demo: .venv/.demo
	$(BIN)/dolor demo

quick: .venv/.dev
	$(BIN)/pytest -q -n auto $(QUICK)

test: .venv/.dev
	.ci/programs
	PATH="$(CURDIR)/$(BIN):$$PATH:/usr/sbin" $(BIN)/pytest -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.dev
	$(BIN)/python -m dolor_tools.settings_tables docs
	$(BIN)/python -m dolor.protocol.schemas docs/schemas

# Boots Debian under qemu, and runs the installer and the real units there.
kernel:
	tests/kernel/run.sh /var/tmp/dolor-kernel

# MediaPipe pins old releases of NumPy and OpenCV, so training has an environment of its own.
models:
	$(if $(DATA),,$(error Name the folder of public data sets: make models DATA=folder))
	$(PYTHON) -m venv .venv-training
	.venv-training/bin/pip install --quiet --editable ".[training]"
	.venv-training/bin/dolor-tools rebuild "$(DATA)" $(OPTIONS)

.venv/.demo .venv/.dev: .venv/.%: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
