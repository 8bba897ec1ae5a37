# The path of a Python of this version, if there is one. pyenv needs the variable, or it goes by .python-version.
python = $(shell PYENV_VERSION=$1 python$1 -c 'import sys; print(sys.executable)' 2>/dev/null)
PYTHON ?= $(or $(call python,$(shell cat .python-version)),$(shell cd / && python3 -c 'import sys; print(sys.executable)'))
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test demo lint benchmark colab compile-gpu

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

colab: $(VENV)/dev-installed $(VENV)-colab/installed
	JSR_COLAB=$(VENV)-colab $(BIN)/python -m pytest -v tests/test_notebooks.py

compile-gpu: $(VENV)-cuda/installed
	$(VENV)-cuda/bin/python -m benchmarks.compile_gpu $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/dev-installed: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(VENV)-colab/installed: tests/colab/requirements.txt
	$(or $(call python,3.13),$(error make colab needs Python 3.13, which Colab has)) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@

# Apart from the tests' environment, where JAX's CUDA libraries would overwrite PyTorch's.
$(VENV)-cuda/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --editable ".[cuda]"
	touch $@
