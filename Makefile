PYTHON ?= python3
VENV ?= .venv

# An editable install rebuilds on import, with the ninja and Cython that it finds on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)
RUN = $(VENV)/bin/python -m
INSTALL = $(RUN) pip install --quiet

.PHONY: demo test lint packaging clean

demo: $(VENV)/.built
	$(VENV)/bin/python examples/digits.py demo.png

# Idle threads sleep, and leave their core to the other process.
test: export OMP_WAIT_POLICY = passive
test: export OPENBLAS_THREAD_TIMEOUT = 4
test: $(VENV)/.built
	$(RUN) pytest --numprocesses=auto --dist=worksteal

lint: $(VENV)/.linters
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(VENV)/bin/cython-lint $$(find src -name '*.pyx' -o -name '*.pxd')
	$(RUN) mypy
	$(RUN) mypy.stubtest --mypy-config-file pyproject.toml \
		$$(cd src && find . -name '*.pyi' | sed 's|^\./||; s|\.pyi$$||; s|/|.|g')

# Builds a wheel from the sdist of the last commit, and runs the demo from it in a new environment.
# Optimising would double the time, and the tests have run on an optimised build.
packaging: $(VENV)/.built
	$(INSTALL) build
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(RUN) build -Csetup-args=-Doptimization=0 --outdir "$$scratch" . > "$$scratch/log" 2>&1 \
		|| { cat "$$scratch/log"; exit 1; }; \
	$(VENV)/bin/python -m venv "$$scratch/venv"; cp examples/digits.py "$$scratch"; cd "$$scratch"; \
	venv/bin/pip install --quiet "$$(ls sslkit-*.whl)[plot]"; venv/bin/python digits.py demo.png

clean:
	rm -rf build $(VENV)/.built

$(VENV)/.built: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'meson-python>=0.17' 'Cython>=3.1' ninja scipy
	$(INSTALL) --no-build-isolation --editable '.[test]'
	touch $@

$(VENV)/.linters: $(VENV)/.built
	$(INSTALL) --no-build-isolation --editable '.[lint]'
	touch $@
