#!/bin/sh
# Installs the C library that cargo has built: install.sh target/release PREFIX
#
# Invariant: no file that is installed names the prefix, so the tree can be moved.
set -eu
[ $# = 2 ] || { echo "usage: $0 FOLDER_OF_LIBRARIES PREFIX" >&2; exit 2; }
built=$1 lib=$2/lib here=$(dirname "$0")
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$here/../../Cargo.toml")

# The shared library's name is the one in build.rs. The static one needs what `rustc --print native-static-libs` lists.
if [ -e "$built/libqdc_capi.dylib" ]; then
    suffix=dylib shared=libqdc.1.dylib soname=@rpath/$shared
    system_libraries="-Wl,-framework,Metal -Wl,-framework,Foundation -lobjc -liconv"
else
    suffix=so shared=libqdc.so.1 soname=$shared
    system_libraries="-lutil -lrt -lpthread -lm -ldl"
fi

fill_in() {
    sed -e "s|@VERSION@|$version|" -e "s|@SHARED@|$shared|" -e "s|@SONAME@|$soname|" \
        -e "s|@SYSTEM_LIBRARIES@|$system_libraries|" "$here/$1.in" >"$2/$(basename "$1")"
}

umask 022
mkdir -p "$2/include" "$lib/cmake/qdc" "$lib/pkgconfig"
install -m 644 "$here/include/qdc.h" "$2/include"
install -m 644 "$built/libqdc_capi.a" "$lib/libqdc.a"
install -m 755 "$built/libqdc_capi.$suffix" "$lib/$shared"
ln -sf "$shared" "$lib/libqdc.$suffix"
install -m 644 "$here"/cmake/*.cmake "$lib/cmake/qdc"
fill_in cmake/qdc-config.cmake "$lib/cmake/qdc"
fill_in cmake/qdc-config-version.cmake "$lib/cmake/qdc"
fill_in qdc.pc "$lib/pkgconfig"
