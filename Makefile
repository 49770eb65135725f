# Every target but the system tests needs only Python 3.11+ and make.
# uv is fetched into .tools/ if it is not on the path.
UV_VERSION := 0.13.15
PYTHON ?= python3
# Its path is relative, because a target cannot have the spaces that the clone's path may.
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
RUN = $(UV) run --locked --quiet

export AWS_EC2_METADATA_DISABLED := true
export UV_PYTHON_DOWNLOADS := never
# Tests start many processes, and without bytecode each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-system lint generate sam simulate mutations bench eval

demo: $(UV)
	$(RUN) --no-dev syncward demo

test: $(UV)
	$(RUN) pytest -q -n auto --maxprocesses 4 --dist worksteal

test-system: $(UV) $(addprefix .tools/,$(addsuffix /.installed,sam ministack conformance inspector))
	UV="$(abspath $(UV))" $(RUN) pytest -q -m system tests/system

# 2,000 seeds of the fault simulation, or SEEDS=N of them. SEED=N replays one.
simulate: $(UV)
	$(RUN) python -m tests.simulation $(if $(SEEDS),--seeds $(SEEDS)) $(if $(SEED),--seed $(SEED))

# Takes guards out of the code, one at a time. The simulation must catch each.
mutations: $(UV)
	$(RUN) python -m tests.simulation.mutations

# Needs PostgreSQL's programs, and a machine that is doing nothing else.
bench: $(UV)
	UV="$(abspath $(UV))" $(RUN) python -m benchmarks $(PARTS)

eval: $(UV)
	$(RUN) python -m benchmarks.evaluation

# The SAM CLI, for `syncward deploy`.
sam: .tools/sam/.installed

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

# Rewrites the files that are made from the code. A test fails when one is out of date.
generate: $(UV)
	$(RUN) python -m scripts.generate

.tools/uv/bin/uv:
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check uv==$(UV_VERSION)

# Each outside tool has an environment of its own, pinned in tests/system/tools/.
CONDA = micromamba create --quiet --yes --override-channels --channel conda-forge --prefix "$(CURDIR)/$(@D)"

# Lambda's version of Python: the emulator runs functions with its own interpreter.
.tools/python/.installed: | $(UV)
	rm -rf $(@D)
	if $(UV) python find --quiet --no-project 3.13; then $(UV) venv --quiet --no-project --python 3.13 $(@D); \
	else $(CONDA) python=3.13; fi
	touch $@

# The MCP checkers need Node 22.19 or later.
.tools/node/.installed:
	rm -rf $(@D)
	if node -e 'const [a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2219 ? 1 : 0)'; \
	then mkdir -p $(@D)/bin; else $(CONDA) nodejs=22; fi
	touch $@

.tools/sam/.installed: tests/system/tools/sam.txt | $(UV)
	$(UV) venv --quiet --clear --no-project $(@D)
	$(UV) pip sync --quiet --compile-bytecode --python $(@D) $<
	touch $@

.tools/ministack/.installed: tests/system/tools/ministack.txt .tools/python/.installed
	$(UV) venv --quiet --clear --no-project --python .tools/python/bin/python3.13 $(@D)
	$(UV) pip sync --quiet --compile-bytecode --python $(@D) $<
	touch $@

.tools/conformance/.installed .tools/inspector/.installed: \
.tools/%/.installed: tests/system/tools/%/package-lock.json .tools/node/.installed
	mkdir -p $(@D)
	cp $(<D)/package.json $< $(@D)
	cd $(@D) && PATH="$(CURDIR)/.tools/node/bin:$$PATH" \
		npm ci --silent --ignore-scripts --no-audit --no-fund --no-update-notifier
	touch $@
