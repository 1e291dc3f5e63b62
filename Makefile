PYTHON ?= python3
BIN := .venv/bin
# Hundreds of tests start a process, and each would compile the package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-cline test-agents lint docs coverage tox bench

demo: .venv/.installed
	@$(BIN)/cline-hooks demo

test: .venv/.installed
	$(BIN)/pytest -q -n auto

# Exported plugins inside the real Cline. Without Node 22 the test is skipped, and says so.
CLINE_CORE ?= .cline-core
test-cline: .venv/.installed
	@if [ ! -d "$(CLINE_CORE)/node_modules/@cline/core" ] && \
		node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then \
		npm install --prefix "$(CLINE_CORE)" --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
			@cline/core@0.2.2; \
	fi
	@isolated() { unshare -rn sh -c 'ip link set lo up && exec "$$@"' sh "$$@"; }; \
	isolated true 2>/dev/null || isolated() { echo "No network namespace here: running without one."; "$$@"; }; \
	isolated env EXPORT_TEST_CLINE="$(abspath $(CLINE_CORE))" $(BIN)/pytest -q -rs \
		tests/adapters/test_export_cline.py tests/gate/test_hosts.py -k 'real_cline or inside_cline'

# The real coding agents, with no network, a scratch home and a dummy key. They need Node 22, and Linux.
AGENTS ?= .agents
test-agents: .venv/.installed
	@[ -d "$(AGENTS)/node_modules" ] || npm install --prefix "$(AGENTS)" --no-save --no-package-lock --no-audit --no-fund \
		@anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
	@unshare -rn sh -c 'ip link set lo up && exec "$$@"' sh \
		env TEST_AGENTS="$(abspath $(AGENTS))" $(BIN)/pytest -q -n auto tests/gate/test_hosts.py tests/adapters/agents -k real_agent

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.installed
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs .site
	@echo "Open .site/index.html"

coverage: .venv/.installed
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -q -n auto
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

# Each Python that is on PATH, and the lowest versions. For one of them: `make tox ARGS="-e lowest"`.
tox: .venv/.installed
	$(BIN)/tox run $(ARGS)

# Options go in ARGS, as in `make bench ARGS=--save`.
bench: .bench/venv/.installed
	@if [ ! -d .bench/node_modules/@cline/agents ] && \
		node -e 'process.exit(parseInt(process.versions.node) >= 22 ? 0 : 1)' 2>/dev/null; then \
		npm install --prefix .bench --no-save --no-package-lock --ignore-scripts --no-audit --no-fund \
			@cline/agents@0.2.2; \
	fi
	@.bench/venv/bin/python -m benchmarks $(ARGS)

.bench/venv/.installed: setup.cfg
	$(PYTHON) -m venv .bench/venv
	.bench/venv/bin/pip install --quiet --editable '.[bench]'
	@touch $@

.venv/.installed: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@
