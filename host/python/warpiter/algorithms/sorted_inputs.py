"""Jobs on inputs that are sorted by `comp`, or else as `radix_sort` sorts them."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import run

if TYPE_CHECKING:
    from .._native import _Input, _Op, _Stream


def lower_bound(
    d_data: _Input,
    d_values: _Input,
    d_out: _Input,
    *,
    comp: _Op | None = None,
    num_items: int | None = None,
    num_values: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the first index in `d_data` at which each value could go."""
    run("search", (d_data, d_values), (d_out,), (comp,), (num_items, num_values, 0), stream)


def upper_bound(
    d_data: _Input,
    d_values: _Input,
    d_out: _Input,
    *,
    comp: _Op | None = None,
    num_items: int | None = None,
    num_values: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the last index in `d_data` at which each value could go."""
    run("search", (d_data, d_values), (d_out,), (comp,), (num_items, num_values, 1), stream)


def merge(
    d_in_keys1: _Input,
    d_in_keys2: _Input,
    d_out_keys: _Input,
    *,
    d_in_values1: _Input | None = None,
    d_in_values2: _Input | None = None,
    d_out_values: _Input | None = None,
    comp: _Op | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the keys of both inputs in order, with any values. Of equals, the first's come first."""
    inputs = d_in_keys1, d_in_keys2, d_in_values1, d_in_values2
    run("merge", inputs, (d_out_keys, d_out_values), (comp,), (), stream)


def set_union(
    d_in1: _Input,
    d_in2: _Input,
    d_out: _Input,
    d_num_out: _Input,
    *,
    comp: _Op | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the items that either input has, and their number."""
    run("set", (d_in1, d_in2), (d_out, d_num_out), (comp,), (None, 0), stream)


def set_intersection(
    d_in1: _Input,
    d_in2: _Input,
    d_out: _Input,
    d_num_out: _Input,
    *,
    comp: _Op | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the items that both inputs have, and their number."""
    run("set", (d_in1, d_in2), (d_out, d_num_out), (comp,), (None, 1), stream)


def set_difference(
    d_in1: _Input,
    d_in2: _Input,
    d_out: _Input,
    d_num_out: _Input,
    *,
    comp: _Op | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the items that only the first input has, and their number."""
    run("set", (d_in1, d_in2), (d_out, d_num_out), (comp,), (None, 2), stream)


def set_symmetric_difference(
    d_in1: _Input,
    d_in2: _Input,
    d_out: _Input,
    d_num_out: _Input,
    *,
    comp: _Op | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the items that only one input has, and their number."""
    run("set", (d_in1, d_in2), (d_out, d_num_out), (comp,), (None, 3), stream)
