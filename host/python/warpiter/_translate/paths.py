"""The ways through a function's bytecode. Where paths meet, their values become choices."""

from __future__ import annotations

import dis
from functools import partial, reduce

from .values import Choice, Graph, Step, Tests, Unbound, Value


class Path:
    """One way through a function so far."""

    def __init__(self, tests: Tests, stack: list[Value], variables: dict[str, Value]) -> None:
        self.tests, self.stack, self.variables = tests, stack, variables

    def after(self, test: Step, outcome: bool) -> Path:
        """The path on which a test comes out so."""
        return Path((*self.tests, (test, outcome)), [*self.stack], {**self.variables})

    def pop(self, count: int) -> list[Value]:
        """Takes so many values off the stack, and gives them in the order that they were put."""
        return [self.stack.pop() for _ in range(count)][::-1]


def _join_two(graph: Graph, a: Path, b: Path) -> Path:
    shared = next(k for k, (p, q) in enumerate(zip(a.tests, b.tests, strict=False)) if p != q)
    tests, own, other = a.tests[:shared], a.tests[shared:], b.tests[shared:]
    is_a = graph.settle(graph.holds(own))
    if len(own) > 1 or other != ((own[0][0], not own[0][1]),):
        tests += ((graph.apply("Or", is_a, graph.holds(other)), True),)

    def either(p: Value, q: Value) -> Value:
        return p if p == q else Choice(is_a, p, q)

    variables = {name: either(value, b.variables[name]) for name, value in a.variables.items()}
    return Path(tests, list(map(either, a.stack, b.stack)), variables)


def join(graph: Graph, paths: list[Path]) -> Path:
    """The latest to have parted are joined first, which mostly needs just one test."""
    return reduce(partial(_join_two, graph), sorted(paths, key=lambda path: -len(path.tests)))


def is_bound(value: Value) -> bool:
    """Whether a variable has a value on every path."""
    seen, left = set(), [value]
    while left:
        own = left.pop()
        if isinstance(own, Unbound):
            return False
        if isinstance(own, Choice) and own not in seen:
            seen.add(own)
            left += own.yes, own.no
    return True


def accesses(instruction: dis.Instruction) -> list[tuple[str, str]]:
    """Each `LOAD` or `STORE` of a variable that an instruction makes, with the variable's name."""
    name, value = instruction.opname, instruction.argval
    verbs = [word for word in name.split("_") if word in ("LOAD", "STORE") and "_FAST" in name]
    return list(zip(verbs, value if len(verbs) > 1 else [value], strict=False))


def find_loops(instructions: list[dis.Instruction]) -> dict[int, int]:
    """For each instruction that a jump goes back to, the number of the last one in its loop.

    The `continue` of a `while` goes further back than its end does. So a loop that starts inside
    another is counted as part of that, to its end.
    """
    numbers = {instruction.offset: k for k, instruction in enumerate(instructions)}
    ends = {
        numbers[own.argval]: k for k, own in enumerate(instructions) if "BACKWARD" in own.opname
    }
    for start in sorted(ends, reverse=True):
        for inner in sorted(ends):
            if start < inner <= ends[start]:
                ends[start] = max(ends[start], ends[inner])
    return ends
