"""The peers of the `transfer` suite, named on the command line.

Each line of input is a request: a direction, `pinned` or `pageable`, and a host layout of `f32`. It
gets one line of `peer=microseconds` pairs. Every output is checked.
"""

import statistics
import sys
import time
from collections.abc import Callable

import cupy
import torch

SECONDS = 0.3


def by_clock(work: Callable[[], object]) -> float:
    """The median of as many calls as fit in the time, less the first unless it is the only one."""
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times) * 1e6


def work_of(
    peer: str, upward: bool, host: torch.Tensor, device: torch.Tensor
) -> Callable[[], object]:
    if peer == "torch":
        return (lambda: device.copy_(host)) if upward else (lambda: host.copy_(device))
    array, on_gpu = host.numpy(), cupy.from_dlpack(device)
    if upward:
        return lambda: on_gpu.set(array)
    if array.flags.c_contiguous or array.flags.f_contiguous:
        return lambda: on_gpu.get(out=array)
    return lambda: array.__setitem__(..., on_gpu.get())


def main() -> None:
    for line in sys.stdin:
        direction, memory, *lists = line.split()
        shape, strides, [offset, length] = ([int(n) for n in text.split(",")] for text in lists)
        base = torch.empty(length, pin_memory=memory == "pinned").zero_()
        host, upward = base.as_strided(shape, strides, offset), direction == "up"
        answers = []
        for peer in sys.argv[1:]:
            expected = torch.rand(shape, device="cuda")
            device = torch.zeros_like(expected) if upward else expected
            if upward:
                spread = torch.zeros(length, device="cuda")
                spread.as_strided(shape, strides, offset).copy_(expected)
                base.copy_(spread)
            micros = by_clock(work_of(peer, upward, host, device))
            got = device if upward else base.cuda().as_strided(shape, strides, offset)
            if not torch.equal(got, expected):
                raise RuntimeError(f"the output of {peer} is wrong")
            answers.append(f"{peer}={micros}")
        print(" ".join(answers), flush=True)


if __name__ == "__main__":
    main()
