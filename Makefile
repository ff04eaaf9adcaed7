PYTHON ?= python3
VENV ?= .venv

# An editable install rebuilds on import, with the ninja and Cython that it finds on PATH.
export PATH := $(abspath $(VENV))/bin:$(PATH)
unexport MAKEFLAGS  # or ninja would look for a share in these jobs
unexport PYTHONDONTWRITEBYTECODE  # or each process that a test starts would compile all it imports
RUN = $(VENV)/bin/python -m
INSTALL = $(RUN) pip install --quiet
# A build of PyTorch to install first, so that the embed extra does not take the one for CUDA.
TORCH ?=

QUIET_THREADS = OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = pytest --numprocesses=auto --dist=worksteal
COMPILED_TESTS = tests/sslcore tests/sslkit/test_hardening.py tests/sslkit/persistence/test_formats.py
SCRATCH = set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT

.PHONY: demo test lint packaging trial wheel bench clean

demo: $(VENV)/.built
	$(VENV)/bin/python examples/digits.py demo.png

# A process for each core, so one thread each, but in the tests of threads. SLOW=1 adds the slow tests.
test: $(VENV)/.built
	$(ONE_THREAD) $(QUIET_THREADS) $(RUN) $(PYTEST) $(if $(SLOW),,-m "not slow")

lint: $(VENV)/.linters
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(VENV)/bin/cython-lint $$(find src -name '*.pyx' -o -name '*.pxd')
	$(RUN) mypy
	$(RUN) mypy.stubtest --mypy-config-file pyproject.toml \
		$$(cd src && find . -name '*.pyi' | sed 's|^\./||; s|\.pyi$$||; s|/|.|g')

# Builds a wheel with bounds checks from the sdist of the last commit. In a new environment, it runs
# the demo and the tests that lean most on compiled code, with a thread for each core.
packaging: $(VENV)/.linters
	$(INSTALL) build patchelf
	$(SCRATCH); \
	$(RUN) build --no-isolation -Csetup-args=-Doptimization=1 -Csetup-args=-Dboundscheck=true \
		--outdir "$$scratch" . > "$$scratch/log" 2>&1 || { cat "$$scratch/log"; exit 1; }; \
	$(call demo_from,"$$scratch"/sslkit-*.whl); \
	"$$scratch/venv/bin/pip" install --quiet pytest pytest-xdist; \
	$(QUIET_THREADS) "$$scratch/venv/bin/python" -m $(PYTEST) --quiet $(COMPILED_TESTS) \
		-k "not (memory_does_not_grow or joblibs_processes)"

# A wheel to hand out, in dist/: auditwheel adds OpenMP's library.
wheel: $(VENV)/.built
	$(INSTALL) build auditwheel patchelf
	$(SCRATCH); $(RUN) build --outdir "$$scratch" .; \
	$(RUN) auditwheel repair --wheel-dir "$$scratch/dist" "$$scratch"/sslkit-*.whl; \
	$(call demo_from,"$$scratch"/dist/sslkit-*.whl); mkdir -p dist; cp "$$scratch"/dist/* dist

define demo_from
$(PYTHON) -m venv "$$scratch/venv"; \
"$$scratch/venv/bin/pip" install --quiet --no-compile "$$(ls $(1))[plot]"; \
"$$scratch/venv/bin/python" examples/digits.py "$$scratch/demo.png"; \
"$$scratch/venv/bin/sslkit" --help > /dev/null
endef

# The tests on another build, in a new environment: see docs/development.md.
trial:
	$(SCRATCH); $(PYTHON) -m venv "$$scratch/venv"; \
	$(if $(LOWEST),$(LOWEST_VERSIONS),true) > "$$scratch/pins"; \
	PIP_CONSTRAINT="$$scratch/pins" "$$scratch/venv/bin/pip" install --quiet \
		$(addprefix --config-settings=setup-args=,$(OPTIONS)) '.[test]' $(TORCH); \
	$(QUIET_THREADS) $(UNDER) "$$scratch/venv/bin/python" -m $(PYTEST) $(TESTS)

LOWEST_VERSIONS = grep -oE '"[A-Za-z][^" ]*>=[0-9.]+' pyproject.toml | sed -E 's/"|\[.*\]//g; s/>=/==/'

bench: $(VENV)/.built
	$(RUN) bench

clean:
	rm -rf build $(VENV)/.built

$(VENV)/.built: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) 'meson-python>=0.17' 'Cython>=3.1' ninja scipy $(TORCH)
	$(INSTALL) --no-build-isolation --editable '.[test]'
	touch $@

$(VENV)/.linters: $(VENV)/.built
	$(INSTALL) --no-build-isolation --editable '.[lint]'
	touch $@
