# Every target needs only Python 3.11 or newer, and makes its own virtual environment.

# Passed on, as in: make test ARGS="tests/stack -x"
ARGS ?=
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)

# uv compiles no bytecode, so every process would otherwise compile Django again.
unexport PYTHONDONTWRITEBYTECODE

RUN := .venv-demo
DEV := .venv

.PHONY: help demo test check chaos bench screenshots docs promises lock clean
.DELETE_ON_ERROR:

help:
	@sed -n 's/^\([a-z]*\):.*## /make \1: /p' Makefile

demo: $(RUN)/installed ## a short story in the terminal, then a console to explore
	@$(RUN)/bin/oncely demo $(ARGS)

test: $(DEV)/installed ## the tests, on PostgreSQL, Redis and Chromium where they are installed
	$(DEV)/bin/pytest -q -n 4 $(ARGS)

check: export ONCELY_HOME := $(CURDIR)/$(DEV)/home
check: export ONCELY_DATABASE_URL :=
check: export ONCELY_REDIS_URL :=
check: $(DEV)/installed ## style, types, import layers and migrations
	$(DEV)/bin/ruff check
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/mypy
	$(DEV)/bin/lint-imports
	$(DEV)/bin/python manage.py makemigrations --check --dry-run

chaos: $(DEV)/installed ## real processes under load and faults; ARGS="--count 10000 --seed 1"
	$(DEV)/bin/python -m tests.chaos $(ARGS)

bench: $(DEV)/installed ## throughput and latency
	$(DEV)/bin/python -m benchmarks $(ARGS)

screenshots: $(DEV)/installed ## the pictures in the README
	$(DEV)/bin/python -m tests.screenshots $(ARGS)

docs: $(DEV)/installed ## the generated parts of the manual
	$(DEV)/bin/python -m tests.release.reference

promises: $(DEV)/installed ## stores this version's API schema, contracts and database for later ones
	$(DEV)/bin/python -m tests.release.promises

compile = $(DEV)/bin/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate
lock: | $(DEV)/bin/uv ## the locked versions; ARGS="--upgrade" takes newer ones
	$(compile) pyproject.toml client/pyproject.toml --all-extras -o locks/dev.txt $(ARGS)
	$(compile) pyproject.toml -c locks/dev.txt -o locks/runtime.txt

clean: ## removes the virtual environments
	rm -rf $(RUN) $(DEV)

%/bin/uv:
	@test -n "$(PYTHON)" || { echo "Oncely needs Python 3.11 or newer." >&2; exit 1; }
	$(PYTHON) -m venv $*
	$*/bin/python -m pip install --quiet --disable-pip-version-check uv

# uv takes seconds where pip takes minutes, but only pip knows of an index set in pip.conf.
install = $(@D)/bin/uv pip install --quiet --python $(@D) $(1) \
	|| $(@D)/bin/python -m pip install --quiet $(1)

$(RUN)/installed: pyproject.toml client/pyproject.toml locks/runtime.txt | $(RUN)/bin/uv
	$(call install,-r locks/runtime.txt -e . -e ./client)
	@touch $@

$(DEV)/installed: pyproject.toml client/pyproject.toml locks/dev.txt | $(DEV)/bin/uv
	$(call install,-r locks/dev.txt -e . -e ./client)
	@touch $@
