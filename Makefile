PYTHON ?= python3
BIN := .venv/bin
# Whole files to a worker, so that each builds its shared logs and pages once.
TESTING := -q -n 2 --dist loadfile --no-loadscope-reorder

.PHONY: install demo test test-slow lint test-unpinned

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev,local]"
	touch $@

demo: install
	$(BIN)/parallax run --model hf/ibm-granite/granite-4.0-350m --tasks examples/capitals.py --contexts robustness

# The two workers leave no core for more threads.
test test-slow test-unpinned: export OMP_NUM_THREADS = 1

test: install
	$(BIN)/pytest $(TESTING) -m "not slow"

test-slow: install
	$(BIN)/pytest $(TESTING) -m slow

# The newest dependencies that pyproject.toml admits, as a plain `pip install` gets them.
test-unpinned:
	$(PYTHON) -m venv --clear build/unpinned
	build/unpinned/bin/python -m pip install --quiet --editable ".[dev]"
	build/unpinned/bin/pytest $(TESTING) --ignore tests/models/test_local_models.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
