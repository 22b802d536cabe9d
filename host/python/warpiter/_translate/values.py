"""What expressions stand for while a function is read, and the steps that they become.

None is a dataclass, since making those would take a third of the time of a process's first call.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from operator import itemgetter
from types import FunctionType, MethodType
from typing import Any, NamedTuple, NoReturn

from .._ops import TranslationError
from .._structs import is_struct_class

#: Finds a captured object again, given the op.
Fetch = Callable[[Any], Any]


class Step(NamedTuple):
    """What a step gives."""

    number: int


class Literal:
    """A constant of the code."""

    __match_args__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value


class Host:
    """An object from outside the function, as it is now."""

    __match_args__ = ("value", "fetch", "name", "is_fixed")

    def __init__(self, value: Any, fetch: Fetch, name: str, is_fixed: bool = False) -> None:
        self.value = value
        self.fetch = fetch
        self.name = name
        #: Whether it is the package's own, and so never changes.
        self.is_fixed = is_fixed


class Pack(NamedTuple):
    """A tuple that the function has made. It becomes a step only if it is used whole."""

    items: tuple[Value, ...]


class Row(NamedTuple):
    """A captured array that has been given some of its indices."""

    array: Host
    indices: tuple[Value, ...]


class Method:
    """A number's method."""

    def __init__(self, call: Callable[[], Value]) -> None:
        self.call = call


class Items:
    """What a `for` loop can go through: how many items there are, and the one at each position."""

    __match_args__ = ("count", "at")

    def __init__(self, count: Value, at: Callable[[Value], Value]) -> None:
        self.count = count
        self.at = at


class Cursor(NamedTuple):
    """The position of a `for` loop."""

    items: Items
    position: Value


class Choice:
    """What two branches have left. It becomes a step only if it is used, so they need not agree."""

    __match_args__ = ("test", "yes", "no", "step")

    def __init__(self, test: Step, yes: Value, no: Value, step: Step | None = None) -> None:
        self.test = test
        self.yes = yes
        self.no = no
        self.step = step


class Unbound(NamedTuple):
    """A variable that has no value."""

    name: str


Value = Step | Literal | Host | Pack | Row | Method | Items | Cursor | Choice | Unbound
#: Each test that a path has met, and how that came out.
Tests = tuple[tuple[Step, bool], ...]


def identity(value: Any) -> object:
    """All that a translation depends on in a callable, a tuple or an array, but for what it has captured.

    The cache keeps this, so it refers to no object of the user's.
    """
    if type(value) is FunctionType:
        return value.__code__, len(value.__defaults__ or ())
    if type(value) is MethodType:
        return identity(value.__func__), "method"
    if isinstance(value, tuple | list):
        return len(value)
    if isinstance(value, partial):
        return identity(value.func), len(value.args), *value.keywords
    if is_struct_class(value):
        return value.dtype
    if type(value).__module__ != "builtins" and is_array(value):
        return "array", len(value.shape)
    if type(call := type(value).__call__) is FunctionType:
        return identity(call), "object"
    names = (
        type(value).__name__,
        getattr(value, "__module__", None),
        getattr(value, "__name__", None),
    )
    return type(value).__module__, *names


def is_array(value: object) -> bool:
    """Whether it has a shape, as an array, a struct or one of NumPy's scalars does."""
    return isinstance(getattr(value, "shape", None), tuple)


def _is_one_item(value: object) -> bool:
    return isinstance(value, int | float | complex) or getattr(value, "shape", None) == ()


