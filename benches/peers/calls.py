"""The host time of small calls and the device time of large ones, for the `python` suite.

With `serve`, each line of input names a case, and gets one line of `name=microseconds` pairs.
Without it, each call is made once on the CPU.
"""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

import warpiter as wp

SHAPE = (6, 20, 10)
TURN = (2, 0, 1)
#: Few enough calls in a row that the driver's queue never fills.
BATCH = 100
ROUNDS = 200
LARGE_ROWS = 1 << 14

Work = Callable[[], object]


def cases(put: Callable[[Any], Any], peer: Any) -> dict[str, tuple[Work, Work, Any, Any]]:
    """Our call, the array library's, our output, and what that must then have."""
    host = np.random.default_rng(0).integers(100, size=SHAPE).astype(np.float32)
    cube, x, y = put(host), put(host.ravel()), put(np.zeros(host.size, np.float32))
    total, turned = put(np.zeros((), np.float32)), put(host.transpose(TURN).copy() * 0)
    view = cube.permute(TURN) if hasattr(cube, "permute") else cube.transpose(TURN)
    plus, scale, flat = wp.OpKind.PLUS, 2.5, host.ravel()
    assign: Any = getattr(type(x), "copy_", None) or getattr(peer, "copyto", None)

    def op(v: Any) -> Any:
        return v * scale if v > 50 else v

    return {
        "copy": (lambda: wp.copy(x, y), lambda: assign(y, x), y, flat),
        "permuted-copy": (
            lambda: wp.copy(view, turned),
            lambda: assign(turned, view),
            turned,
            host.transpose(TURN),
        ),
        "reduce": (
            lambda: wp.reduce_into(x, total, plus),
            lambda: peer.sum(x, 0, out=total),
            total,
            flat.sum(),
        ),
        "scan": (
            lambda: wp.inclusive_scan(x, y, plus),
            lambda: peer.cumsum(x, 0, out=y),
            y,
            flat.cumsum(),
        ),
        "built-in-op": (
            lambda: wp.binary_transform(x, x, y, plus),
            lambda: peer.add(x, x, out=y),
            y,
            2 * flat,
        ),
        "python-op": (
            lambda: wp.unary_transform(x, y, op),
            lambda: peer.where(x > 50, x * scale, x),
            y,
            list(map(op, flat)),
        ),
        "sort": (lambda: wp.radix_sort(x, y), lambda: peer.sort(x), y, np.sort(flat)),
    }


def host_time(work: Work) -> float:
    def batch() -> float:
        wp.synchronize()
        start = time.perf_counter()
        for _ in range(BATCH):
            work()
        return (time.perf_counter() - start) / BATCH * 1e6

    return statistics.median(batch() for _ in range(ROUNDS))


def as_view(host: Any) -> wp.StridedView:
    view = wp.StridedView.empty(host.shape, host.dtype)
    view.copy_from(host)
    return view


def time_call(library: str, name: str) -> dict[str, float]:
    peer: Any = None if library == "view" else __import__(library)
    options = {"device": "cuda"} if library == "torch" else {}
    put = (lambda host: peer.asarray(host, **options)) if peer else as_view
    ours, theirs, output, expected = cases(put, peer)[name]
    times, found = {"warpiter": host_time(ours)}, np.empty(np.shape(expected), np.float32)
    wp.copy(output, found)
    if not np.array_equal(found, expected):
        raise RuntimeError(f"{name}: our output is wrong")
    return times | ({library: host_time(theirs)} if peer else {})


@cache
def large_cases(peer: Any, rows: int, **device: str) -> dict[str, tuple[Work, Work, Any]]:
    """Our call, the array library's, and our output, which must have what that gives."""
    host = np.random.default_rng(0).integers(100, size=(2, rows, rows), dtype=np.uint8)
    (a, b), plus = peer.asarray(host, **device), wp.OpKind.PLUS
    x, y, i = (
        peer.asarray(v, dtype=t) for v, t in ((a, peer.float32), (b, peer.float32), (a, peer.int32))
    )
    out, small, sums = peer.zeros_like(x), peer.zeros_like(a), peer.zeros_like(i).ravel()
    top, total = peer.zeros_like(x[0, 0:1]), peer.zeros(1, dtype=peer.int64, **device)
    scale, is_less = wp.ConstantIterator(2.5), peer.zeros_like(a, dtype=peer.bool)
    return {
        "add-f32": (lambda: wp.binary_transform(x, y, out, plus), lambda: x + y, out),
        "add-u8": (lambda: wp.binary_transform(a, b, small, plus), lambda: a + b, small),
        "scale-f32": (
            lambda: wp.binary_transform(x, scale, out, wp.OpKind.MULTIPLIES),
            lambda: x * 2.5,
            out,
        ),
        "less-f32": (
            lambda: wp.binary_transform(x, y, is_less, wp.OpKind.LESS),
            lambda: x < y,
            is_less,
        ),
        "add-transposed": (lambda: wp.binary_transform(x, y.T, out, plus), lambda: x + y.T, out),
        "max-f32": (lambda: wp.reduce_into(x, top, wp.OpKind.MAXIMUM), x.max, top),
        "sum-i32-to-i64": (lambda: wp.reduce_into(i, total, plus), i.sum, total),
        "scan-i32": (
            lambda: wp.inclusive_scan(i, sums, plus),
            lambda: i.ravel().cumsum(0, dtype=peer.int32),
            sums,
        ),
    }


def time_large(name: str) -> dict[str, float]:
    import torch

    def by_events(work: Work) -> float:
        events = [torch.cuda.Event(enable_timing=True) for _ in range(10)]
        for event in events:
            work()
            event.record()
        torch.cuda.synchronize()
        return statistics.median(float(a.elapsed_time(b)) for a, b in pairwise(events)) * 1e3

    ours, theirs, output = large_cases(torch, LARGE_ROWS, device="cuda")[name]
    times = {"warpiter": by_events(ours), "torch": by_events(theirs)}
    if not (output == theirs()).all():
        raise RuntimeError(f"{name}: our output is wrong")
    return times


def time_import() -> dict[str, float]:
    program = (
        "import time; t = time.perf_counter(); import warpiter; print(time.perf_counter() - t)"
    )
    times = [float(subprocess.check_output([sys.executable, "-c", program])) for _ in range(9)]
    return {"warpiter": statistics.median(times) * 1e6}


def main() -> None:
    if not sys.argv[1:]:
        for ours, *_ in [*cases(np.array, np).values(), *large_cases(np, 2).values()]:
            ours()
        return
    timers: dict[str, Callable[..., dict[str, float]]] = {"call": time_call, "import": time_import}
    for line in sys.stdin:
        kind, *names = line.strip().split("/")
        times = timers.get(kind, time_large)(*names)
        print(" ".join(f"{name}={micros}" for name, micros in times.items()), flush=True)


if __name__ == "__main__":
    main()
