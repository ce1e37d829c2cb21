PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo lab test test-slow lint format bench

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: $(READY)
	$(BIN)/python notebooks/sample_log.py .venv/generated-sample.log
	$(BIN)/ipyrlm ask "Which component produced the most errors?" .venv/generated-sample.log

lab: $(READY)
	$(BIN)/ipyrlm lab

test: $(READY)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# These need the network, or a browser.
test-slow: $(READY)
	$(BIN)/pytest -m "real_model or packaging or browser" --timeout 1200

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

bench: $(READY)
	@missed=0; for benchmark in tests/benchmarks/bench_*.py; do \
		echo "== $$benchmark"; PYTHONPATH=tests $(BIN)/python $$benchmark || missed=1; \
	done; exit $$missed
