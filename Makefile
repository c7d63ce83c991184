# Every target installs what it needs first, and is quick to find that it has.

PYTHON = python3
PREFIX = /usr/local
# Where `make dist` writes its archive.
DIST = target/dist
# `make demo QDC=path/to/qdc` uses that compiler, and so do `install`, `dist`, `bench` and `gpu-kit`.
QDC = $(RELEASE_QDC)
# `make install-c C_LIBRARY=target/debug/libqdc_capi.a` installs that library, and the shared one beside it.
C_LIBRARY = $(RELEASE_C_LIBRARY)
WORKLOADS = saxpy reduce heat nbody mandelbrot articulated launch mpm sph cloth cholesky rollout_grad \
	tile_cholesky shared_cholesky cg fem dem spmv lu_solve advect

# Not every shell expands the `~` of `PREFIX=~/.local`.
INSTALLED = "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"
RELEASE_QDC = target/release/qdc
RELEASE_C_LIBRARY = target/release/libqdc_capi.a
STEP_EXAMPLE = target/release/examples/step
EMULATED_TARGET = aarch64-unknown-linux-gnu
CROSS_TARGETS = $(EMULATED_TARGET) $(foreach arch,x86_64 aarch64,$(arch)-apple-darwin $(arch)-pc-windows-msvc)
BIN = .venv/bin
PIP_INSTALL = $(BIN)/pip install --quiet --disable-pip-version-check
BUILD_WHEEL = $(BIN)/maturin build --locked --release --manifest-path crates/qdc-python/Cargo.toml --interpreter $(BIN)/python
# One file to a worker at a time, since the tests of a file share their builds.
TESTED = QDC="$(CURDIR)/target/debug/qdc" QDC_CACHE_DIR="$(CURDIR)/target/test-cache" tools/with-lavapipe.sh
PYTEST = $(TESTED) $(BIN)/pytest --numprocesses=2 --dist=loadfile
FUZZ = QDC=$(QDC) PYTHONPATH=fixtures/conformance QDC_TEST_GPUS=vulkan tools/with-lavapipe.sh $(BIN)/python tests/python/fuzz.py
# Crates that need a compiler that is already built are not in the workspace.
OUTSIDE_RUST = $(wildcard $(foreach crate,examples/mpm crates/qdc-build/tests/crate,$(crate)/*.rs $(crate)/*/*.rs) \
	fuzz/*.rs fuzz/src/*/*.rs)
# A copy of the Python package whose `metal` runs on Vulkan.
METAL_STAND_IN = target/metal-on-vulkan
PACKAGE_SOURCES := Cargo.toml Cargo.lock $(shell find crates/qdc-bundle crates/qdc-loader crates/qdc-python \
	-name tests -prune -o -name __pycache__ -prune -o -type f -print)

# Homebrew gives LLVM and LLD a prefix each. `cc` does not search its other libraries on Apple silicon.
ifeq ($(shell uname -s)$(MLIR_SYS_220_PREFIX),Darwin)
HOMEBREW := $(shell brew --prefix 2>/dev/null)
export LLVM_SYS_221_PREFIX = $(HOMEBREW)/opt/llvm@22
export MLIR_SYS_220_PREFIX = $(LLVM_SYS_221_PREFIX)
export TABLEGEN_220_PREFIX = $(LLVM_SYS_221_PREFIX)
export LIBRARY_PATH := $(HOMEBREW)/lib$(if $(LIBRARY_PATH),:$(LIBRARY_PATH))
export QDC_SHARED_LLD_PREFIX = $(HOMEBREW)/opt/lld@22
endif

# Where rustup puts cargo, so that a toolchain installed by this run is found by it.
export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)
# The rules below look for cargo's outputs here, whatever folder the user has chosen for other projects.
export CARGO_TARGET_DIR = $(CURDIR)/target

