"""The Python peers of the `copy` and `python` suites, named on the command line.

Each line of input is a request, and gets one line of `peer=microseconds` pairs. A peer that cannot
express a layout is left out. Every output is checked.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# JAX must leave memory for the others, and for the process that times warpiter.
os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_ENABLE_X64"] = "1"

import torch

ROUNDS = 7
WORDS = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


@dataclass
class Side:
    """A layout, in words."""

    shape: list[int]
    strides: list[int]
    offset: int

    def axes(self) -> list[tuple[int, int]]:
        return list(zip(self.shape, self.strides, strict=True))

    def flipped(self) -> list[int]:
        return [axis for axis, stride in enumerate(self.strides) if stride < 0]

    def length(self) -> int:
        return (
            self.offset + 1 + sum((extent - 1) * max(stride, 0) for extent, stride in self.axes())
        )

    def forwards(self, base: torch.Tensor) -> torch.Tensor:
        """Its items in `base`, with the axes that go backwards turned around."""
        lowest = self.offset + sum((extent - 1) * min(stride, 0) for extent, stride in self.axes())
        return base.as_strided(self.shape, [abs(stride) for stride in self.strides], lowest)

    def items(self, base: torch.Tensor) -> torch.Tensor:
        return self.forwards(base).flip(self.flipped()) if self.flipped() else self.forwards(base)

    def order(self) -> list[int]:
        """The axes from slowest to fastest."""
        return sorted(range(len(self.shape)), key=lambda axis: -abs(self.strides[axis]))

    def is_dense(self) -> bool:
        """Whether the items fill one block, in any order and perhaps repeated."""
        size = 1
        for stride, extent in sorted((abs(stride), extent) for extent, stride in self.axes()):
            if stride != 0 and extent > 1:
                if stride != size:
                    return False
                size *= extent
        return True


@dataclass
class Copy:
    source: Side
    target: Side
    x: torch.Tensor
    y: torch.Tensor
    # The last axis is the words of an item.
    is_split: bool

    def check(self, got: torch.Tensor) -> None:
        if not torch.equal(got, self.source.items(self.x)):
            raise RuntimeError("a peer's output is wrong")

    def in_target_order(self) -> tuple[list[int], list[int]] | None:
        """For peers that return a new dense array: its axes, and the way back to the shape's."""
        if self.target.flipped() or not self.target.is_dense():
            return None
        order = self.target.order()
        return order, [order.index(axis) for axis in range(len(order))]

    def is_complex(self) -> bool:
        """Whether an item is two 8-byte words, which PyTorch and CuPy can move as one."""
        return self.is_split and self.x.element_size() == 8 and self.source.shape[-1] == 2


def by_events(work: Callable[[], object]) -> float:
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(2 + ROUNDS)]
    for start, end in events:
        start.record()
        work()
        end.record()
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in events[2:]) * 1e3


def between_tensors(
    copy: Copy, move: Callable[[torch.Tensor, torch.Tensor], object]
) -> float | None:
    if copy.source.flipped() or copy.target.flipped():
        return None
    x, y = copy.source.forwards(copy.x), copy.target.forwards(copy.y)
    if copy.is_complex():
        x, y = (torch.view_as_complex(side.view(torch.float64)) for side in (x, y))
    micros = by_events(lambda: move(x, y))
    copy.check(copy.target.items(copy.y))
    return micros


def with_torch(copy: Copy) -> float | None:
    return between_tensors(copy, lambda x, y: y.copy_(x))


def with_warpiter(copy: Copy) -> float | None:
    import warpiter

    return between_tensors(copy, warpiter.copy)


def with_cupy(copy: Copy) -> float | None:
    import cupy

    def view(side: Side, base: torch.Tensor) -> Any:
        flat = cupy.from_dlpack(base)
        shape, strides = side.shape, [stride * flat.itemsize for stride in side.strides]
        first = flat.data + side.offset * flat.itemsize
        if copy.is_complex():
            return cupy.ndarray(shape[:-1], cupy.complex128, first, strides[:-1])
        return cupy.ndarray(shape, flat.dtype, first, strides)

    x, y = view(copy.source, copy.x), view(copy.target, copy.y)
    micros = by_events(lambda: cupy.copyto(y, x))
    copy.check(copy.target.items(copy.y))
    return micros


