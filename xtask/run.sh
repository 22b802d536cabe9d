#!/bin/sh
# Runs warpiter's tests or benchmarks from a folder that `cargo xtask pack` wrote.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
# A test run must fail, not pass on the CPU, if the GPU cannot be used.
export WARPITER_DEVICE="${WARPITER_DEVICE:-cuda:0}"
for packed in "$here"/*.gz; do
    [ ! -f "$packed" ] || gzip --force --decompress "$packed"
done
[ ! -f "$here/bindings.tgz" ] || { tar -xzf "$here/bindings.tgz" -C "$here" && rm "$here/bindings.tgz"; }
export WARPITER_PACKED="$here" PYTHONPATH="$here/python${PYTHONPATH:+:$PYTHONPATH}"
command=${1:-}
[ $# -eq 0 ] || shift
case $command in
test)
    for example in quickstart group_by stencil block_scan conjugate_gradients jacobi tpch k_means breadth_first; do "$here/$example"; done
    "$here/test-debug" --include-ignored "$@"
    "$here/test-release" --include-ignored "$@"
    ;;
bindings)
    "$here/c/test-c"
    python3 -m pytest --quiet "$here/python-tests" "$@"
    ;;
ranks) exec "$here/test-ranks" --test-threads 1 "$@" ;;
sanitize)
    tool=${1:?name one of memcheck, racecheck and synccheck}
    shift
    # Some tests make the driver refuse a call. Those that are skipped fault on purpose, or have billions of items.
    WARPITER_SMALL_TESTS=1 WARPITER_HOST_LOOPS=1 exec compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no \
        "$here/test-debug" --include-ignored --test-threads 1 --skip huge:: --skip processes:: --skip _to_the_32 --skip gibibytes "$@"
    ;;
soak) WARPITER_SOAK_SECONDS=${1:-60} exec "$here/test-release" --nocapture sixteen_threads ;;
bench) exec "$here/suites" "$@" ;;
*)
    echo "usage: $0 test [FILTER] | bindings [OPTIONS] | ranks [FILTER] | sanitize TOOL [FILTER] | soak [SECONDS] | bench SUITE [OPTIONS]" >&2
    exit 2
    ;;
esac
