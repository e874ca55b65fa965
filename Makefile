PYTHON ?= python3
VENV ?= .venv
# Two more than there are cores, since many tests only wait.
WORKERS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 2)
BIN := $(abspath $(VENV))/bin
DEMO := $(CURDIR)/agentbench-results/demo

.PHONY: demo test lint

# The example agent gets some samples wrong, so pytest exits with 1. Only an ungraded attempt fails the demo.
demo: $(VENV)/.installed
	@rm -rf "$(DEMO)"
	@sandbox=auto; \
	if ! "$(BIN)/agentbench" doctor --sandbox; then \
		sandbox=local; echo "The samples and the example agent are our own, so the demo runs them without isolation."; \
	fi; \
	cd conftest_examples && "$(BIN)/pytest" --rootdir=. -c /dev/null -p no:cacheprovider --ignore=own_test -n 2 --tb=no \
		--agent=demo_agent --agentbench=bigcodebench-samples --agentbench=distdebug-samples \
		--agentbench-sandbox=$$sandbox --agentbench-results="$(DEMO)" \
		--html="$(DEMO)/report.html" --self-contained-html || [ $$? -eq 1 ]
	@! grep -Eq '"(error|unrun)": [1-9]' "$(DEMO)/summary.json"
	@test -s "$(DEMO)/summary.json" && echo "Open $(DEMO)/report.html"

test: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n $(WORKERS) --dist=worksteal $(ARGS)

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

$(VENV)/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 10) and "Python 3.10 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv "$(VENV)"
	"$(BIN)/pip" install --quiet uv
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --editable .
	@touch "$@"

$(VENV)/.installed-dev: $(VENV)/.installed
	"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --editable ".[dev]"
	@# Each in a folder of its own, where it changes only the test that asks for it.
	for name in asyncio cov randomly rerunfailures; do \
		"$(BIN)/uv" pip install --quiet --python "$(BIN)/python" --target "$(VENV)/plugins/$$name" --no-deps pytest-$$name || exit; \
	done
	@touch "$@"
