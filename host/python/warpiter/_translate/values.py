"""What expressions stand for while a function is read, and the steps that they become."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NoReturn

from .._ops import TranslationError

#: Finds a captured object again, given the op.
Fetch = Callable[[Any], Any]


@dataclass(frozen=True)
class Step:
    """What a step gives."""

    number: int


@dataclass(frozen=True, eq=False)
class Literal:
    """A constant of the code."""

    value: Any


@dataclass(frozen=True, eq=False)
class Host:
    """An object from outside the function, as it is now."""

    value: Any
    fetch: Fetch
    name: str


@dataclass(eq=False)
class Choice:
    """What two branches have left. It becomes a step only if it is used, so they need not agree."""

    test: Step
    yes: Value
    no: Value
    step: Step | None = None


@dataclass(frozen=True)
class Unbound:
    """A variable that has no value."""

    name: str


Value = Step | Literal | Host | Choice | Unbound


def identity(value: Any) -> object:
    """All that a translation depends on in a callable or a tuple, but for what it has captured.

    The cache keeps this, so it refers to no object of the user's.
    """
    if type(value) is FunctionType:
        return value.__code__, len(value.__defaults__ or ())
    if type(value) is MethodType:
        return identity(value.__func__), "method"
    if isinstance(value, tuple):
        return len(value)
    if isinstance(value, partial):
        return identity(value.func), len(value.args), len(value.keywords)
    if type(call := type(value).__call__) is FunctionType:
        return identity(call), "object"
    names = (
        type(value).__name__,
        getattr(value, "__module__", None),
        getattr(value, "__name__", None),
    )
    return type(value).__module__, *names


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or any(
        base.__module__ == "numpy" and base.__name__ in ("number", "bool", "bool_")
        for base in type(value).__mro__
    )


class Graph:
    """The steps so far."""

    def __init__(self, op: object) -> None:
        self.steps: list[tuple[str, object, list[int]]] = []
        self.captures: list[Fetch] = []
        #: What must have the same identity when the steps are used again.
        self.guards: list[tuple[Fetch, object]] = []
        #: Where each function that is being read has got to.
        self.places: list[str] = []
        self._op = op
        self._captured: dict[Host, Step] = {}

    def refuse(self, construct: str) -> NoReturn:
        """Raises the error that names something that an op cannot have."""
        where = f"{self.places[-1]}: " if self.places else ""
        raise TranslationError(f"{where}an op cannot have {construct}")

    def guard(self, host: Host) -> None:
        """Has the steps made again if this changes."""
        if host.value is not self._op or self.places:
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
            case Literal(int() | float() as number):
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
        if isinstance(host.value, tuple):
            self.guard(host)
            return self.apply("Tuple", *(self.item(host, k) for k in range(len(host.value))))
        if not _is_number(host.value):
            self.refuse(f"`{host.name}`, whose type {type(host.value).__name__} is not a number's")
        self.captures.append(host.fetch)
        return self.step("Captured", len(self.captures) - 1)

    def reach(self, host: Host, name: str, get: Fetch) -> Host:
        """Something that an object from outside has."""
        fetch = host.fetch  # The cache keeps the function below, which must not keep `host`.
        try:
            return Host(get(host.value), lambda op: get(fetch(op)), name)
        except (AttributeError, LookupError, TypeError, ValueError):
            self.refuse(f"`{name}`, which does not exist")

    def item(self, whole: Value, key: Any) -> Value:
        """`whole[key]`"""
        if isinstance(whole, Host):
            return self.reach(whole, f"{whole.name}[{key!r}]", lambda value: value[key])
        if not isinstance(key, int):
            self.refuse("a slice" if isinstance(key, slice) else f"the index {key!r}")
        return self.step("Item", key, whole)
