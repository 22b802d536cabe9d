"""Lazy iterators. On a GPU they fuse into the kernel of the algorithm that uses them.

`iterator + n` is one that starts `n` items later.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import reduce
from types import FunctionType
from typing import TYPE_CHECKING, Literal, Self

from ._native import Iterator
from ._structs import is_struct_class

if TYPE_CHECKING:
    from ._native import _Array, _Initial, _Input, _Number, _Op


def _is_scalar_type(kind: object) -> bool:
    """Whether it is one of NumPy's types of numbers, and not an abstract one such as `floating`."""
    is_numpys = isinstance(kind, type) and kind.__module__ == "numpy"
    return is_numpys and getattr(kind, "__name__", "").endswith((*"0123456789", "bool", "bool_"))


def _annotated(op: object, is_result: bool) -> object:
    """The type that a function gives its result or its argument, if that is one of an item."""
    if not isinstance(op, FunctionType) or not (notes := op.__annotations__):
        return None
    kind = notes.get("return" if is_result else next(iter(op.__code__.co_varnames), ""))
    if isinstance(kind, str):
        first, *rest = kind.split(".")
        kind = reduce(lambda own, name: getattr(own, name, None), rest, op.__globals__.get(first))
    return kind if _is_scalar_type(kind) or is_struct_class(kind) else None


class ConstantIterator(Iterator):
    """One number, tuple or struct, without end."""

    __slots__ = ()

    def __new__(cls, value: _Initial) -> Self:
        return super().__new__(cls, "constant", value, ())


class CountingIterator(Iterator):
    """Item `i` is `start + i * step`, in the type of `start`. Leaving that's range is an error."""

    __slots__ = ()

    def __new__(cls, start: _Number = 0, step: _Number | None = None) -> Self:
        return super().__new__(cls, "counting", (start, step), ())


class TransformIterator(Iterator):
    """Item `i` is `transform_op(underlying[i])`."""

    __slots__ = ()

    def __new__(
        cls, underlying: _Input, transform_op: _Op, value_type: object = None, is_input: bool = True
    ) -> Self:
        """Items are converted to `value_type`, or else to any NumPy type or struct that the op's
        annotation gives them. Without either, their type is inferred."""
        kind = "transform" if is_input else "transform output"
        value_type = _annotated(transform_op, is_input) if value_type is None else value_type
        if value_type is None:
            return super().__new__(cls, kind, transform_op, (underlying,))
        dtype = (
            value_type if _is_scalar_type(value_type) else getattr(value_type, "dtype", value_type)
        )
        inner = Iterator(kind, transform_op, (underlying,))
        return super().__new__(cls, "cast" if is_input else "cast output", dtype, (inner,))


class TransformOutputIterator(TransformIterator):
    """An output that writes `transform_op(item)` to `underlying`."""

    __slots__ = ()

    def __new__(
        cls, underlying: _Input, transform_op: _Op, output_value_type: object = None
    ) -> Self:
        return super().__new__(cls, underlying, transform_op, output_value_type, is_input=False)


class ZipIterator(Iterator):
    """Item `i` is the tuple of each part's. One of outputs is an output too."""

    __slots__ = ()

    def __new__(cls, *parts: _Input | list[_Input] | tuple[_Input, ...]) -> Self:
        own: Sequence[object] = parts
        if len(parts) == 1 and isinstance(parts[0], list | tuple):
            own = parts[0]
        if not own:
            raise ValueError("a ZipIterator needs a part")
        return super().__new__(cls, "zip", None, own)


class CacheModifiedInputIterator(Iterator):
    """An array's items, which a GPU loads with `ld.cs`, `ld.cg`, `ld.cv` or `ld.ca`."""

    __slots__ = ()

    def __new__(
        cls, array: _Array, modifier: Literal["stream", "global", "volatile", "all"] = "stream"
    ) -> Self:
        if modifier not in ("stream", "global", "volatile", "all"):
            raise ValueError(f"{modifier!r} is not 'stream', 'global', 'volatile' or 'all'")
        return super().__new__(cls, modifier, None, (array,))


class DiscardIterator(Iterator):
    """An output without end, which takes any item and keeps none. As an input it has zeros."""

    __slots__ = ()

    def __new__(cls, reference_iterator: object = None) -> Self:
        return super().__new__(cls, "discard", None, ())


class PermutationIterator(Iterator):
    """Item or slot `i` is `values[indices[i]]`. An index that is out of range is an IndexError."""

    __slots__ = ()

    def __new__(cls, values: _Input, indices: _Input) -> Self:
        return super().__new__(cls, "permutation", None, (values, indices))


class ReverseIterator(Iterator):
    """Goes backwards from the last item. One that has a `+`, or no end, does so from its first."""

    __slots__ = ()

    def __new__(cls, underlying: _Input) -> Self:
        return super().__new__(cls, "reverse", None, (underlying,))


class ShuffleIterator(Iterator):
    """The indices below `num_items` in a random order, which is the same on every device."""

    __slots__ = ()

    def __new__(cls, num_items: int, seed: int = 0) -> Self:
        count, key = operator.index(num_items), operator.index(seed) % (1 << 63)
        if not 0 < count <= 1 << 62:
            raise ValueError(f"{count} items cannot be shuffled")
        half = max(4, ((count - 1).bit_length() + 1) // 2)
        mask = (1 << half) - 1

        def shuffled(index: int) -> int:
            """A Feistel network permutes a power of four, and is applied until it hits the range."""
            left, right = int(index) >> half, int(index) & mask
            while True:
                for turn in range(8):
                    mixed = (right ^ (key + turn * 0x1F3D5B79A2C4E687)) * 0x5851F42D4C957F2D
                    mixed = (mixed ^ (mixed >> 32)) * 0x2545F4914F6CDD1D
                    left, right = right, left ^ (mixed >> 32 & mask)
                if (left << half | right) < count:
                    return left << half | right

        return super().__new__(cls, "transform", shuffled, (Iterator("indices", count, ()),))
