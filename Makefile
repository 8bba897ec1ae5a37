PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# Pinned so that a CPU build can be chosen; plain `torch` may bring several GB of CUDA libraries.
TORCH ?= torch==2.13.0

.PHONY: test demo lint benchmark

test: $(VENV)/dev-installed
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

demo: $(VENV)/installed
	$(BIN)/python train.py --config=configs/demo.py
	$(BIN)/python eval.py --model=runs/demo --data=synthetic --picture=runs/demo/before_after.png

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/dev-installed
	$(BIN)/python -m benchmarks.run

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/dev-installed: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]" "$(TORCH)"
	touch $@
