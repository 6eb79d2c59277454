PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test install lint lock

run: install
	@exec $(BIN)/companion serve $(ARGS)

test: install
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

install: .venv/installed

.venv/installed: requirements.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Companion needs Python 3.11 or later: make PYTHON=python3.11" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins the newest releases that pyproject.toml allows. torch moves only when it is changed here.
lock:
	$(PYTHON) -m venv --clear .venv/lock
	.venv/lock/bin/pip install --quiet torch==2.13.0 '.[dev]'
	.venv/lock/bin/pip freeze --exclude companion-teaching \
		| grep -Ev '^(nvidia|cuda|triton)' | sed 's/+cpu$$//' > requirements.lock
	rm -r .venv/lock
