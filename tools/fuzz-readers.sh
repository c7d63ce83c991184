#!/bin/sh
# Runs libFuzzer on the code that reads input:
#
#     tools/fuzz-readers.sh QDC SECONDS [frontend | ir | bundle | object]...
#
# Invariant: it fails on a panic, an overflow, an input that takes a minute, or a process that takes 2 GiB. That input
# is left in target/fuzz/found, and the target's program in target/fuzz/TRIPLE/release runs it again.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 QDC SECONDS [TARGET]..." >&2; exit 2; }
qdc=$(realpath "$1") seconds=$2
shift 2
[ $# -gt 0 ] || set -- frontend ir bundle object
cd "$(dirname "$0")/.."
out=target/fuzz host=$(rustc --print host-tuple)

# What cargo-fuzz passes, less the sanitizers, which need a nightly compiler. `--target` keeps it from build scripts.
flags=-Cpasses=sancov-module
for option in level=4 inline-8bit-counters pc-table trace-compares; do
    flags="$flags -Cllvm-args=-sanitizer-coverage-$option"
done

seed_frontend() {
    find tests fixtures/conformance -name '*.py' -size -5 -exec cp {} "$1" \;
}

seed_ir() {
    cp tests/ir/*/*.qir "$1"
    for snapshot in tests/snapshots/*stages@*.snap tests/snapshots/*passes@*.snap; do
        sed '1,/^---$/d' "$snapshot" >"$1/${snapshot##*/}"
    done
}

seed_bundle() {
    "$qdc" build fixtures/bundles/promise.qd.py --grad loss --target cpu:native -o "$1/promise"
    for name in every_kind every_gradient; do
        "$qdc" build "tests/python/$name.qd.py" --target cpu:native -o "$1/$name" 2>/dev/null
    done
}

seed_object() {
    for triple in x86_64-linux x86_64-apple-darwin x86_64-windows aarch64-linux aarch64-apple-darwin aarch64-windows; do
        "$qdc" build fixtures/bundles/promise.qd.py --target "cpu:$triple" -o "$out/seed.qdb"
        "$qdc" inspect "$out/seed.qdb" --extract "$1" >/dev/null
    done
}

for target; do
    RUSTFLAGS=$flags cargo build --locked --release --manifest-path fuzz/Cargo.toml --target-dir "$out" \
        --target "$host" --bin "$target"
    corpus=$out/corpus/$target
    mkdir -p "$corpus" "$out/found"
    "seed_$target" "$corpus"
    # The front end never frees a syntax tree, so it gets a new process every so often.
    "$out/$host/release/$target" "$corpus" -fork=1 -ignore_timeouts=0 -ignore_ooms=0 -max_total_time="$seconds" \
        -timeout=60 -rss_limit_mb=2048 -artifact_prefix="$out/found/$target-"
done
