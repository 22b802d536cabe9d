"""Sorts. All are stable."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._native import run
from .._ops import SortOrder
from ..iterators import CountingIterator, DiscardIterator

if TYPE_CHECKING:
    from .._native import Communicator, _Input, _Op, _Stream


class DoubleBuffer:
    """Two arrays. A sort reads the current one and writes the other, which is then current."""

    def __init__(self, d_current: Any, d_alternate: Any) -> None:
        self.d_buffers = [d_current, d_alternate]
        #: The number of the current one.
        self.selector = 0

    def current(self) -> Any:
        """The array that has the items."""
        return self.d_buffers[self.selector]

    def alternate(self) -> Any:
        """The other."""
        return self.d_buffers[1 - self.selector]

    def __repr__(self) -> str:
        return f"<warpiter.DoubleBuffer whose array {self.selector} is current>"


def _is_descending(order: SortOrder | None) -> bool:
    if order is not None and not isinstance(order, SortOrder):
        raise TypeError(f"expected a SortOrder, not {type(order).__name__}")
    return order is SortOrder.DESCENDING


def _sort(
    name: str,
    inputs: tuple[object, ...],
    outputs: tuple[object, object],
    sizes: tuple[object, ...],
    stream: _Stream | None,
    axis: int | None = None,
    over: Communicator | None = None,
) -> None:
    """The first inputs are the keys and the values."""
    doubles = {own for own in inputs[:2] if isinstance(own, DoubleBuffer)}
    if doubles:
        keys, values = (
            own.alternate() if isinstance(own, DoubleBuffer) else output
            for own, output in zip(inputs, outputs, strict=False)
        )
        outputs = keys, values
        inputs = tuple(own.current() if isinstance(own, DoubleBuffer) else own for own in inputs)
    run(name, inputs, outputs, (), sizes, stream, None, axis, over)
    for double in doubles:
        double.selector = 1 - double.selector


def radix_sort(
    d_in_keys: _Input | DoubleBuffer,
    d_out_keys: _Input | None = None,
    *,
    d_in_values: _Input | DoubleBuffer | None = None,
    d_out_values: _Input | None = None,
    order: SortOrder | None = None,
    num_items: int | None = None,
    begin_bit: int | None = None,
    end_bit: int | None = None,
    axis: int | None = None,
    stream: _Stream | None = None,
    over: Communicator | None = None,
) -> None:
    """Sorts numbers, or each line along `axis`, with any values. -0 equals 0, and NaN is greatest."""
    if axis is not None and (begin_bit, end_bit) != (None, None):
        raise TypeError("a sort along an axis goes by all bits")
    sizes = num_items, _is_descending(order), begin_bit, end_bit
    inputs, outputs = (d_in_keys, d_in_values), (d_out_keys, d_out_values)
    _sort("radix sort", inputs, outputs, sizes, stream, axis, over)


def argsort(
    d_in_keys: _Input,
    d_out_indices: _Input,
    *,
    order: SortOrder | None = None,
    num_items: int | None = None,
    axis: int | None = None,
    stream: _Stream | None = None,
    over: Communicator | None = None,
) -> None:
    """Writes the indices of the keys in the order of `radix_sort`."""
    sizes = num_items, _is_descending(order)
    inputs, outputs = (d_in_keys, CountingIterator(0)), (DiscardIterator(), d_out_indices)
    run("argsort", inputs, outputs, (), sizes, stream, None, axis, over)


def merge_sort(
    d_in_keys: _Input,
    d_out_keys: _Input,
    op: _Op,
    *,
    d_in_values: _Input | None = None,
    d_out_values: _Input | None = None,
    num_items: int | None = None,
    axis: int | None = None,
    stream: _Stream | None = None,
    over: Communicator | None = None,
) -> None:
    """Sorts keys, or each line along `axis`, with any values. `op(a, b)` says if `a` is first."""
    inputs, outputs = (d_in_keys, d_in_values), (d_out_keys, d_out_values)
    run("merge sort", inputs, outputs, (op,), (num_items,), stream, None, axis, over)


def segmented_sort(
    d_in_keys: _Input | DoubleBuffer,
    d_out_keys: _Input | None = None,
    *,
    start_offsets_in: _Input,
    end_offsets_in: _Input,
    d_in_values: _Input | DoubleBuffer | None = None,
    d_out_values: _Input | None = None,
    order: SortOrder | None = None,
    num_items: int | None = None,
    num_segments: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """As `radix_sort`, within each segment. Slots that are in none stay as they are."""
    inputs = d_in_keys, d_in_values, start_offsets_in, end_offsets_in
    sizes = num_items, _is_descending(order), num_segments
    _sort("segmented sort", inputs, (d_out_keys, d_out_values), sizes, stream)


def top_k(
    d_in_keys: _Input,
    d_out_keys: _Input,
    *,
    d_in_values: _Input | None = None,
    d_out_values: _Input | None = None,
    k: int | None = None,
    order: SortOrder = SortOrder.DESCENDING,
    num_items: int | None = None,
    axis: int | None = None,
    stream: _Stream | None = None,
    over: Communicator | None = None,
) -> None:
    """Writes the first `k` keys and values that `radix_sort` would, or as many as there are slots.

    Along an `axis`, the outputs have the input's shape with `k` in place of that.
    """
    sizes = num_items, not _is_descending(order), k
    inputs, outputs = (d_in_keys, d_in_values), (d_out_keys, d_out_values)
    run("top k", inputs, outputs, (), sizes, stream, None, axis, over)
