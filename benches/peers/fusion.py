"""New ops beside cuda.compute and torch.compile, for the `python` suite.

With `serve`, each line of input names a case, and gets one line of `name=microseconds` pairs.
Without it, each of our calls is made once on the CPU.
"""

import importlib
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

import warpiter as wp

LARGE, SMALL, ON_CPU = 1 << 28, 1200, 1 << 26
#: Few enough calls in a row that the driver's queue never fills.
BATCH = 100

Work = Callable[[], object]
#: A call, and what says whether its output is right.
Case = tuple[Work, Callable[[], Any]]


def libraries() -> dict[str, Any]:
    """Ours, and cuda.compute if that is installed."""
    vars(np).setdefault("row_stack", np.vstack)
    try:
        return {"warpiter": wp, "cuda.compute": importlib.import_module("cuda.compute")}
    except ModuleNotFoundError:
        return {"warpiter": wp}


def algorithm(library: Any, xp: Any, name: str, count: int, view: Any = lambda x: x) -> Case:
    """A job with a function for its op, on arrays of CuPy's or NumPy's, or on tensors of those."""
    dtype = np.uint8 if name == "byte-scan" else np.int32
    x = xp.random.randint(0, 1 << 30, count, np.int32).astype(dtype)
    out, one, zero = xp.zeros_like(x), xp.zeros(1, np.int64), np.zeros(1, dtype)
    d_in, d_out, d_one = map(view, (x, out, one))
    if name == "transform":
        job = {
            "d_in": d_in,
            "d_out": d_out,
            "op": lambda v: v if v > 50 else -v,
            "num_items": count,
        }
        return lambda: library.unary_transform(**job), lambda: out == xp.where(x > 50, x, -x)
    if name == "sum":
        job = {"d_in": d_in, "d_out": d_out, "op": lambda a, b: a + b, "h_init": zero}
        return (
            lambda: library.reduce_into(num_items=count, **job),
            lambda: out[0] == x.sum(dtype=dtype),
        )
    if name == "byte-scan":
        job = {"d_in": d_in, "d_out": d_out, "op": lambda a, b: a + b, "init_value": zero}
        return (
            lambda: library.exclusive_scan(num_items=count, **job),
            lambda: out + x == x.cumsum(dtype=dtype),
        )
    if name == "select":
        job = {"d_in": d_in, "d_out": d_out, "d_num_selected_out": d_one, "cond": lambda v: v & 1}
        return (
            lambda: library.select(num_items=count, **job),
            lambda: out[: int(one[0])] == x[x & 1 == 1],
        )
    job = {"d_in_keys": d_in, "d_out_keys": d_out, "op": lambda a, b: a < b, "num_items": count}
    return lambda: library.merge_sort(**job), lambda: out == xp.sort(x)


def beyond_compute(xp: Any, name: str, count: int) -> Case:
    """A job that cuda.compute lacks. `suites/typed.rs` has the same ones."""
    plus, one = wp.OpKind.PLUS, xp.zeros(1, np.int64)

    def below(limit: int) -> Any:
        return xp.random.randint(0, limit, count, np.int32)

    if name == "softmax":
        x = xp.random.random(count).astype(np.float32).reshape(-1, min(count, 4096))
        out, rows = xp.zeros_like(x), wp.rows(x, x.shape[1]).with_fold(wp.OpKind.MAXIMUM)
        chain = (
            rows.map(lambda v, top: math.exp(v - top)).with_fold(plus).map(lambda e, all: e / all)
        )
        return lambda: chain.store(out), lambda: xp.isclose(
            out, xp.exp(x) / xp.exp(x).sum(1)[:, None]
        )
    keys, values, out = below(1000), below(4), xp.zeros((2, 2 * count), np.int32)
    if name in ("by-index", "group"):
        table, sums = out[0, :1000], xp.bincount(keys, values, 1000)

        def by_index() -> None:
            wp.reduce_by_index(keys, values, table, lambda a, b: a + b)

        def from_zeros() -> Any:
            table.fill(0)
            by_index()
            return table == sums

        def by_key() -> None:
            wp.group_reduce(keys, values, out[1], table, one, lambda a, b: a + b)

        if name == "by-index":
            return by_index, from_zeros
        return by_key, lambda: table[: int(one[0])] == sums[out[1, : int(one[0])]]
    pairs = wp.ZipIterator(out[0], out[1])
    if name == "expand":
        return (
            lambda: wp.expand(values, pairs, one, lambda v: v),
            lambda: (
                xp.bincount(out[0, : int(one[0])])[1:] == xp.bincount(values)[1:] * xp.arange(1, 4)
            ),
        )
    index, keys = wp.HashIndex.build(xp.arange(count >> 2, dtype=np.int32)), below(count >> 1)
    return lambda: index.join(
        keys, pairs, one
    ), lambda: out[1, : int(one[0])] == keys[keys < count >> 2]


def checked(case: Case, timer: Callable[[Work], float]) -> float:
    micros = timer(case[0])
    if not case[1]().all():
        raise RuntimeError("an output is wrong")
    return micros


def once(work: Work) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1e6


def on_host(work: Work) -> float:
    def batch() -> float:
        wp.synchronize()
        return sum(once(work) for _ in range(BATCH)) / BATCH

    return statistics.median(batch() for _ in range(30))


