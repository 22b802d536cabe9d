"""Transforms, reductions, scans and histograms."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._native import run
from .._ops import Determinism, OpKind

if TYPE_CHECKING:
    from .._native import Communicator, _Initial, _Input, _Number, _Op, _Stream


def unary_transform(
    d_in: _Input,
    d_out: _Input,
    op: _Op,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Sets `d_out[i]` to `op(d_in[i])`."""
    run("transform", (d_in,), (d_out,), (op,), (num_items,), stream)


def binary_transform(
    d_in1: _Input,
    d_in2: _Input,
    d_out: _Input,
    op: _Op,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Sets `d_out[i]` to `op(d_in1[i], d_in2[i])`."""
    run("transform", (d_in1, d_in2), (d_out,), (op,), (num_items,), stream)


def reduce_into(
    d_in: _Input,
    d_out: _Input,
    op: _Op,
    num_items: int | None = None,
    h_init: _Initial | None = None,
    stream: _Stream | None = None,
    *,
    axis: int | None = None,
    determinism: Determinism = Determinism.RUN_TO_RUN,
    over: Communicator | None = None,
) -> None:
    """Folds `h_init` and the items into `d_out[0]`, or each line along `axis` into its own slot.

    `op` must be associative. It works in the type of `h_init`, if that has one, and else in the
    common type of input and output. With `num_items=0` and no `h_init`, it writes nothing.
    """
    is_portable = determinism == Determinism.GPU_TO_GPU
    if is_portable and axis is not None:
        raise ValueError("a fold along an axis repeats its bits only on one device")
    if num_items != 0 or h_init is not None or over is not None:
        name = "reduce in pairs" if is_portable else "reduce"
        run(name, (d_in,), (d_out,), (op,), (num_items,), stream, h_init, axis, over)


def inclusive_scan(
    d_in: _Input,
    d_out: _Input,
    op: _Op,
    init_value: _Initial | None = None,
    num_items: int | None = None,
    stream: _Stream | None = None,
    *,
    axis: int | None = None,
    over: Communicator | None = None,
) -> None:
    """Sets `d_out[i]` to the fold of `init_value` and `d_in[: i + 1]`, or so along `axis`."""
    run("inclusive scan", (d_in,), (d_out,), (op,), (num_items,), stream, init_value, axis, over)


def exclusive_scan(
    d_in: _Input,
    d_out: _Input,
    op: _Op,
    init_value: _Initial,
    num_items: int | None = None,
    stream: _Stream | None = None,
    *,
    axis: int | None = None,
    over: Communicator | None = None,
) -> None:
    """Sets `d_out[i]` to the fold of `init_value` and `d_in[:i]`, or so along `axis`."""
    run("exclusive scan", (d_in,), (d_out,), (op,), (num_items,), stream, init_value, axis, over)


def segmented_reduce(
    d_in: _Input,
    d_out: _Input,
    *,
    start_offsets_in: _Input,
    end_offsets_in: _Input,
    op: _Op,
    h_init: _Initial | None = None,
    num_segments: int | None = None,
    max_segment_size: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Sets `d_out[i]` to the fold of `h_init` and `d_in[start_offsets_in[i] : end_offsets_in[i]]`.

    The work is shared evenly whatever the lengths are, so `max_segment_size` is not needed.
    """
    inputs = d_in, start_offsets_in, end_offsets_in
    run("segmented reduce", inputs, (d_out,), (op,), (None, num_segments), stream, h_init)


def reduce_by_key(
    d_in_keys: _Input,
    d_in_values: _Input,
    d_out_keys: _Input,
    d_out_values: _Input,
    d_num_runs_out: _Input,
    op: _Op,
    *,
    equal: _Op = OpKind.EQUAL_TO,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """Writes the first key and the fold of the values of each run of equal keys, and their number."""
    outputs = d_out_keys, d_out_values, d_num_runs_out
    run("keyed reduce", (d_in_keys, d_in_values), outputs, (op, equal), (num_items,), stream)


def inclusive_scan_by_key(
    d_in_keys: _Input,
    d_in_values: _Input,
    d_out: _Input,
    op: _Op,
    *,
    equal: _Op = OpKind.EQUAL_TO,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """As `inclusive_scan` of the values, afresh in each run of equal keys."""
    run("keyed scan", (d_in_values, d_in_keys), (d_out,), (op, equal), (num_items, 0), stream)


def exclusive_scan_by_key(
    d_in_keys: _Input,
    d_in_values: _Input,
    d_out: _Input,
    op: _Op,
    init_value: _Initial,
    *,
    equal: _Op = OpKind.EQUAL_TO,
    num_items: int | None = None,
    stream: _Stream | None = None,
) -> None:
    """As `exclusive_scan` of the values, afresh in each run of equal keys."""
    inputs = d_in_values, d_in_keys
    run("keyed scan", inputs, (d_out,), (op, equal), (num_items, 1), stream, init_value)


def histogram_even(
    d_samples: _Input,
    d_histogram: _Input,
    *,
    lower_level: _Number,
    upper_level: _Number,
    num_output_levels: int | None = None,
    num_samples: int | None = None,
    stream: _Stream | None = None,
    over: Communicator | None = None,
) -> None:
    """Counts the samples in equal parts of the range from `lower_level` up to `upper_level`.

    There is a part for each slot of `d_histogram`, or else one fewer than `num_output_levels`.
    """
    sizes = num_samples, None if num_output_levels is None else num_output_levels - 1
    levels = lower_level, upper_level
    run("histogram", (d_samples,), (d_histogram,), (), sizes, stream, levels, None, over)
