#!/bin/sh
# Runs the loader's tests, and a loop that loads, launches and drops a bundle, under valgrind.
#
# Invariant: it fails on any invalid access, use of an uninitialised value, or block that is lost.
set -eu
cd "$(dirname "$0")/.."

# Unless scheduling is fair, a thread that spins keeps the one that it waits for from running.
valgrind='valgrind --quiet --error-exitcode=99 --fair-sched=yes'
leaks='--leak-check=full --show-leak-kinds=definite,indirect --errors-for-leak-kinds=definite,indirect'

# checked OPTIONS COMMAND ARGUMENT... runs what cargo builds under valgrind.
checked() {
    options=$1 command=$2
    shift 2
    cargo "$command" --locked --release --package qdc-loader \
        --config profile.release.package.qdc-loader.strip=false --config "target.'cfg(all())'.runner='$valgrind $options'" "$@"
}

checked "$leaks" test --lib --test loader -- --test-threads=1 --skip a_forked_child
# A forked child has none of its parent's threads, and so cannot free what they held.
checked --leak-check=no test --test loader a_forked_child
checked "$leaks" run --example churn fixtures/bundles/v1/cpu.qdb
