"""How one axis of an array is shared among the places along one axis of a grid."""

from collections.abc import Callable
from typing import NamedTuple


class Split(NamedTuple):
    """Where index `i` of `n` goes, among `p` places. `Split()` gives all of the axis to each."""

    grid_axis: int | None = None
    block: int | None = None
    mapper: Callable[[int], int] | None = None

    @classmethod
    def blocked(cls, grid_axis: int) -> "Split":
        """To `i // ceil(n / p)`. The last places can get none."""
        return cls(grid_axis)

    @classmethod
    def cyclic(cls, grid_axis: int) -> "Split":
        """To `i % p`."""
        return cls(grid_axis, 1)

    @classmethod
    def block_cyclic(cls, grid_axis: int, block: int) -> "Split":
        """To `i // block % p`."""
        return cls(grid_axis, block)

    @classmethod
    def mapped(cls, grid_axis: int, mapper: Callable[[int], int]) -> "Split":
        """To `mapper(i)`, which is asked when the partition is made."""
        return cls(grid_axis, mapper=mapper)