def with_torch_compile(copy: Copy) -> float | None:
    orders = copy.in_target_order()
    if orders is None or copy.source.flipped():
        return None
    torch.compiler.reset()
    x = copy.source.forwards(copy.x).permute(orders[0])
    clone = torch.compile(lambda x: x.clone(memory_format=torch.contiguous_format), dynamic=False)
    got = clone(x)
    # The compiler may drop a clone that changes nothing, and then there is no copy to time.
    if got.data_ptr() == x.data_ptr() or not got.is_contiguous():
        return None
    copy.check(got.permute(orders[1]))
    del got
    return by_events(lambda: clone(x))


def with_jax(copy: Copy) -> float | None:
    import jax

    source, orders = copy.source, copy.in_target_order()
    if orders is None or not source.is_dense():
        return None
    own = source.order()
    distinct = tuple(slice(None if stride else 1) for stride in source.strides)
    dense = (
        source.forwards(copy.x)[distinct].permute(own).clone(memory_format=torch.contiguous_format)
    )
    torch.cuda.synchronize()
    x = jax.dlpack.from_dlpack(dense)

    @jax.jit
    def rearrange(x: Any) -> Any:
        x = jax.lax.rev(
            x.transpose([own.index(axis) for axis in range(len(own))]), source.flipped()
        )
        return jax.numpy.broadcast_to(x, source.shape).transpose(orders[0])

    got = rearrange(x).block_until_ready()
    if got.unsafe_buffer_pointer() == x.unsafe_buffer_pointer():
        return None
    copy.check(torch.from_dlpack(got).permute(orders[1]))
    del got

    # Its stream is its own, so it is timed by the clock: what 8 more queued calls add.
    def queue(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls - 1):
            rearrange(x)
        rearrange(x).block_until_ready()
        return time.perf_counter() - start

    queue(10)
    return (min(queue(10) for _ in range(3)) - min(queue(2) for _ in range(3))) / 8 * 1e6


PEERS = {
    "warpiter": with_warpiter,
    "torch": with_torch,
    "cupy": with_cupy,
    "jax": with_jax,
    "torch.compile": with_torch_compile,
}


def numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",") if number]


def time_copy(peers: list[str], item: str, shape: str, *sides: str) -> dict[str, float | None]:
    word = max(word for word in WORDS if int(item) % word == 0)
    words = int(item) // word
    split = [words] if words > 1 else []
    source, target = (
        Side(
            numbers(shape) + split,
            [s * words for s in numbers(strides)] + [1] * len(split),
            int(offset) * words,
        )
        for strides, offset in (sides[:2], sides[2:])
    )
    x = torch.randint(256, (source.length() * word,), dtype=torch.uint8, device="cuda").view(
        WORDS[word]
    )
    copy = Copy(source, target, x, x.new_empty(target.length()), bool(split))
    times = {}
    for peer in peers:
        copy.y.zero_()
        times[peer] = PEERS[peer](copy)
    return times


def time_sum(peers: list[str], shape: str, axes: str) -> dict[str, float | None]:
    if "torch" not in peers:
        return {}
    x, over = (
        torch.randint(-4, 5, numbers(shape), dtype=torch.float32, device="cuda"),
        numbers(axes),
    )
    y = torch.sum(x, over).fill_(float("nan"))
    micros = by_events(lambda: torch.sum(x, over, out=y))
    if not torch.equal(y, x.int().sum(over).float()):
        raise RuntimeError("the output of torch.sum is wrong")
    return {"torch": micros}


def main() -> None:
    for line in sys.stdin:
        kind, *fields = line.rstrip("\n").split("\t")
        times = (
            time_copy(sys.argv[1:], *fields) if kind == "copy" else time_sum(sys.argv[1:], *fields)
        )
        torch.cuda.empty_cache()
        print(" ".join(f"{peer}={micros}" for peer, micros in times.items() if micros), flush=True)


if __name__ == "__main__":
    main()
