# The path of a Python of this version, if there is one. pyenv needs the variable, or it goes by .python-version.
python = $(shell PYENV_VERSION=$1 python$1 -c 'import sys; print(sys.executable)' 2>/dev/null)
PYTHON ?= $(or $(call python,$(shell cat .python-version)),$(shell cd / && python3 -c 'import sys; print(sys.executable)'))
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: test demo lint lint-page benchmark colab compile-gpu thermal

test: $(VENV)/dev-installed
	$(BIN)/python -m pytest -q -n 2 --dist worksteal

demo: $(VENV)/installed
	$(BIN)/python train.py --config=configs/demo.py
	$(BIN)/python eval.py --model=runs/demo --data=synthetic --picture=runs/demo/before_after.png

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The page's JavaScript, CSS and HTML. It needs Node.js.
lint-page:
	npx --yes @biomejs/biome@2.6.12 check --error-on-warnings $(ARGS)

benchmark: $(VENV)/dev-installed
	$(BIN)/python -m benchmarks.run

colab: $(VENV)/dev-installed $(VENV)-colab/installed
	JSR_COLAB=$(VENV)-colab $(BIN)/python -m pytest -v tests/test_notebooks.py

compile-gpu: $(VENV)-cuda/installed
	$(VENV)-cuda/bin/python -m benchmarks.compile_gpu $(ARGS)

# Fine-tunes the thermal weights from the shipped ldasr ones, in runs/, and puts them into the package.
thermal: $(VENV)/installed
	$(if $(FRAMES),,$(error give the training frames: make thermal FRAMES=FOLDER))
	set -e; for scale in 2 3 4; do \
	  $(BIN)/jsr train --config=thermal_x$$scale --config.data.train="$(FRAMES)" $(ARGS); \
	  $(BIN)/jsr export runs/thermal_x$$scale --out=jsr/weights/thermal-x$$scale.safetensors --overwrite; \
	done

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
