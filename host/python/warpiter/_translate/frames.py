"""Reads a function's bytecode from start to end, taking every branch.

Jumps go only forwards, as there are no loops. Where paths meet, their values become choices.
"""

from __future__ import annotations

import dis
import inspect
from dataclasses import dataclass
from functools import partial, reduce
from types import FunctionType, MethodType
from typing import Any

from .known import OPERATORS, rule_for
from .values import Choice, Graph, Host, Literal, Step, Unbound, Value

_MOST_NESTED_CALLS = 16

#: What errors call the instructions whose names have these parts. The first that a function has is named.
_CONSTRUCTS = {
    ("YIELD", "GENERATOR"): "`yield` or `async`",
    ("LIST_APPEND", "SET_ADD", "MAP_ADD"): "a comprehension",
    ("MAKE_FUNCTION", "MAKE_CELL"): "a nested function or a comprehension",
    ("FOR_ITER",): "a `for` loop",
    ("WITH",): "a `with` block",
    ("PUSH_EXC_INFO",): "a `try` block",
    ("BACKWARD",): "a `while` loop",
    ("RAISE",): "`raise` or `assert`",
    ("IMPORT",): "an import",
    ("MATCH", "GET_LEN"): "a `match` on a structure",
    ("CALL_FUNCTION_EX", "UNPACK_EX"): "unpacking with `*`",
    ("BUILD_LIST",): "a list",
    ("BUILD_MAP", "KEY_MAP"): "a dict",
    ("BUILD_SET",): "a set",
    ("SLICE",): "a slice",
    ("FORMAT", "BUILD_STRING"): "an f-string",
    ("KW",): "a keyword argument",
    ("IS_OP", "_NONE"): "`is`",
    ("CONTAINS_OP",): "`in`",
    ("STORE_GLOBAL", "STORE_DEREF"): "an assignment to an outer variable",
    ("STORE_ATTR", "STORE_SUBSCR"): "an assignment to an attribute or an item",
    ("DELETE",): "`del`",
}

#: They change nothing that is tracked. The null that a call has beside its function is not.
_IGNORED = {
    "RESUME",
    "NOP",
    "NOT_TAKEN",
    "EXTENDED_ARG",
    "COPY_FREE_VARS",
    "PUSH_NULL",
    "PRECALL",
    "TO_BOOL",
    "UNARY_POSITIVE",
    "INTRINSIC_UNARY_POSITIVE",
}


@dataclass
class _Path:
    """One way through a function so far."""

    #: Each test that it has met, and how that came out.
    tests: tuple[tuple[Step, bool], ...]
    stack: list[Value]
    variables: dict[str, Value]

    def after(self, test: Step, outcome: bool) -> _Path:
        return _Path((*self.tests, (test, outcome)), [*self.stack], {**self.variables})

    def pop(self, count: int) -> list[Value]:
        return [self.stack.pop() for _ in range(count)][::-1]


