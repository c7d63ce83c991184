#!/bin/sh
# Packs a prefix with the compiler and the C library, and the wheel beside it, as FOLDER/qdc-VERSION-TRIPLE.tar.gz
set -eu
umask 022
[ $# = 4 ] || { echo "usage: $0 COMPILER FOLDER_OF_LIBRARIES WHEEL FOLDER" >&2; exit 2; }
name=$("$1" --version | tr ' ' -)-$(rustc --print host-tuple)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage/$name documents=$stage/$name/share/doc/qdc

tools/install.sh "$1" "$prefix"
crates/qdc-capi/install.sh "$2" "$prefix"
mkdir -p "$prefix/python" "$documents" "$4"
cp "$3" "$prefix/python"
cp -R LICENSE README.md docs "$documents"
PYTHONUTF8=1 "${PYTHON:-python3}" tools/licences.py >"$documents/THIRD-PARTY.txt"

tar -C "$stage" -czf "$stage/archive" "$name"
mv "$stage/archive" "$4/$name.tar.gz"
echo "$4/$name.tar.gz"
