"""Maps, folds and scans within each group of a sequence."""

from __future__ import annotations

from types import FunctionType
from typing import TYPE_CHECKING, Any

from .._native import run_chain
from .._ops import OpKind

if TYPE_CHECKING:
    from .._native import _Initial, _Input, _Link, _Op, _Stream


def _arity(op: _Op) -> int:
    """How many arguments an op needs. One that does not say takes one."""
    if isinstance(op, OpKind):
        return 1 if op >= OpKind.IDENTITY else 2
    if isinstance(op, FunctionType):
        return max(op.__code__.co_argcount - len(op.__defaults__ or ()), 1)
    if isinstance(count := getattr(op, "nin", None), int):
        return count
    import inspect

    try:
        parameters = inspect.signature(op).parameters.values()
    except (TypeError, ValueError):
        return 1
    required = [
        own.kind <= own.POSITIONAL_OR_KEYWORD for own in parameters if own.default is own.empty
    ]
    return max(sum(required), 1)


def _first_least(a: Any, b: Any) -> Any:
    return b if b[1] < a[1] or (a[1] != a[1] and b[1] == b[1]) else a


def _first_greatest(a: Any, b: Any) -> Any:
    return b if b[1] > a[1] or (a[1] != a[1] and b[1] == b[1]) else a


class Groups:
    """A sequence in groups, from `rows`, `segments` or `lanes`. It is lazy until `store`.

    An op of several arguments gets the parts of each item, so `lambda v, total:` takes a pair.
    """

    __slots__ = ("_groups", "_links")

    def __init__(self, groups: tuple[str, _Input, object], links: tuple[_Link, ...] = ()) -> None:
        self._groups, self._links = groups, links

    def _then(
        self, name: str, first: object = None, second: object = None, arity: int = 1
    ) -> Groups:
        return Groups(self._groups, (*self._links, (name, first, second, arity)))

    def map(self, op: _Op) -> Groups:
        """Applies `op` to each item."""
        return self._then("map", op, None, _arity(op))

    def zip(self, other: _Input) -> Groups:
        """Pairs each item with the item of `other` that has its index in the whole input."""
        return self._then("zip", other)

    def enumerate(self) -> Groups:
        """Puts each item's position in its group before it."""
        return self._then("enumerate")

    def with_fold(self, op: _Op) -> Groups:
        """Pairs each item with the fold of its group by `op`, which must be associative."""
        return self.with_fold_of(OpKind.IDENTITY, op)

    def with_fold_of(self, of: _Op, op: _Op) -> Groups:
        """Pairs each item with the fold by `op` of what `of` gives for the items of its group."""
        return self._then("with_fold", of, op, _arity(of))

    def scan(self, op: _Op) -> Groups:
        """Replaces each item by the fold of its group's items up to and with it."""
        return self._then("scan", op)

    def exclusive_scan(self, op: _Op, init_value: _Initial) -> Groups:
        """Replaces each item by the fold of `init_value` and its group's items before it."""
        if init_value is None:
            raise TypeError("expected an initial value, not NoneType")
        return self._then("scan", op, init_value)

    def store(self, d_out: _Input, stream: _Stream | None = None) -> None:
        """Writes each item to the slot that has its index. Slots in no segment stay as they are."""
        run_chain(self._groups, self._links, None, d_out, stream)

    def reduce(self, op: _Op, h_init: _Initial | None = None) -> GroupFold:
        """The fold of `h_init` and each group. Without that, a function needs an item in each."""
        return GroupFold(self, op, h_init)

    def sum(self) -> GroupFold:
        """The sum of each group. An empty one gives 0."""
        return self.reduce(OpKind.PLUS)

    def min(self) -> GroupFold:
        """The least item of each group, which skips NaN. An empty group is an error."""
        return self.reduce(OpKind.MINIMUM)

    def max(self) -> GroupFold:
        """The greatest item of each group, in the same way."""
        return self.reduce(OpKind.MAXIMUM)

    def argmin(self) -> GroupFold:
        """The position and the value of the first least item of each group, in the same way."""
        return self.enumerate().reduce(_first_least)

    def argmax(self) -> GroupFold:
        """The position and the value of the first greatest item of each group, in the same way."""
        return self.enumerate().reduce(_first_greatest)

    def __repr__(self) -> str:
        return f"<warpiter.{'.'.join((self._groups[0], *(link[0] for link in self._links)))}>"


class GroupFold:
    """A value for each group. It is lazy until `store`."""

    __slots__ = ("_chain", "_ending")

    def __init__(self, chain: Groups, op: _Op, h_init: _Initial | None) -> None:
        self._chain, self._ending = chain, (op, h_init)

    def store(self, d_out: _Input, stream: _Stream | None = None) -> None:
        """Writes each group's value to the slot that has the group's number."""
        run_chain(self._chain._groups, self._chain._links, self._ending, d_out, stream)

    def __repr__(self) -> str:
        return f"{repr(self._chain)[:-1]}.reduce>"


def rows(d_in: _Input, width: int) -> Groups:
    """Groups each `width` neighbouring items. The width must divide their number."""
    return Groups(("rows", d_in, width))


def segments(d_in: _Input, offsets: _Input) -> Groups:
    """Groups the items from each offset to the next. A segment can be empty."""
    return Groups(("segments", d_in, offsets))


def lanes(d_in: _Input, axis: int) -> Groups:
    """Groups the items that differ only along `axis`. All arrays of the chain have one shape."""
    return Groups(("lanes", d_in, axis))