class _Frame:
    """One call of a function."""

    def __init__(self, graph: Graph, function: Host) -> None:
        self._graph, self._function = graph, function
        self._outer: dict[str, Host] = {}
        #: The paths that have jumped to each offset, and those that have returned.
        self._waiting: dict[int, list[_Path]] = {}
        self._returned: list[_Path] = []

    def run(self, arguments: list[Value]) -> Value:
        graph, code = self._graph, self._function.value.__code__
        instructions = list(dis.get_instructions(code))
        graph.places.append(f"{code.co_filename}:{code.co_firstlineno}")
        for parts, construct in _CONSTRUCTS.items():
            for instruction in instructions:
                if any(part in instruction.opname for part in parts):
                    self._move_to(instruction)
                    graph.refuse(construct)
        paths = [_Path((), [], self._bind(arguments))]
        for instruction in instructions:
            paths += self._waiting.pop(instruction.offset, [])
            if paths:
                self._move_to(instruction)
                paths = self._execute(instruction, self._join(paths))
        result = graph.settle(self._join(self._returned).stack[0])
        graph.places.pop()
        return result

    def _move_to(self, instruction: dis.Instruction) -> None:
        if instruction.positions and instruction.positions.lineno:
            file = self._function.value.__code__.co_filename
            self._graph.places[-1] = f"{file}:{instruction.positions.lineno}"

    def _bind(self, arguments: list[Value]) -> dict[str, Value]:
        graph, function = self._graph, self._function
        code, defaults = function.value.__code__, function.value.__defaults__ or ()
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            graph.refuse("`*args` or `**kwargs`")
        count = code.co_argcount
        if not count - len(defaults) <= len(arguments) <= count:
            graph.refuse(f"`{function.name}` take {count} arguments and be given {len(arguments)}")
        variables: dict[str, Value] = {name: Unbound(name) for name in code.co_varnames}
        for position, name in enumerate(code.co_varnames[: count + code.co_kwonlyargcount]):
            if position < len(arguments):
                variables[name] = arguments[position]
            elif position < count:
                variables[name] = self._reach(name, "__defaults__", position - count)
            else:
                variables[name] = self._reach(name, "__kwdefaults__", name)
        return variables

    def _reach(self, name: str, attribute: str, key: int | str) -> Host:
        return self._graph.reach(self._function, name, lambda own: getattr(own, attribute)[key])

    def _find_outer(self, name: str) -> Host:
        def in_cell(function: Any) -> Any:
            return function.__closure__[cell].cell_contents

        def in_module(function: Any) -> Any:
            scope = function.__globals__
            return scope[name] if name in scope else function.__builtins__[name]

        if name not in self._outer:
            cells = self._function.value.__code__.co_freevars
            cell = cells.index(name) if name in cells else None
            get = in_module if cell is None else in_cell
            self._outer[name] = self._graph.reach(self._function, name, get)
        return self._outer[name]

    def _holds(self, tests: tuple[tuple[Step, bool], ...]) -> Step:
        graph = self._graph
        truths = [test if outcome else graph.negate(test) for test, outcome in tests]
        return reduce(lambda a, b: graph.apply("And", a, b), truths)

    def _join(self, paths: list[_Path]) -> _Path:
        """The latest to have parted are joined first, which mostly needs just one test."""
        return reduce(self._join_two, sorted(paths, key=lambda path: -len(path.tests)))

    def _join_two(self, a: _Path, b: _Path) -> _Path:
        shared = next(k for k, (p, q) in enumerate(zip(a.tests, b.tests, strict=False)) if p != q)
        tests, own, other = a.tests[:shared], a.tests[shared:], b.tests[shared:]
        is_a = self._holds(own)
        if len(own) > 1 or other != ((own[0][0], not own[0][1]),):
            tests += ((self._graph.apply("Or", is_a, self._holds(other)), True),)

        def either(p: Value, q: Value) -> Value:
            return p if p == q else Choice(is_a, p, q)

        variables = {name: either(value, b.variables[name]) for name, value in a.variables.items()}
        return _Path(tests, list(map(either, a.stack, b.stack)), variables)

    def _execute(self, instruction: dis.Instruction, path: _Path) -> list[_Path]:
        """Gives the path that goes on to the next instruction, if one does."""
        name, value = instruction.opname, instruction.argval
        if name in ("RETURN_VALUE", "RETURN_CONST"):
            result = path.stack.pop() if name == "RETURN_VALUE" else Literal(value)
            self._returned.append(_Path(path.tests, [result], {}))
            return []
        if name == "JUMP_FORWARD":
            self._waiting.setdefault(value, []).append(path)
            return []
        if "JUMP" in name and "_IF_" in name:
            test, jumps_if = self._graph.step("Cast", "bool", path.stack[-1]), "TRUE" in name
            taken, rest = path.after(test, jumps_if), path.after(test, not jumps_if)
            rest.stack.pop()
            if name.startswith("POP_"):
                taken.stack.pop()
            self._waiting.setdefault(value, []).append(taken)
            return [rest]
        if "_FAST" in name:
            verbs = [word for word in name.split("_") if word in ("LOAD", "STORE")]
            for verb, variable in zip(verbs, value if len(verbs) > 1 else [value], strict=True):
                if verb == "LOAD":
                    path.stack.append(path.variables[variable])
                else:
                    path.variables[variable] = path.stack.pop()
        elif name not in _IGNORED and not ("INTRINSIC" in name and instruction.argrepr in _IGNORED):
            results = self._compute(instruction, path)
            path.stack += results
        return [path]

    def _compute(self, instruction: dis.Instruction, path: _Path) -> list[Value]:
        """Takes an instruction's operands off the stack, and gives what it puts there."""
        graph, name, value = self._graph, instruction.opname, instruction.argval
        symbol = instruction.argrepr.removesuffix("=") if name == "BINARY_OP" else name
        match symbol:
            case "LOAD_CONST" | "LOAD_SMALL_INT":
                return [Literal(value)]
            case "LOAD_COMMON_CONSTANT":
                common = {"True": True, "False": False, "-1": -1, "None": None}
                return [Literal(common.get(instruction.argrepr, instruction.argrepr))]
            case "LOAD_GLOBAL" | "LOAD_DEREF":
                return [self._find_outer(value)]
            case "LOAD_ATTR" | "LOAD_METHOD":
                whole = path.stack.pop()
                if not isinstance(whole, Host):
                    graph.refuse(f"the attribute `.{value}` of a number or a tuple")
                return [graph.reach(whole, f"{whole.name}.{value}", lambda v: getattr(v, value))]
            case "BINARY_SUBSCR" | "[]":
                whole, key = path.pop(2)
                if not isinstance(key, Literal):
                    graph.refuse("an index that is not a constant")
                return [graph.item(whole, key.value)]
            case "COMPARE_OP":
                return [OPERATORS[value](graph, *path.pop(2))]
            case _ if symbol in OPERATORS:
                return [OPERATORS[symbol](graph, *path.pop(2 if name == "BINARY_OP" else 1))]
            case "BUILD_TUPLE":
                return [graph.apply("Tuple", *path.pop(value))]
            case "UNPACK_SEQUENCE":
                whole = graph.step("Sized", value, path.stack.pop())
                return [graph.item(whole, index) for index in reversed(range(value))]
            case "CALL":
                function, *arguments = path.pop(value + 1)
                return [call(graph, function, arguments)]
            case "COPY":
                return [path.stack[-value]]
            case "SWAP":
                path.stack[-1], path.stack[-value] = path.stack[-value], path.stack[-1]
                return []
            case "POP_TOP":
                path.stack.pop()
                return []
        graph.refuse(
            f"the operator `{symbol}`" if name == "BINARY_OP" else f"the instruction {name}"
        )


