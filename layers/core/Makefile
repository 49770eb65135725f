# Builds the Lambda layer. `sam build` runs this in a copy of this folder, and sets ARTIFACTS_DIR.
# SYNCWARD_CONNECTORS names connector packages to add, with spaces between: requirements, or paths of wheels.
ROOT := $(abspath $(dir $(lastword $(MAKEFILE_LIST)))/../..)
UV ?= $(or $(shell command -v uv),$(ROOT)/.tools/uv/bin/uv)
# Bytecode must be made by the runtime's own version of Python. uv fetches one if it finds none.
LAYER_PYTHON ?= $(or $(wildcard $(ROOT)/.tools/python/bin/python3.13),3.13)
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
	echo syncward > "$(ARTIFACTS_DIR)/excluded.txt"
	# The shell expands the variable, so that the > in a requirement is not taken for a redirection.
	cd "$(ROOT)" && "$(UV)" pip install --quiet $(TARGET) --constraints "$(REQUIREMENTS)" \
		--excludes "$(ARTIFACTS_DIR)/excluded.txt" -- $$SYNCWARD_CONNECTORS
	rm "$(ARTIFACTS_DIR)/excluded.txt"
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
