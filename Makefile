# Every target needs only Python 3.11+ and make. uv is fetched into .tools/ if it is not on the path.
UV_VERSION := 0.13.15
PYTHON ?= python3
UV := $(or $(shell command -v uv),$(CURDIR)/.tools/uv/bin/uv)
RUN = $(UV) run --locked --quiet

export AWS_EC2_METADATA_DISABLED := true
export UV_PYTHON_DOWNLOADS := never

.PHONY: demo test test-system lint generate

demo: $(UV)
	$(RUN) --no-dev syncward demo

test: $(UV)
	$(RUN) pytest -q -n auto --maxprocesses 4 --dist worksteal

test-system: $(UV)
	UV=$(UV) $(RUN) pytest -q -m system tests/system

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# Rewrites the files that are made from the models. A test fails when one is out of date.
generate: $(UV)
	$(RUN) python -m tests.generated

$(CURDIR)/.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)