def call(graph: Graph, function: Value, arguments: list[Value]) -> Value:
    """What a call gives. The steps of a Python function become part of the graph."""
    if not isinstance(function, Host):
        graph.refuse("a call of something that is worked out in it")
    graph.guard(function)
    if isinstance(function.value, MethodType):
        bound = graph.reach(function, "self", lambda method: method.__self__)
        inner = graph.reach(function, function.name, lambda method: method.__func__)
        return call(graph, inner, [bound, *arguments])
    if isinstance(function.value, FunctionType):
        if len(graph.places) >= _MOST_NESTED_CALLS:
            graph.refuse("recursion")
        return _Frame(graph, function).run(arguments)
    if isinstance(function.value, partial):
        if function.value.keywords:
            graph.refuse("a keyword argument")
        given = graph.reach(function, "args", lambda whole: whole.args)
        first = [graph.item(given, index) for index in range(len(given.value))]
        inner = graph.reach(function, function.name, lambda whole: whole.func)
        return call(graph, inner, [*first, *arguments])
    if isinstance(inspect.getattr_static(type(function.value), "__call__", None), FunctionType):
        return call(
            graph, graph.reach(function, function.name, lambda own: own.__call__), arguments
        )
    rule = rule_for(function.value)
    if rule is None:
        graph.refuse(f"a call of `{function.name}`")
    try:
        inspect.signature(rule).bind(graph, *arguments)
    except TypeError:
        graph.refuse(f"a call of `{function.name}` with {len(arguments)} arguments")
    return rule(graph, *arguments)
