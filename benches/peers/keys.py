"""The peer of the `keys` suite for sums in any order: PyTorch's `index_add_`.

Each line of input has a distribution, the bytes of an index, and the numbers of rows and of bins. It
gets one line with the peer's microseconds.
"""

import statistics
import sys

import torch


def time_case(kind: str, index_bytes: int, rows: int, bins: int) -> float:
    draws = torch.rand(rows, dtype=torch.float64, device="cuda")
    ranks = ((bins + 1.0) ** draws).long() - 1
    at = ranks * 2_654_435_761 % bins if kind == "zipf" else (draws * bins).long()
    at = (at.sort().values if kind == "sorted" else at).to(
        torch.int32 if index_bytes == 4 else torch.int64
    )
    values, table = torch.rand(rows, device="cuda"), torch.zeros(bins, device="cuda")
    events = [[torch.Event(enable_timing=True) for _ in range(2)] for _ in range(3)]
    for start, end in events:
        start.record()
        table.index_add_(0, at, values)
        end.record()
    torch.cuda.synchronize()
    return statistics.median(float(start.elapsed_time(end)) for start, end in events) * 1e3


def main() -> None:
    for line in sys.stdin:
        kind, *numbers = line.split()
        print(f"torch={time_case(kind, *map(int, numbers))}", flush=True)


if __name__ == "__main__":
    main()
