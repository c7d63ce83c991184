#!/bin/sh
# Installs one of the things that the Makefile needs: tools/setup.sh rust|llvm|c|python|vulkan|torch|debuggers|genesis|cross
#
# Invariant: where it is already present, nothing is changed and the network is not used.
set -eu
cd "$(dirname "$0")/.."

RUST_VERSION=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
# MLIR is linked statically, and its archives name Polly and the libraries on the last line.
LLVM_PACKAGES="llvm-22-dev libmlir-22-dev mlir-22-tools libpolly-22-dev libclang-22-dev libclang-common-22-dev
    liblld-22-dev
    libz3-dev libzstd-dev libxml2-dev zlib1g-dev libffi-dev"
PYTHON=${PYTHON:-python3}
# Mesa 22's lavapipe silently ends a loop after 65,535 iterations. Mesa 25's does not.
OLDEST_MESA=25
VULKAN_CONDA_PACKAGES="mesa-lavapipe=26.2 vulkan-validation-layers=1.4 libvulkan-loader spirv-tools"
TORCH_VERSION=2.10

fail() {
    printf 'error: %s\n' "$1" >&2
    shift
    printf '%s\n' "$@" >&2
    exit 1
}

has() {
    command -v "$1" >/dev/null
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif has sudo; then
        sudo "$@"
    else
        fail "this needs root, and there is no sudo." "Run it as root, then try again:" "    $*"
    fi
}

# Takes what to tell someone who has no apt, or whose apt lacks a package, then the packages.
install_packages() {
    advice=$1
    shift
    has apt-get || fail "only Debian and Ubuntu are set up automatically." "$advice"
    missing=
    for package in "$@"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq || true
    # shellcheck disable=SC2086
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing ||
        fail "apt could not install$missing." "$advice"
}

rust_is_recent() {
    has cargo && printf '%s\n' "$RUST_VERSION" "$(cargo --version 2>/dev/null | cut -d ' ' -f 2)" | sort -C -V
}

setup_rust() {
    # macOS has a `cc` even when it has no compiler.
    [ "$(uname -s)" != Darwin ] || xcode-select --print-path >/dev/null 2>&1 ||
        fail "Apple's command line tools are missing." "Install them, then try again: xcode-select --install"
    has cc && has c++ || install_packages "Install a C and C++ compiler." build-essential
    rust_is_recent && return
    if ! has rustup; then
        [ "$(uname -s)" = Darwin ] ||
            install_packages "Install Rust $RUST_VERSION or later: see https://rustup.rs." ca-certificates curl
        installer=$(curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs)
        echo "$installer" | sh -s -- -y --no-modify-path --default-toolchain "$RUST_VERSION"
    else
        # For this checkout only: the default toolchain is its owner's choice.
        rustup override set "$RUST_VERSION"
    fi
}

setup_homebrew_llvm() {
    has brew || fail "on macOS, LLVM comes from Homebrew." "Install that, then try again."
    for formula in llvm@22 lld@22; do
        [ -d "$(brew --prefix)/opt/$formula" ] || brew install "$formula"
    done
}

setup_llvm() {
    # The Makefile names Homebrew's prefixes, unless it was given others.
    case ${MLIR_SYS_220_PREFIX:-} in */opt/llvm@22)
        setup_homebrew_llvm
        return
        ;;
    esac
    # Whoever names an installation has provided one.
    [ -z "${MLIR_SYS_220_PREFIX:-}" ] || return 0
    # shellcheck disable=SC2086
    install_packages "qdc needs LLVM and MLIR 22.