def by_events(work: Work) -> float:
    import torch

    events = [torch.cuda.Event(enable_timing=True) for _ in range(12)]
    work()
    # The calls queue up behind this, so the host's time does not count.
    torch.cuda._sleep(50_000_000)
    for event in events:
        work()
        event.record()
    torch.cuda.synchronize()
    return statistics.median(float(a.elapsed_time(b)) for a, b in pairwise(events)) * 1e3


def beside_compute(name: str, count: int, timer: Callable[[Work], float]) -> dict[str, float]:
    cupy, view = importlib.import_module("cupy"), importlib.import_module("torch").from_dlpack
    return {
        key: checked(algorithm(own, cupy, name, count, view), timer)
        for key, own in libraries().items()
    }


def first_call(name: str, library: str) -> None:
    """Prints the time of a first call, in a process that has used the GPU and the library."""
    own, cupy = libraries()[library], importlib.import_module("cupy")
    case, x = algorithm(own, cupy, name, SMALL), cupy.zeros(1)
    own.unary_transform(d_in=x, d_out=x, op=own.OpKind.NEGATE, num_items=1)
    print(checked(case, once))


def first_calls(name: str, processes: int) -> dict[str, float]:
    """The first call in the last of so many processes, which start with empty caches."""
    times = {}
    for library in libraries():
        with tempfile.TemporaryDirectory() as cache:
            bare = os.environ | {"CUDA_CACHE_PATH": cache, "WARPITER_RUSTC": "no-such-rustc"}
            command = [*sys.orig_argv[:-1], "first", name, library]
            printed = [subprocess.check_output(command, env=bare) for _ in range(processes)]
        times[library] = float(printed[-1])
    return times


def beside_torch(name: str) -> dict[str, float]:
    import torch

    def random(*shape: int, dtype: Any) -> Any:
        return (torch.rand(shape, device="cuda") * 255 - 127 * dtype.is_signed).to(dtype)

    theirs: Callable[..., Any]
    ours: Callable[..., Any]
    if name == "bias-gelu":
        inputs = (
            random(1 << 15, 8192, dtype=torch.bfloat16) / 32,
            random(8192, dtype=torch.bfloat16) / 128,
        )
        out = torch.empty_like(inputs[0])

        def ours(a: Any, b: Any) -> Any:
            v = np.float32(a) + b
            return 0.5 * v * (1 + math.erf(v * 0.7071067811865476))

        def theirs(a: Any, b: Any) -> Any:
            return torch.nn.functional.gelu(a + b)
    elif name == "normalise":
        pixels = random(1024, 224, 224, 3, dtype=torch.uint8).permute(0, 3, 1, 2)
        inputs, out = (
            (pixels, random(3, 1, 1, dtype=torch.float32)),
            torch.empty(pixels.shape, device="cuda"),
        )

        def ours(a: Any, b: Any) -> Any:
            return (a - b) * 0.017

        def theirs(a: Any, b: Any) -> Any:
            return ((a - b) * 0.017).contiguous()
    else:
        inputs = (
            random(1 << 14, 1 << 14, dtype=torch.float32),
            random(1 << 14, 1 << 14, dtype=torch.float32).T,
        )
        ours, theirs, out = lambda a, b: a + b, lambda a, b: a + b, torch.empty_like(inputs[0])
    compiled = torch.compile(theirs)
    case = (
        lambda: wp.binary_transform(inputs[0], inputs[1], out, ours),
        lambda: torch.isclose(out, compiled(*inputs), 2e-2, 2e-2),
    )
    return {
        "warpiter": checked(case, by_events),
        "torch.compile": by_events(lambda: compiled(*inputs)),
    }


def on_cpu(name: str) -> dict[str, float]:
    def least(work: Work) -> float:
        return min(once(work) for _ in range(5))

    x = np.ones(ON_CPU, np.int32)
    ours = checked(algorithm(wp, np, name, ON_CPU), least)
    return {"warpiter": ours, "numpy": least(lambda: x.sum(dtype=np.int32))}


TIMERS: dict[str, Callable[[str], dict[str, float]]] = {
    "first": lambda name: first_calls(name, 1),
    "later": lambda name: first_calls(name, 2),
    "warm": lambda name: beside_compute(name, SMALL, on_host),
    "op": lambda name: beside_compute(name, LARGE >> 2 * (name == "merge-sort"), by_events),
    "more": lambda name: {
        "warpiter": checked(
            beyond_compute(importlib.import_module("cupy"), name, LARGE >> 2), by_events
        )
    },
    "map": beside_torch,
    "cpu": on_cpu,
}


def main() -> None:
    if not sys.argv[1:]:
        for name in "transform", "sum", "byte-scan", "select", "merge-sort":
            checked(algorithm(wp, np, name, SMALL), once)
        for name in "softmax", "by-index", "group", "expand", "join":
            checked(beyond_compute(np, name, SMALL), once)
    elif sys.argv[1] == "first":
        first_call(*sys.argv[2:])
    else:
        for line in sys.stdin:
            kind, name = line.strip().split("/")
            print(*(f"{key}={micros}" for key, micros in TIMERS[kind](name).items()), flush=True)


if __name__ == "__main__":
    main()
