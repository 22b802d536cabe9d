"""The peers of the `groups` suite, named on the command line: `torch` and `torch.compile`.

Each line of input has a case's name, its two extents, and whether to time it from an idle stream. It
gets one line of `peer=microseconds` pairs. The compiled form's output must be the eager one's.
"""

import statistics
import sys
from collections.abc import Callable

import torch
from torch.nn import functional

Work = Callable[[torch.Tensor], torch.Tensor]


def by_events(work: Work, x: torch.Tensor, is_idle: bool) -> float:
    rounds = 101 if is_idle else 5
    events = [[torch.Event(enable_timing=True) for _ in range(2)] for _ in range(rounds)]
    for start, end in events:
        if is_idle:
            torch.cuda.synchronize()
        start.record()
        work(x)
        end.record()
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in events) * 1e3


def find_work(kind: str, width: int, dtype: torch.dtype) -> Work:
    gain, bias = torch.rand(2, width, dtype=dtype, device="cuda")
    if kind.startswith("top-"):
        k = int(kind.removeprefix("top-"))
        return lambda x: x.topk(k).values
    works: dict[str, Work] = {
        "softmax": lambda x: x.softmax(1),
        "layer-norm": lambda x: functional.layer_norm(x, [width], gain, bias),
        "rms-norm": lambda x: functional.rms_norm(x, [width], gain, 1e-5),
        "sum": lambda x: x.sum(1),
        "max": lambda x: x.amax(1),
        "argmax": lambda x: x.argmax(1),
        "scan-rows": lambda x: x.cumsum(1),
        "scan-columns": lambda x: x.cumsum(0),
        "sort": lambda x: x.sort(descending=True).values,
        "window-sum": lambda x: x.unfold(0, width, 1).sum(1),
        "max-3x3": lambda x: functional.max_pool2d(x[None], 3, 1),
    }
    return works[kind]


def time_case(name: str, count: int, width: int, is_idle: bool) -> dict[str, float]:
    kind, item, _ = name.split("/")
    # PyTorch has no norms of jagged rows, and its windows cost more the wider they are.
    if count == 0 or (kind == "window-sum" and width > 100):
        return {}
    dtype = torch.float32 if item == "f32" else torch.bfloat16
    x = torch.randn([count] if kind == "window-sum" else [count, width], dtype=dtype, device="cuda")
    eager, times = find_work(kind, width, dtype), {}
    expected = eager(x).float()
    for peer in sys.argv[1:]:
        torch.compiler.reset()
        work = eager if peer == "torch" else torch.compile(eager, dynamic=False)
        # PyTorch's eager scans round every partial sum of `bf16`, so the two forms drift apart.
        error = (work(x).float() - expected).abs().max() / expected.abs().max()
        if error > 0.05 and not (kind.startswith("scan") and item == "bf16"):
            raise RuntimeError(f"{name}: the output of {peer} is wrong")
        times[peer] = by_events(work, x, is_idle)
    return times


def main() -> None:
    for line in sys.stdin:
        name, count, width, is_idle = line.split()
        times = time_case(name, int(count), int(width), is_idle == "1")
        print(" ".join(f"{peer}={micros}" for peer, micros in times.items()), flush=True)


if __name__ == "__main__":
    main()