Where apt has none, add LLVM's own repository for version 22 (see https://apt.llvm.org), then try again.
Elsewhere, install LLVM, MLIR, Polly and LLD 22 with their static libraries, libclang, and the development files of z3,
zstd, libxml2, zlib and libffi. Then set LLVM_SYS_221_PREFIX, MLIR_SYS_220_PREFIX and TABLEGEN_220_PREFIX to the
output of \`llvm-config --prefix\`." $LLVM_PACKAGES
}

setup_python() {
    advice="Install Python 3.11, 3.12 or 3.13 with its venv module, and name it: make PYTHON=python3.12"
    "$PYTHON" -c 'import ensurepip' 2>/dev/null || install_packages "$advice" python3-venv
    "$PYTHON" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "$PYTHON is too old for the pinned NumPy, or cannot make a virtual environment." "$advice"
}

mesa_is_recent() {
    version=$(dpkg-query -W -f '${Version}' mesa-vulkan-drivers 2>/dev/null) &&
        dpkg --compare-versions "$version" ge $OLDEST_MESA
}

# From the mirror that the release itself comes from.
install_backported_mesa() {
    release=$(. /etc/os-release && echo "$VERSION_CODENAME")
    if [ -z "$(apt-get indextargets "Codename: $release-backports")" ]; then
        # shellcheck disable=SC2016
        mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $release" "Origin: Debian" | head -n 1)
        [ -n "$mirror" ] || return 1
        echo "deb $mirror $release-backports main" | as_root tee /etc/apt/sources.list.d/backports.list >/dev/null
        as_root apt-get update -qq || true
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -t "$release-backports" mesa-vulkan-drivers
}

# What tools/with-lavapipe.sh needs. conda-forge's packages are newer than apt's, and need no root.
setup_vulkan() {
    [ ! -e target/vulkan/installed ] || return 0
    if has micromamba; then
        # shellcheck disable=SC2086
        micromamba create --quiet --yes --prefix "$PWD/target/vulkan" --channel conda-forge $VULKAN_CONDA_PACKAGES
        touch target/vulkan/installed
        return
    fi
    advice="The tests need lavapipe from Mesa $OLDEST_MESA or later. Install micromamba, and it will be fetched with that."
    install_packages "$advice" mesa-vulkan-drivers libvulkan1 vulkan-validationlayers spirv-tools
    mesa_is_recent || { install_backported_mesa && mesa_is_recent; } || fail "apt's Mesa is too old." "$advice"
}

# A Python of its own, in the folder $1 and of version $2, with pytest and torch. conda-forge's comes first, since PyPI's
# brings gigabytes of CUDA.
torch_python() {
    [ ! -e "$1/installed" ] || return 0
    if has micromamba; then
        # Without MKL it is half the size.
        micromamba create --quiet --yes --no-pyc --prefix "$PWD/$1" --channel conda-forge \
            python="$2" pytest pytorch-cpu=$TORCH_VERSION nomkl
    else
        setup_python
        "$PYTHON" -m venv "$1"
        "$1/bin/pip" install --quiet --disable-pip-version-check numpy pytest "torch==$TORCH_VERSION.*"
    fi
    touch "$1/installed"
}

# This Python is not the one that builds the wheel, which tests the stable ABI.
setup_torch() {
    torch_python target/torch 3.13
}

# Genesis imports OpenCV and OpenGL, though it opens no window.
setup_genesis() {
    install_packages "Install the libraries of OpenGL and GLib." libgl1 libegl1 libglib2.0-0
    torch_python target/genesis 3.11
}

# What the tests of the C library and its examples need.
setup_c() {
    install_packages "Install CMake, Ninja, pkg-config, Clang 22, MPICH and libpng." \
        cmake ninja-build pkg-config clang-22 mpich libmpich-dev libpng-dev
}

# What the tests of stepping and coverage need, and `make memcheck`.
setup_debuggers() {
    perf=linux-perf
    ! grep -qs '^ID=ubuntu' /etc/os-release || perf=linux-tools-generic
    install_packages "Install gdb, perf, LCOV and valgrind." gdb $perf lcov valgrind
}

# What `make test-cross` needs. $CROSS_TARGETS names Rust's targets.
setup_cross() {
    install_packages "Install qemu-aarch64, and aarch64-linux-gnu-gcc with its C library in /usr/aarch64-linux-gnu." \
        qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    for target in $CROSS_TARGETS; do
        [ -d "$(rustc --print target-libdir --target "$target")" ] || rustup target add "$target" ||
            fail "Rust has no standard library for $target." "Install it, then try again."
    done
}

case ${1:-} in
rust | llvm | c | python | vulkan | torch | debuggers | genesis | cross) "setup_$1" ;;
*) fail "nothing to set up." "usage: $0 rust|llvm|c|python|vulkan|torch|debuggers|genesis|cross" ;;
esac
