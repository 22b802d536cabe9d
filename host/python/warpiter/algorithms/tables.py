"""Folds by index, groups by key, expansions and joins.

Where only the device knows the number of results, an output that is too short is an error. To
learn how many slots it needs, pass a `DiscardIterator` in its place.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import Index, run

if TYPE_CHECKING:
    from .._native import _Input, _Op, _Stream


def reduce_by_index(
    d_in_indices: _Input,
    d_in_values: _Input,
    d_table: _Input,
    op: _Op,
    *,
    any_order: bool = False,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Sets `d_table[index]` to `op(d_table[index], value)`, as if for each item in turn.

    `op` must be associative. `any_order` lets a slot take its values in any order, which is quicker
    for a sum of floats into a large table. Those can then differ from run to run.
    """
    sizes = num_items, bool(any_order)
    run("reduce by index", (d_in_indices, d_in_values), (d_table,), (op,), sizes, stream)


def group_reduce(
    d_in_keys: _Input,
    d_in_values: _Input,
    d_out_keys: _Input,
    d_out_values: _Input,
    d_num_groups_out: _Input,
    op: _Op,
    *,
    sorted: bool = False,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes each distinct key and the fold of its values, and their number.

    The keys can be in any order. The groups come in one that repeats on a device, or else by key.
    """
    outputs, sizes = (d_out_keys, d_out_values, d_num_groups_out), (num_items, bool(sorted))
    run("group reduce", (d_in_keys, d_in_values), outputs, (op,), sizes, stream)


def expand(
    d_in: _Input,
    d_out: _Input,
    d_num_items_out: _Input,
    count: _Op,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the pairs `(v, k)` for each item `v` and each `k` below `count(v)`, and their number."""
    run("expand", (d_in,), (d_out, d_num_items_out), (count,), (num_items,), stream)


class HashIndex:
    """The rows that have each key of a column. It is built once, and probed any number of times.

    A key is a number, or a tuple or a struct of up to 16 bytes. -0 equals 0, and NaN equals NaN.
    """

    __slots__ = ("_own",)

    def __init__(self, own: Index) -> None:
        self._own = own

    @classmethod
    def build(
        cls, d_in_keys: _Input, num_items: int | None = None, stream: _Stream | None = None
    ) -> HashIndex:
        """The index of fewer than 2**32 keys, with its own copy of them. A row is a key's place."""
        return cls(Index(d_in_keys, num_items, stream))

    def contains(
        self,
        d_in_keys: _Input,
        d_out: _Input,
        num_items: int | None = None,
        stream: _Stream | None = None,
    ) -> None:
        """Writes whether any row has each key."""
        self._own.probe("contains", d_in_keys, (d_out,), num_items, stream)

    def find(
        self,
        d_in_keys: _Input,
        d_out: _Input,
        num_items: int | None = None,
        stream: _Stream | None = None,
    ) -> None:
        """Writes the first row that has each key, or -1."""
        self._own.probe("find", d_in_keys, (d_out,), num_items, stream)

    def join(
        self,
        d_in_keys: _Input,
        d_out: _Input,
        d_num_pairs_out: _Input,
        num_items: int | None = None,
        stream: _Stream | None = None,
    ) -> None:
        """Writes each pair of a key's place and a row that has it, in order, and their number."""
        self._own.probe("join", d_in_keys, (d_out, d_num_pairs_out), num_items, stream)

    def left_join(
        self,
        d_in_keys: _Input,
        d_out: _Input,
        d_num_pairs_out: _Input,
        num_items: int | None = None,
        stream: _Stream | None = None,
    ) -> None:
        """As `join`, and with the pair `(place, -1)` for each key that no row has."""
        self._own.probe("left_join", d_in_keys, (d_out, d_num_pairs_out), num_items, stream)

    def __repr__(self) -> str:
        return repr(self._own)