class Graph:
    """The steps so far."""

    def __init__(self, op: object, writes: bool) -> None:
        self.steps: list[tuple[str, object, list[int]]] = []
        self.captures: list[Fetch] = []
        #: What must have the same identity when the steps are used again.
        self.guards: list[tuple[Fetch, object]] = []
        #: Where each function that is being read has got to.
        self.places: list[str] = []
        #: The tests on the way there.
        self.tests: list[Tests] = []
        self._op = op
        #: An op that writes to arrays reads all in its steps, where overlaps are found.
        self._writes = writes
        self._arrays: dict[Host, int] = {}
        self._captured: dict[Host, Step] = {}

    def refuse(self, construct: str) -> NoReturn:
        """Raises the error that names something that an op cannot have."""
        where = f"{self.places[-1]}: " if self.places else ""
        raise TranslationError(f"{where}an op cannot have {construct}")

    def guard(self, host: Host) -> None:
        """Has the steps made again if this changes."""
        if not host.is_fixed and (host.value is not self._op or self.places):
            self.guards.append((host.fetch, identity(host.value)))

    def step(self, name: str, detail: object, *operands: Value) -> Step:
        """Adds one."""
        self.steps.append((name, detail, [self.settle(operand).number for operand in operands]))
        return Step(len(self.steps) - 1)

    def apply(self, name: str, *operands: Value) -> Step:
        """Adds one that has no detail."""
        return self.step(name, None, *operands)

    def negate(self, value: Value) -> Step:
        """`not value`"""
        return self.apply("Equal", value, Literal(False))

    def holds(self, tests: Tests) -> Value:
        """Whether the tests come out so."""
        truths: list[Value] = [test if outcome else self.negate(test) for test, outcome in tests]
        return reduce(lambda a, b: self.apply("And", a, b), truths or [Literal(True)])

    def is_reached(self) -> Value:
        """Whether the op gets to the instruction that is being read."""
        return self.holds(tuple(test for tests in self.tests for test in tests))

    def settle(self, value: Value) -> Step:
        """The step that gives it."""
        match value:
            case Step():
                return value
            case Choice():
                value.step = value.step or self.apply("Select", value.test, value.yes, value.no)
                return value.step
            case Unbound(name):
                self.refuse(f"the variable `{name}`, which may have no value")
            case Literal(tuple(items)):
                return self.apply("Tuple", *map(Literal, items))
            case Pack(items):
                return self.apply("Tuple", *items)
            case Row(array):
                self.refuse(f"a row of `{array.name}` as a number")
            case Method() | Items() | Cursor():
                self.refuse("a method or a range as a value")
            case Literal(int() | float() | complex() as number):
                return self.step("Literal", number)
            case Literal(None):
                self.refuse("None, or a path without a `return`")
            case Literal(other):
                self.refuse(f"a constant of type {type(other).__name__}")
            case Host():
                if value not in self._captured:
                    self._captured[value] = self._capture(value)
                return self._captured[value]

    def _capture(self, host: Host) -> Step:
        if isinstance(host.value, tuple | list):
            self.guard(host)
            items = (self.item(host, Literal(k)) for k in range(len(host.value)))
            return self.apply("Tuple", *items)
        if not _is_one_item(host.value):
            self.refuse(f"`{host.name}`, whose type {type(host.value).__name__} is not a number's")
        self.captures.append(host.fetch)
        return self.step("Captured", len(self.captures) - 1)

    def _try_reach(self, host: Host, name: str, get: Fetch) -> Host | None:
        fetch = host.fetch  # The cache keeps the function below, which must not keep `host`.
        try:
            return Host(get(host.value), lambda op: get(fetch(op)), name, host.is_fixed)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None

    def reach(self, host: Host, name: str, get: Fetch) -> Host:
        """Something that an object from outside has."""
        return self._try_reach(host, name, get) or self.refuse(f"`{name}`, which does not exist")

    def item(self, whole: Value, key: Value) -> Value:
        """`whole[key]`"""
        match whole, key:
            case _, Literal(slice()):
                self.refuse("a slice")
            case Host(value), Literal(constant) if not hasattr(value, "__cuda_array_interface__"):
                name, get = f"{whole.name}[{constant!r}]", itemgetter(constant)
                if not is_array(value):
                    return self.reach(whole, name, get)
                is_step = self._writes and value.shape and not isinstance(constant, str)
                found = None if is_step else self._try_reach(whole, name, get)
                return found or self._element(Row(whole, ()), key)
            case Host(value), _ if is_array(value):
                return self._element(Row(whole, ()), key)
            case Row(), _:
                return self._element(whole, key)
            case Pack(items), Literal(int(index)) if -len(items) <= index < len(items):
                return items[index]
            case _, Literal(int(index)):
                return self.step("Item", index, whole)
            case _, Literal(str(name)):
                return self.step("Attribute", name, whole)
        return self.apply("Pick", whole, key, self.is_reached())

    def _indexed(self, row: Row, key: Value) -> tuple[Row, int]:
        """The row with more indices, and the number of its array among what is captured."""
        if isinstance(key, Literal) and isinstance(key.value, tuple):
            key = Pack(tuple(map(Literal, key.value)))
        array, indices = row.array, row.indices + (key.items if isinstance(key, Pack) else (key,))
        if array not in self._arrays:
            self.guard(array)
            self._arrays[array] = len(self.captures)
            self.captures.append(array.fetch)
        return Row(array, indices), self._arrays[array]

    def _element(self, row: Row, key: Value) -> Value:
        row, number = self._indexed(row, key)
        if len(row.indices) < len(row.array.value.shape):
            return row
        return self.step("Element", number, self.is_reached(), *row.indices)

    def assign(self, whole: Value, key: Value, item: Value) -> None:
        """`whole[key] = item`"""
        if isinstance(whole, Host) and is_array(whole.value):
            whole = Row(whole, ())
        if not isinstance(whole, Row):
            self.refuse("an assignment to an item of what is not a captured array")
        row, number = self._indexed(whole, key)
        self.step("Assign", number, item, self.is_reached(), *row.indices)

    def length(self, whole: Value) -> Value:
        """`len(whole)`"""
        match whole:
            case Host(value) if is_array(value):
                return self.length(Row(whole, ()))
            case Row(array, indices):
                axis = len(indices)
                return self.reach(array, f"len({array.name})", lambda value: value.shape[axis])
            case Items(count):
                return count
        return self.apply("Len", whole)

    def items(self, whole: Value) -> Items:
        """What a `for` loop finds in it."""
        if isinstance(whole, Items):
            return whole
        return Items(self.length(whole), lambda position: self.item(whole, position))
