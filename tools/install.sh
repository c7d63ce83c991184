#!/bin/sh
# Installs the compiler and its shell completions: tools/install.sh path/to/qdc PREFIX
set -eu
[ $# = 2 ] || { echo "usage: $0 COMPILER PREFIX" >&2; exit 2; }
compiler=$1 prefix=$2

complete_for() {
    mkdir -p "$(dirname "$prefix/share/$2")"
    "$compiler" completions "$1" >"$prefix/share/$2"
}

umask 022
mkdir -p "$prefix/bin"
install -s -m 755 "$compiler" "$prefix/bin/qdc"
complete_for bash bash-completion/completions/qdc
complete_for fish fish/vendor_completions.d/qdc.fish
complete_for zsh zsh/site-functions/_qdc
