"""Selections. Each keeps its input's order, and leaves the slots after its count as they were."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import run
from .._ops import OpKind

if TYPE_CHECKING:
    from .._native import _Input, _Op, _Stream


def select(
    d_in: _Input,
    d_out: _Input,
    d_num_selected_out: _Input,
    cond: _Op,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Keeps the items for which `cond` holds, and writes their number."""
    run("select", (d_in,), (d_out, d_num_selected_out), (cond,), (num_items,), stream)


def three_way_partition(
    d_in: _Input,
    d_first_part_out: _Input,
    d_second_part_out: _Input,
    d_unselected_out: _Input,
    d_num_selected_out: _Input,
    select_first_part_op: _Op,
    select_second_part_op: _Op,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Sends each item to the part of the first op that holds, and writes the first two's sizes."""
    outputs = d_first_part_out, d_second_part_out, d_unselected_out, d_num_selected_out
    ops = select_first_part_op, select_second_part_op
    run("partition", (d_in,), outputs, ops, (num_items,), stream)


def unique_by_key(
    d_in_keys: _Input,
    d_in_items: _Input | None,
    d_out_keys: _Input,
    d_out_items: _Input | None,
    d_out_num_selected: _Input,
    op: _Op = OpKind.EQUAL_TO,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Keeps the first key and item of each run of keys that `op` finds equal, and counts them."""
    outputs = d_out_keys, d_out_items, d_out_num_selected
    run("unique", (d_in_keys, d_in_items), outputs, (op,), (num_items,), stream)
