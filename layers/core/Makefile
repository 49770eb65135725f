# Builds the Lambda layer. `sam build` runs this in a copy of this folder, and sets ARTIFACTS_DIR.
# SYNCWARD_CONNECTORS names connector packages to add, with spaces between: requirements, or paths of wheels.
# The clone's path may have spaces, at which make's own functions would split it. Older makes put one before the list.
ROOT := $(shell cd "$$(dirname "$$(printf %s "$(MAKEFILE_LIST)" | sed 's/^ //')")/../.." && pwd)
UV ?= $(or $(shell command -v uv),$(ROOT)/.tools/uv/bin/uv)
# Bytecode must be made by the runtime's own version of Python. uv fetches one if it finds none.
OWN_PYTHON = $(ROOT)/.tools/python/bin/python3.13
LAYER_PYTHON ?= $(if $(shell test -x "$(OWN_PYTHON)" && echo found),$(OWN_PYTHON),3.13)
SITE = $(ARTIFACTS_DIR)/python
REQUIREMENTS = $(ARTIFACTS_DIR)/requirements.txt
TARGET = --python "$(LAYER_PYTHON)" --target "$(SITE)" --link-mode copy \
	--only-binary :all: --python-version 3.13 --python-platform x86_64-manylinux_2_34

.PHONY: build-Layer
build-Layer:
	"$(UV)" export --quiet --project "$(ROOT)" --python "$(LAYER_PYTHON)" --locked --no-dev --no-emit-project \
		--no-header --prune rich --prune typer --output-file "$(REQUIREMENTS)"
	"$(UV)" pip install --quiet $(TARGET) --no-deps --require-hashes --requirements "$(REQUIREMENTS)"
ifneq ($(strip $(SYNCWARD_CONNECTORS)),)
	# A connector may add libraries, but changes no locked one, and never brings a Syncward of its own.
	# uv splits the paths of these two lists at spaces, so they lie outside the clone.
	# The shell expands the variable, so that the > in a requirement is not taken for a redirection.
	lists="$$(mktemp -d)" && trap 'rm -r "$$lists"' EXIT && \
		cp "$(REQUIREMENTS)" "$$lists/locked.txt" && echo syncward > "$$lists/excluded.txt" && \
		cd "$(ROOT)" && "$(UV)" pip install --quiet $(TARGET) --constraints "$$lists/locked.txt" \
		--excludes "$$lists/excluded.txt" -- $$SYNCWARD_CONNECTORS
endif
	cp -R "$(ROOT)/layers/core/syncward" "$(SITE)/syncward"
	cd "$(SITE)" && rm -rf .lock syncward/cli syncward/sandbox syncward/__main__.py
	cd "$(SITE)" && rm -rf syncward/contract_tests syncward/connectors/testing.py
	# Of the programs, only the code runner's interpreter is needed.
	find "$(SITE)/bin" -type f ! -name monty -delete
	find "$(SITE)" -name __pycache__ -prune -exec rm -rf {} +
	# The layer is read-only, and a zip file blurs the times by which Python would check its bytecode.
	"$(UV)" run --quiet --no-project --python "$(LAYER_PYTHON)" python -m compileall -q -j 0 \
		--invalidation-mode unchecked-hash -s "$(ARTIFACTS_DIR)" -p /opt "$(SITE)"
	# Snapshots are renewed when the layer changes, so it must change whenever a function does.
	cat "$(ROOT)/template.yaml" "$(ROOT)"/functions/*/app.py | cksum > "$(ARTIFACTS_DIR)/release"
