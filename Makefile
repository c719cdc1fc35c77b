PYTHON ?= python3
BIN := .venv/bin
# Set-up talks on stderr, since the stdout of `make run` is the MCP wire.
PIP_INSTALL := -m pip install --quiet --disable-pip-version-check
# A lock lists everything, so pip must choose nothing: an old pip's resolver looks past the pins, and building from
# source would fetch the newest build tools.
FROM_LOCK := $(PIP_INSTALL) --no-deps --only-binary=:all: --require-hashes -r
NPM_INSTALL := npm install --silent --no-audit --no-fund --ignore-scripts

.PHONY: bench bench-browser bench-extraction bench-pdf dist image test-dist reproduce audit run install test lint docs lock

# Serves the folder DOCS, or else these docs, from an index of its own. A LOCAL_INDEX of yours is used instead,
# and is changed only if DOCS is given too.
run: export DOCS := $(or $(DOCS),$(if $(LOCAL_INDEX),,docs))
run: install
	@export LOCAL_INDEX="$${LOCAL_INDEX:-.cache/index-$$(printf %s "$$DOCS" | cksum | tr ' ' -).db}"; \
		{ test -z "$$DOCS" || $(BIN)/relay index -- "$$DOCS" </dev/null >&2; } && exec $(BIN)/relay $(ARGS)

install: .venv/.runtime

test: .venv/.dev
	$(BIN)/pytest -n 3 $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python build/settings_page.py > docs/configuration.md

# For another processor, add ARGS="--arch aarch64".
dist:
	$(PYTHON) build/dist.py executable $(ARGS)

image:
	$(PYTHON) build/dist.py image $(ARGS)

test-dist: .venv/.dev
	RELAY_COMMAND="'$(CURDIR)/dist/relay'" $(BIN)/pytest -n 2 tests/end_to_end tests/cli tests/executable \
		tests/browser/test_apps.py $(ARGS)

reproduce: .venv/.dev
	PYTHON=$(PYTHON) build/reproduce.sh

# Both need RELAY_CORPUS. The first also needs Node 22 or newer; the second Python 3.12, for a peer's wheel.
bench: .venv/.dev
	$(BIN)/python -m bench.peers $(ARGS)

bench-extraction:
	PYENV_VERSION=3.12 python3.12 -m venv .cache/bench
	.cache/bench/bin/python $(FROM_LOCK) build/runtime.lock
	.cache/bench/bin/python $(PIP_INSTALL) scipy trafilatura==2.4.0 rs-trafilatura==0.1.1
	.cache/bench/bin/python -m bench.extraction $(ARGS)

# Needs RELAY_CORPUS. For the tables of ICDAR 2013, add ARGS="--icdar FOLDER".
bench-pdf:
	$(PYTHON) -m venv .cache/bench-pdf
	.cache/bench-pdf/bin/python $(FROM_LOCK) build/runtime.lock
	.cache/bench-pdf/bin/python $(PIP_INSTALL) liteparse==2.21.1 pdf-inspector==1.27.1 rapidfuzz apted
	.cache/bench-pdf/bin/python -m bench.pdf $(ARGS)

# Needs root, for a network namespace, and chromium-headless-shell.
bench-browser: .venv/.dev .cache/web-apps
	$(PYTHON) -m venv .cache/bench-browser
	.cache/bench-browser/bin/python $(PIP_INSTALL) crawl4ai==0.9.6
	$(NPM_INSTALL) --prefix .cache/bench-browser @playwright/mcp@0.0.88
	unshare --net $(BIN)/python -m bench.browser .cache/bench-browser .cache/web-apps $(ARGS)

# The frameworks that the browser's tests read.
.cache/web-apps:
	$(NPM_INSTALL) --legacy-peer-deps --prefix $@ docsify@4.13.1 swagger-ui-dist@5.36.0 redoc@2.5.4 \
		react@18.3.1 react-dom@18.3.1 vue@3.5.49 @shoelace-style/shoelace@2.20.1 || { rm -rf $@; exit 1; }

# Asks a vulnerability database, so it needs a network.
audit:
	$(PYTHON) -m venv .cache/audit
	.cache/audit/bin/python $(FROM_LOCK) build/audit.lock
	@# Every pin is checked, whatever its marker. A list may hold only one version of a name.
	rm -f .cache/audit/pins-*
	awk -F'==| ' '/^[a-z0-9]/ {print $$1 "==" $$2 > (".cache/audit/pins-" seen[$$1]++)}' build/runtime.lock
	for pins in .cache/audit/pins-*; do \
		.cache/audit/bin/pip-audit --strict --disable-pip --no-deps -r $$pins $(ARGS) || exit; done

# Needs uv. Add ARGS=--upgrade to move to newer versions.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate $(ARGS)
lock:
	$(LOCK) pyproject.toml --group install -o build/runtime.lock
	$(LOCK) --group dev -c build/runtime.lock -o build/dev.lock

.venv/.runtime: build/runtime.lock pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: set PYTHON")'
	@echo "Installing into .venv" >&2
	@test -x $(BIN)/python || $(PYTHON) -m venv .venv >&2
	@$(BIN)/python $(FROM_LOCK) build/runtime.lock >&2
	@$(BIN)/python $(PIP_INSTALL) --no-index --no-deps --no-build-isolation --editable . >&2
	@touch $@

.venv/.dev: build/dev.lock .venv/.runtime
	@$(BIN)/python $(FROM_LOCK) build/dev.lock >&2
	@touch $@