.PHONY: build install install-c dist python wheel demo test test-cross test-real fuzz memcheck lint bench bench-genesis gpu-kit clean
.PHONY: $(RELEASE_C_LIBRARY) $(STEP_EXAMPLE)
.PHONY: setup-rust setup-llvm setup-c setup-python setup-vulkan setup-torch setup-debuggers setup-genesis setup-cross $(RELEASE_QDC)
# apt and pip each allow one installation at a time, and cargo is parallel by itself.
.NOTPARALLEL:

build: $(RELEASE_QDC)

install: $(QDC) install-c
	tools/install.sh $(QDC) $(INSTALLED)

install-c: $(C_LIBRARY)
	crates/qdc-capi/install.sh $(dir $(C_LIBRARY)) $(INSTALLED)

dist: $(QDC) $(C_LIBRARY) wheel
	PYTHON=$(PYTHON) tools/dist.sh $(QDC) $(dir $(C_LIBRARY)) target/wheels/*.whl "$(DIST)"

python: .venv/qdc.installed .venv/reference.installed

wheel: target/wheels/.built

demo: $(QDC) setup-rust
	cargo build --locked --release --package wind-tunnel
	$(QDC) build examples/wind-tunnel/wind_tunnel.qd.py -o target/wind_tunnel.qdb --target cpu
	target/release/wind-tunnel target/wind_tunnel.qdb target/wind_tunnel.png

# `--all-targets` gives dependencies the features that the tests do, so that they are compiled once.
test: setup-rust setup-llvm setup-vulkan setup-c setup-debuggers .venv/qdc.installed target/torch/qdc.installed $(METAL_STAND_IN)/installed
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace
	QDC_TEST_GPUS=vulkan $(PYTEST) tests/python crates/qdc-python/tests crates/qdc-capi/tests crates/qdc-build/tests
	QDC_TEST_GPUS=vulkan $(TESTED) target/torch/bin/pytest crates/qdc-python/tests/with_torch.py
	$(TESTED) $(BIN)/pytest crates/qdc-python/tests/with_drivers.py
	QDC_TEST_GPUS=vulkan:fallbacks $(PYTEST) tests/python -k 'vulkan:fallbacks and test_native'
	QDC_TEST_GPUS=metal:spirv PYTHONPATH="$(CURDIR)/$(METAL_STAND_IN)" $(PYTEST) tests/python -k metal:spirv

# Runs aarch64 code under qemu, type-checks the loader for the other systems, and runs the slowest shaders. qemu itself aborts if a forked child
# starts a thread, so that test is skipped.
test-cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER = aarch64-linux-gnu-gcc
test-cross: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER = qemu-aarch64 -cpu cortex-a53
test-cross: export QEMU_LD_PREFIX = /usr/aarch64-linux-gnu
test-cross: setup-rust setup-llvm setup-cross setup-vulkan .venv/qdc.installed
	cargo build --locked --workspace --all-targets
	cargo build --locked --target $(EMULATED_TARGET) --package qdc-test-runner
	cargo test --locked --target $(EMULATED_TARGET) --package qdc-loader --lib --test loader -- --skip a_forked_child
	QDC="$(CURDIR)/target/debug/qdc" $(BIN)/pytest tests/python/test_triples.py crates/qdc-build/tests -m cross
	QDC_TEST_GPUS=vulkan $(PYTEST) tests/python/test_simt.py -m cross
	cargo clippy --locked $(CROSS_TARGETS:%=--target %) --package qdc-loader --all-features -- -D warnings

# Compiles and replays Genesis and Taichi's examples, which take gigabytes to install.
test-real: $(QDC) $(STEP_EXAMPLE) target/genesis/qdc.installed
	QDC="$(abspath $(QDC))" STEP="$(CURDIR)/$(STEP_EXAMPLE)" target/genesis/bin/pytest tests/real

# See docs/testing.md.
fuzz: $(QDC) setup-vulkan .venv/qdc.installed
	QDC_ALWAYS_VECTORIZE=1 $(FUZZ) exact --count 10000 --cpu-every 16 --gpu-every 20
	$(FUZZ) exact --first 10000 --count 10000 --cpu-every 16 --gpu-every 20
	QDC_ALWAYS_VECTORIZE=1 $(FUZZ) smooth --count 5000 --passes-every 10 --cpu-every 25 --gpu-every 100
	tools/fuzz-readers.sh $(QDC) 600

memcheck: setup-rust setup-debuggers
	tools/memcheck.sh

lint: setup-rust setup-llvm .venv/test.installed
	cargo fmt --all --check
	rustfmt --check --edition 2024 $(OUTSIDE_RUST)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	cargo clippy --locked --workspace --all-targets --all-features -- -D warnings

bench: $(QDC) python
	QDC=$(QDC) $(BIN)/python bench/compare.py --engines quadrants,quadrants-own,qdc --json target/bench.json $(WORKLOADS)
	$(QDC) build bench/workloads/launch.qd.py -o target/launch.qdb --target cpu
	cargo run --locked --release --package qdc-loader --example launch target/launch.qdb
	$(QDC) build bench/workloads/saxpy.qd.py -o target/saxpy.qdb --target cpu
	cargo build --locked --release --package qdc-loader --example first_result
	$(BIN)/python bench/start.py target/release/examples/first_result target/saxpy.qdb

bench-genesis: $(QDC) $(STEP_EXAMPLE) target/genesis/qdc.installed
	target/genesis/bin/python bench/franka.py $(QDC) $(STEP_EXAMPLE)

# What a machine with a GPU and Python needs to run the corpus and the benchmarks: see docs/devices.md.
gpu-kit: $(QDC) wheel
	rm -rf target/gpu-kit
	$(PIP_INSTALL) --no-deps --no-compile --target target/gpu-kit target/wheels/*.whl
	$(BIN)/python tools/gpu_kit/assemble.py $(QDC) target/gpu-kit

clean:
	rm -rf target .venv

$(RELEASE_QDC): setup-rust setup-llvm
	cargo build --locked --release --package qdc

$(STEP_EXAMPLE): setup-rust
	cargo build --locked --release --package qdc-replay --example step

$(RELEASE_C_LIBRARY): setup-rust
	cargo build --locked --release --package qdc-capi

setup-rust setup-llvm setup-c setup-python setup-vulkan setup-torch setup-debuggers setup-genesis setup-cross: setup-%:
	@PYTHON=$(PYTHON) CROSS_TARGETS='$(CROSS_TARGETS)' tools/setup.sh $*

.venv/pip.installed: | setup-python
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) 'pip>=25.1'
	@touch $@

.venv/test.installed .venv/reference.installed: .venv/%.installed: pyproject.toml .venv/pip.installed
	$(PIP_INSTALL) --group $*
	@touch $@

target/wheels/.built: $(PACKAGE_SOURCES) .venv/test.installed | setup-rust
	rm -rf $(@D)
	$(BUILD_WHEEL) --out $(@D)
	@touch $@

.venv/qdc.installed: target/wheels/.built
	$(PIP_INSTALL) --no-deps --force-reinstall target/wheels/*.whl
	@touch $@

target/genesis/real.installed: pyproject.toml .venv/pip.installed | setup-genesis
	$(BIN)/pip --python $(@D) install --quiet --root-user-action=ignore --group real
	@touch $@

target/genesis/qdc.installed: target/genesis/real.installed
target/torch/qdc.installed: | setup-torch
target/torch/qdc.installed target/genesis/qdc.installed: target/wheels/.built
	$(BIN)/pip --python $(@D) install --quiet --root-user-action=ignore --no-deps --force-reinstall target/wheels/*.whl
	@touch $@

$(METAL_STAND_IN)/installed: $(PACKAGE_SOURCES) .venv/test.installed | setup-rust
	rm -rf $(@D)
	$(BUILD_WHEEL) --features metal-on-vulkan --out $(@D)
	$(PIP_INSTALL) --no-deps --target $(@D) $(@D)/*.whl
	@touch $@
