PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export PATH := $(CURDIR)/$(BIN):$(PATH)
REFERENCE := $(BIN)/python -X utf8 docs/make_reference.py

NPM := npm --prefix extension
NODE_READY := extension/node_modules/.ready

.PHONY: demo lab lessons test test-slow test-browser lint format reference bench pictures extension check-extension

# Even an editable install copies the built extension, so a new build is installed again.
$(READY): pyproject.toml extension/labextension/package.json
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(NODE_READY): extension/package.json extension/package-lock.json
	$(NPM) ci --no-audit --no-fund
	touch $@

demo: $(READY)
	$(BIN)/python notebooks/sample_log.py .venv/generated-sample.log
	$(BIN)/ipyrlm ask "How many receipts were not delivered?" .venv/generated-sample.log

lab: $(READY)
	$(BIN)/ipyrlm lab

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# Some of these need the network.
test-slow: $(READY)
	$(BIN)/pytest -m "real_model or packaging or lessons or programs or slow" --timeout 1200

# Runs the lessons at full size, and saves their outputs. For only some: make lessons ONLY="2 5"
lessons: $(READY)
	$(BIN)/python tests/lesson_runner.py $(ONLY)

# These need `chromium` on PATH.
test-browser: $(READY)
	$(BIN)/pytest -m browser --timeout 300

pictures: $(READY)
	$(BIN)/pytest tests/browser/pictures.py --timeout 1200

# deptry runs twice: the tests may import the dev extra (DEP004), and need not import all (DEP002).
lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry kernel
	$(BIN)/deptry tests tests/benchmarks notebooks docs --ignore DEP002,DEP004
	@$(REFERENCE) | diff -u docs/reference.md - || \
		{ echo "docs/reference.md is stale. Run: make reference"; exit 1; }

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

reference: $(READY)
	$(REFERENCE) > .venv/reference.md
	mv .venv/reference.md docs/reference.md

# The build is committed, so that installing needs no Node.
extension: $(NODE_READY)
	$(NPM) run format
	$(NPM) run build

check-extension: $(NODE_READY)
	$(NPM) run lint
	@before=$$(mktemp -d) && trap 'rm -r "$$before"' EXIT && \
		cp -R extension/labextension "$$before" && $(NPM) run build && \
		if ! diff -rq "$$before/labextension" extension/labextension; then \
			echo "extension/labextension was stale. It is now rebuilt: commit it."; exit 1; \
		fi

bench: $(READY)
	@missed=0; for benchmark in tests/benchmarks/bench_*.py; do \
		echo "== $$benchmark"; PYTHONPATH=tests $(BIN)/python $$benchmark || missed=1; \
	done; exit $$missed
