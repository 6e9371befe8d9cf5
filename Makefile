# Needs Python 3.11 or newer, and nothing else. Name another with: make PYTHON=python3.12 test
PYTHON ?= python3
# Each worker starts three control planes of its own, in about 1 GB.
WORKERS ?= 2
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test test-quick test-samples test-installed test-browser lint tools lock

demo: $(INSTALLED)
	$(BIN)/fleettree demo

test: tools
	$(BIN)/pytest -n $(WORKERS) --dist worksteal $(ARGS)

# Only the tests that need no cluster.
test-quick: tools
	$(BIN)/pytest -n $(WORKERS) -m 'not cluster and not samples and not installed and not browser' $(ARGS)

# Reads the public files in ../shared/samples.
test-samples: tools
	$(BIN)/pytest -n $(WORKERS) -m samples $(ARGS)

# Builds the wheel, and runs the tutorial and the demo from it.
test-installed: tools
	$(BIN)/pytest -m installed tests/installed $(ARGS)

# Opens the status page in Chromium, which must be on PATH.
test-browser: $(INSTALLED)
	$(BIN)/pytest -m browser tests/browser $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: $(INSTALLED)
	$(BIN)/fleettree tools install --development

# Needs uv. Keeps the pins that still fit; ARGS=--upgrade renews them all.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: set PYTHON")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
