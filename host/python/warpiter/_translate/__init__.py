"""From a Python function to the steps of an op.

The function's bytecode is read, so it needs no source file. What it captures stays out of
the steps: each job fetches them again, and a new value needs no new kernel.
"""

from collections.abc import Callable
from typing import Any

from .._native import Function
from .frames import call
from .values import Fetch, Graph, Host, Value, identity

_MOST_KEPT = 1024
_MOST_VARIANTS = 8

_Translation = tuple[Function, list[Fetch], list[tuple[Fetch, object]]]
_kept: dict[tuple[object, int], list[_Translation]] = {}


def _translate(op: Callable[..., Any], arity: int, writes: bool = False) -> _Translation:
    graph = Graph(op, writes)
    arguments: list[Value] = [graph.step("Argument", number) for number in range(arity)]
    result = call(
        graph, Host(op, lambda op: op, getattr(op, "__name__", type(op).__name__)), arguments, {}
    )
    if not writes and any(step[0] == "Assign" for step in graph.steps):
        return _translate(op, arity, True)
    # A function gives its last step.
    graph.step("Item", 0, graph.step("Tuple", None, result))
    name = getattr(op, "__qualname__", type(op).__qualname__)
    return Function(name, arity, graph.steps), graph.captures, graph.guards


def resolve(op: Callable[..., Any], arity: int) -> tuple[Function, tuple[object, ...]]:
    """The op's steps when it is given so many arguments, and what it has captured."""
    key = identity(op), arity
    for function, captures, guards in _kept.get(key, ()):
        try:
            if not guards or all(identity(fetch(op)) == same for fetch, same in guards):
                return function, tuple([fetch(op) for fetch in captures])
        except (AttributeError, LookupError, TypeError, ValueError):
            continue
    translation = function, captures, _ = _translate(op, arity)
    if len(_kept) >= _MOST_KEPT:
        _kept.clear()
    _kept[key] = [translation, *_kept.get(key, [])][:_MOST_VARIANTS]
    return function, tuple(fetch(op) for fetch in captures)


def forget() -> None:
    """Has every op translated again."""
    _kept.clear()
