"""Lazy iterators. On a GPU they fuse into the kernel of the algorithm that reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, Self

from ._native import Iterator

if TYPE_CHECKING:
    from ._native import _Array, _Input, _Number, _Op


class ConstantIterator(Iterator):
    """One number, without end."""

    __slots__ = ()

    def __new__(cls, value: _Number) -> Self:
        return super().__new__(cls, "constant", value, ())


class CountingIterator(Iterator):
    """Item `i` is `start + i * step`, in the type of `start`. Leaving that's range is an error."""

    __slots__ = ()

    def __new__(cls, start: _Number = 0, step: _Number | None = None) -> Self:
        return super().__new__(cls, "counting", (start, step), ())


class TransformIterator(Iterator):
    """Item `i` is `transform_op(underlying[i])`."""

    __slots__ = ()

    def __new__(cls, underlying: _Input, transform_op: _Op) -> Self:
        return super().__new__(cls, "transform", transform_op, (underlying,))


class ZipIterator(Iterator):
    """Item `i` is the tuple of each part's. One of arrays can be an output too."""

    __slots__ = ()

    def __new__(cls, *parts: _Input) -> Self:
        if not parts:
            raise ValueError("a ZipIterator needs a part")
        return super().__new__(cls, "zip", None, parts)


class CacheModifiedInputIterator(Iterator):
    """An array's items, which a GPU loads with `ld.cs`, `ld.cg`, `ld.cv` or `ld.ca`."""

    __slots__ = ()

    def __new__(
        cls, array: _Array, modifier: Literal["stream", "global", "volatile", "all"] = "stream"
    ) -> Self:
        if modifier not in ("stream", "global", "volatile", "all"):
            raise ValueError(f"{modifier!r} is not 'stream', 'global', 'volatile' or 'all'")
        return super().__new__(cls, modifier, None, (array,))
