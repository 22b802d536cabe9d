"""The peers of the `jobs` suite, on data of the same sizes and kinds as the examples have.

Each line of input names a job. It gets one line of `peer=microseconds` pairs. Every output is checked.
"""

import math
import statistics
import sys
import time
from collections.abc import Callable

import torch

SECONDS = 0.3
Work = Callable[[], torch.Tensor]
# Each way to do the work by its name, and a test of the result.
Job = tuple[dict[str, Work], Callable[[torch.Tensor], bool]]


def by_clock(work: Work) -> float:
    """The median of as many calls as fit in the time."""
    times: list[float] = []
    while sum(times) < SECONDS:
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def both_modes(work: Work) -> dict[str, Work]:
    return {"torch": work, "torch.compile": torch.compile(work)}


def segments(count: int, longest: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The offsets of random segments, and the segment of each item."""
    lengths = torch.randint(longest + 1, (count,))
    offsets = torch.cat([lengths.new_zeros(1), lengths.cumsum(0)])
    return offsets.int(), torch.repeat_interleave(lengths)


def jagged() -> Job:
    offsets, owners = segments(20_000_000, 15)
    values = torch.randint(-1000, 1001, owners.shape).float()
    maxima = [values]

    def by_segments() -> torch.Tensor:
        maxima[0] = torch.segment_reduce(values, "max", offsets=offsets, unsafe=True)
        return torch.segment_reduce(values, "sum", offsets=offsets, unsafe=True)

    def by_scatter() -> torch.Tensor:
        least = values.new_full((len(offsets) - 1,), -math.inf)
        maxima[0] = least.scatter_reduce_(0, owners, values, "amax")
        return torch.zeros_like(least).index_add_(0, owners, values)

    @torch.compile
    def by_padding() -> torch.Tensor:
        """This form is told that no list has more than 15 items."""
        index = offsets[:-1, None] + torch.arange(15, dtype=torch.int32, device="cuda")
        padded, used = values[index.clamp(max=len(values) - 1)], index < offsets[1:, None]
        maxima[0] = padded.where(used, -math.inf).amax(1)
        return padded.where(used, 0).sum(1)

    def is_right(found: torch.Tensor) -> bool:
        sums = torch.zeros_like(found).index_add_(0, owners, values)
        most = torch.full_like(sums, -math.inf).scatter_reduce_(0, owners, values, "amax")
        return bool(torch.equal(found, sums) and torch.equal(maxima[0], most))

    ways = {"segment_reduce": by_segments, "scatter": by_scatter, "torch.compile": by_padding}
    return ways, is_right


def frames() -> Job:
    pixels = torch.randint(256, (64, 1080, 6144), dtype=torch.uint8)
    mean = torch.tensor([123.7, 116.3, 103.5]).view(3, 1, 1)
    scale = 1 / torch.tensor([58.4, 57.1, 57.4]).view(3, 1, 1)

    def work() -> torch.Tensor:
        planar = pixels[..., : 3 * 1920].unflatten(2, (1920, 3)).permute(0, 3, 1, 2)
        return (
            planar.to(torch.float32, memory_format=torch.contiguous_format).sub_(mean).mul_(scale)
        )

    def is_right(found: torch.Tensor) -> bool:
        planes = ((pixels[..., c : 3 * 1920 : 3] - mean[c]) * scale[c] for c in range(3))
        return found.is_contiguous() and all(
            torch.allclose(found[:, c], plane, atol=1e-5) for c, plane in enumerate(planes)
        )

    return both_modes(work), is_right


def sparse() -> Job:
    side = 4_000_000
    starts, rows = segments(side, 63)
    columns = torch.randint(side, rows.shape, dtype=torch.int32)
    values, x = (torch.randint(-9, 10, shape).float() for shape in (rows.shape, (side,)))
    matrix = torch.sparse_csr_tensor(starts, columns, values, (side, side), check_invariants=False)
    expected = torch.zeros(side).index_add_(0, rows, values * x[columns])
    return {"torch": lambda: matrix @ x}, lambda found: bool(torch.equal(found, expected))


def kv_cache() -> Job:
    used = torch.rand(64, 2, 8, 4096, 128, dtype=torch.float16)[:, 1, :, :3000].permute(2, 0, 1, 3)
    host = torch.zeros(used.shape, dtype=torch.float16, device="cpu", pin_memory=True)
    return (
        {"torch": lambda: host.copy_(used, non_blocking=True)},
        lambda found: bool(torch.equal(found.cuda(), used)),
    )


def monte_carlo() -> Job:
    points = 1 << 30

    def work() -> torch.Tensor:
        x, y = torch.rand(points, device="cuda"), torch.rand(points, device="cuda")
        return (x * x + y * y < 1).sum()

    return both_modes(work), lambda inside: abs(4 * int(inside) / points - math.pi) < 2.5e-4


def main() -> None:
    torch.set_default_device("cuda")
    jobs = {job.__name__: job for job in (jagged, frames, sparse, kv_cache, monte_carlo)}
    for line in sys.stdin:
        peers, is_right = jobs[line.strip()]()
        answers = []
        for peer, call in peers.items():
            # torch.compile can compile again at the second call.
            for _ in range(3):
                found = call()
            torch.cuda.synchronize()
            if not is_right(found):
                raise RuntimeError(f"the output of {peer} is wrong")
            answers.append(f"{peer}={by_clock(call)}")
        print(" ".join(answers), flush=True)


if __name__ == "__main__":
    main()
