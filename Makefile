PYTHON ?= python3
BIN := .venv/bin
# The interpreters that `make test-wheel` installs into.
PYTHONS ?= $(BIN)/python

.PHONY: install demo test test-slow test-scale test-wheel test-lowest lint benchmark constraints

install: .venv/.installed

# Bytecode is compiled now because without it every import of Dagster costs up to three times as much.
.venv/.installed: pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("dq-assets needs Python 3.11, 3.12 or 3.13. Choose one with `make PYTHON=python3.13`.")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q dq_assets
	touch $@

demo: install
	$(BIN)/dq demo .

test: install
	$(BIN)/pytest -n 2 --dist loadgroup

test-slow: install
	$(BIN)/pytest -n 2 --dist loadgroup --slow

# Needs PostgreSQL's programs, `weed` and Java. The tests start the servers on loopback, and stop them.
test-scale: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev,delta,postgres,s3,spark]' chdb
	$(BIN)/uv pip install --quiet --python $(BIN)/python --target .venv/older-duckdb 'duckdb~=1.5.0'
	$(BIN)/pytest --scale

test-wheel: install
	.ci/wheel $(PYTHONS)

test-lowest: install
	.ci/lowest

benchmark: install
	$(BIN)/python -m benchmarks.speed

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

constraints:
	echo uv | $(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate --all-extras pyproject.toml - -o constraints.txt
