#!/bin/sh
# Runs warpiter's tests or benchmarks from a folder that `cargo xtask pack` wrote.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# A test run must fail, not pass on the CPU, if the GPU cannot be used.
export WARPITER_DEVICE="${WARPITER_DEVICE:-cuda:0}"
for packed in "$here"/*.gz; do
    [ ! -f "$packed" ] || gzip --force --decompress "$packed"
done
export WARPITER_PACKED="$here"
command=${1:-}
[ $# -eq 0 ] || shift
case $command in
test)
    for example in quickstart group_by stencil block_scan conjugate_gradients jacobi; do "$here/$example"; done
    "$here/test-debug" "$@"
    "$here/test-release" "$@"
    ;;
soak) WARPITER_SOAK_SECONDS=${1:-60} exec "$here/test-release" --nocapture sixteen_threads ;;
bench) exec "$here/suites" "$@" ;;
*)
    echo "usage: $0 test [FILTER] | soak [SECONDS] | bench SUITE [OPTIONS]" >&2
    exit 2
    ;;
esac
