"""Reads a function's bytecode from start to end, taking every branch.

A loop is read once. Its steps keep the values of its last turn, so the paths that leave it go on
like any others, and only those that go round again need variables that are carried.
"""

from __future__ import annotations

import dis
import inspect
from functools import partial
from types import FunctionType, MethodType
from typing import Any

from .._structs import is_struct_class
from .known import OPERATORS, rule_for
from .library import stand_in_for
from .paths import Path, accesses, find_loops, is_bound, join
from .values import Cursor, Graph, Host, Literal, Method, Pack, Unbound, Value

_MOST_NESTED_CALLS = 16

#: What errors call the instructions whose names have these parts. The first that a function has is named.
_CONSTRUCTS = {
    ("YIELD", "GENERATOR"): "`yield` or `async`",
    ("LIST_APPEND", "SET_ADD", "MAP_ADD"): "a comprehension",
    ("MAKE_FUNCTION", "MAKE_CELL"): "a nested function or a comprehension",
    ("WITH",): "a `with` block",
    ("PUSH_EXC_INFO",): "a `try` block",
    ("RAISE",): "`raise` or `assert`",
    ("IMPORT",): "an import",
    ("MATCH", "GET_LEN"): "a `match` on a structure",
    ("CALL_FUNCTION_EX", "UNPACK_EX"): "unpacking with `*`",
    ("BUILD_LIST",): "a list",
    ("BUILD_MAP", "KEY_MAP"): "a dict",
    ("BUILD_SET",): "a set",
    ("SLICE",): "a slice",
    ("FORMAT", "BUILD_STRING"): "an f-string",
    ("IS_OP", "_NONE"): "`is`",
    ("CONTAINS_OP",): "`in`",
    ("STORE_GLOBAL", "STORE_DEREF"): "an assignment to an outer variable",
    ("STORE_ATTR",): "an assignment to an attribute",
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


class _Frame:
    """One call of a function."""

    def __init__(self, graph: Graph, function: Host) -> None:
        self._graph, self._function = graph, function
        self._code = function.value.__code__
        self._instructions = list(dis.get_instructions(self._code))
        self._loops = find_loops(self._instructions)
        self._outer: dict[str, Host] = {}
        #: The paths that have jumped to each offset, and those that have returned.
        self._waiting: dict[int, list[Path]] = {}
        self._returned: list[Path] = []
        #: The names of the next call's last arguments.
        self._keywords: tuple[str, ...] = ()

    def run(self, arguments: list[Value], keywords: dict[str, Value]) -> Value:
        graph = self._graph
        graph.places.append(f"{self._code.co_filename}:{self._code.co_firstlineno}")
        graph.tests.append(())
        for parts, construct in _CONSTRUCTS.items():
            for instruction in self._instructions:
                if any(part in instruction.opname for part in parts):
                    self._move_to(instruction)
                    graph.refuse(construct)
        self._read([Path((), [], self._bind(arguments, keywords))], 0, len(self._instructions))
        if not self._returned:
            graph.refuse("a loop that never ends")
        result = graph.settle(join(graph, self._returned).stack[0])
        graph.places.pop()
        graph.tests.pop()
        return result

    def _read(self, paths: list[Path], start: int, end: int, in_loop: bool = False) -> list[Path]:
        """Reads a range of the instructions, and gives the path that goes on after them."""
        number = start
        while number < end:
            instruction, last = self._instructions[number], number
            paths += self._waiting.pop(instruction.offset, [])
            if paths:
                self._move_to(instruction)
                path = join(self._graph, paths)
                self._graph.tests[-1] = path.tests
                if number in self._loops and not (in_loop and number == start):
                    last = self._loops[number]
                    paths = self._loop(path, number, last + 1)
                else:
                    paths = self._execute(instruction, path)
            elif number in self._loops:
                inside = self._instructions[number : self._loops[number] + 1]
                if any(own.offset in self._waiting for own in inside):
                    self._graph.refuse("a jump into a loop")
            number = last + 1
        return paths

    def _loop(self, path: Path, start: int, end: int) -> list[Path]:
        graph, body = self._graph, self._instructions[start:end]
        if any(own.offset in self._waiting for own in body):
            graph.refuse("a jump into a loop")
        stored = {name for own in body for verb, name in accesses(own) if verb == "STORE"}
        names = sorted(name for name in stored if is_bound(path.variables[name]))
        is_for = next(own.opname for own in body if own.opname != "EXTENDED_ARG") == "FOR_ITER"

        def carried(path: Path) -> Pack:
            positions = [
                own.position for own in path.stack[-1:] if is_for and isinstance(own, Cursor)
            ]
            return Pack((*(path.variables[name] for name in names), *positions))

        loop = graph.apply("Loop", carried(path))
        path.variables |= {name: Unbound(name) for name in stored}
        path.variables |= {name: graph.step("Item", k, loop) for k, name in enumerate(names)}
        if is_for and isinstance(cursor := path.stack[-1], Cursor):
            path.stack[-1] = Cursor(cursor.items, graph.step("Item", -1, loop))
        paths = self._read([path], start, end, in_loop=True)
        if again := self._waiting.pop(body[0].offset, None):
            path = join(graph, again)
            graph.tests[-1] = path.tests
            graph.apply("Repeat", loop, graph.is_reached(), carried(path))
        else:
            graph.apply("Repeat", loop, Literal(False), loop)
        return paths

    def _move_to(self, instruction: dis.Instruction) -> None:
        if instruction.positions and instruction.positions.lineno:
            self._graph.places[-1] = f"{self._code.co_filename}:{instruction.positions.lineno}"

    def _bind(self, arguments: list[Value], keywords: dict[str, Value]) -> dict[str, Value]:
        graph, function, code = self._graph, self._function, self._code
        if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
            graph.refuse("`*args` or `**kwargs`")
        count, defaults = code.co_argcount, function.value.__defaults__ or ()
        names = code.co_varnames[: count + code.co_kwonlyargcount]
        required = names[len(arguments) : count - len(defaults)]
        for name in keywords.keys() - names[max(len(arguments), code.co_posonlyargcount) :]:
            graph.refuse(f"`{function.name}` be given `{name}`")
        if len(arguments) > count or any(name not in keywords for name in required):
            graph.refuse(f"`{function.name}` take {count} arguments and be given {len(arguments)}")
        variables: dict[str, Value] = {name: Unbound(name) for name in code.co_varnames}
        for position, name in enumerate(names):
            if position < len(arguments):
                variables[name] = arguments[position]
            elif name in keywords:
                variables[name] = keywords[name]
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
            cells = self._code.co_freevars
            cell = cells.index(name) if name in cells else None
            get = in_module if cell is None else in_cell
            self._outer[name] = self._graph.reach(self._function, name, get)
        return self._outer[name]

    def _execute(self, instruction: dis.Instruction, path: Path) -> list[Path]:
        """Gives the path that goes on to the next instruction, if one does."""
        graph, name, value = self._graph, instruction.opname, instruction.argval
        if name in ("RETURN_VALUE", "RETURN_CONST"):
            result = path.stack.pop() if name == "RETURN_VALUE" else Literal(value)
            self._returned.append(Path(path.tests, [result], {}))
            return []
        if name == "FOR_ITER":
            return [self._advance(path, value)]
        if "JUMP" in name and "_IF_" in name:
            test, jumps_if = graph.step("Cast", "bool", path.stack[-1]), "TRUE" in name
            taken, rest = path.after(test, jumps_if), path.after(test, not jumps_if)
            rest.stack.pop()
            if name.startswith("POP_"):
                taken.stack.pop()
            self._waiting.setdefault(value, []).append(taken)
            return [rest]
        if name.startswith("JUMP"):
            self._waiting.setdefault(value, []).append(path)
            return []
        if own := accesses(instruction):
            for verb, variable in own:
                if verb == "LOAD":
                    path.stack.append(path.variables[variable])
                else:
                    path.variables[variable] = path.stack.pop()
        elif name not in _IGNORED and not ("INTRINSIC" in name and instruction.argrepr in _IGNORED):
            results = self._compute(instruction, path)
            path.stack += results
        return [path]

    def _advance(self, path: Path, end: int) -> Path:
        """Gives the path that has a `for` loop's next item. The other goes to the offset `end`."""
        graph, cursor = self._graph, path.stack[-1]
        if not isinstance(cursor, Cursor):
            graph.refuse("a `for` loop over one of two things")
        test = graph.apply("Less", cursor.position, cursor.items.count)
        inside, after = path.after(test, True), path.after(test, False)
        # From Python 3.12, the instructions there take the iterator and an item off the stack.
        if "END_FOR" in dis.opmap:
            after.stack.append(Literal(None))
        else:
            after.stack.pop()
        self._waiting.setdefault(end, []).append(after)
        graph.tests[-1] = inside.tests
        following = Cursor(cursor.items, graph.apply("Add", cursor.position, Literal(1)))
        inside.stack[-1:] = following, cursor.items.at(cursor.position)
        return inside

    def _attribute(self, whole: Value, name: str) -> Value:
        graph = self._graph
        if name == "conjugate" and not (isinstance(whole, Host) and inspect.ismodule(whole.value)):
            return Method(lambda: graph.apply("Conjugate", whole))
        if isinstance(whole, Host):
            return graph.reach(whole, f"{whole.name}.{name}", lambda value: getattr(value, name))
        return graph.step("Attribute", name, whole)

    def _compute(self, instruction: dis.Instruction, path: Path) -> list[Value]:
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
                return [self._attribute(path.stack.pop(), value)]
            case "BINARY_SUBSCR" | "[]":
                return [graph.item(*path.pop(2))]
            case "STORE_SUBSCR":
                item, whole, key = path.pop(3)
                graph.assign(whole, key, item)
                return []
            case "COMPARE_OP":
                return [OPERATORS[value](graph, *path.pop(2))]
            case _ if symbol in OPERATORS:
                return [OPERATORS[symbol](graph, *path.pop(2 if name == "BINARY_OP" else 1))]
            case "BUILD_TUPLE":
                return [Pack(tuple(path.pop(value)))]
            case "UNPACK_SEQUENCE":
                whole = path.stack.pop()
                if not (isinstance(whole, Pack) and len(whole.items) == value):
                    whole = graph.step("Sized", value, whole)
                return [graph.item(whole, Literal(index)) for index in reversed(range(value))]
            case "GET_ITER":
                return [Cursor(graph.items(path.stack.pop()), Literal(0))]
            case "KW_NAMES":
                self._keywords = self._code.co_consts[instruction.arg]
                return []
            case "CALL" | "CALL_KW":
                if name == "CALL_KW" and isinstance(names := path.stack.pop(), Literal):
                    self._keywords = names.value
                keywords = dict(zip(self._keywords, path.pop(len(self._keywords)), strict=True))
                function, *arguments = path.pop(value + 1 - len(keywords))
                self._keywords = ()
                return [call(graph, function, arguments, keywords)]
            case "COPY":
                return [path.stack[-value]]
            case "SWAP":
                path.stack[-1], path.stack[-value] = path.stack[-value], path.stack[-1]
                return []
            case "POP_TOP" | "POP_ITER":
                path.stack.pop()
                return []
            case "END_FOR":
                path.pop(-dis.stack_effect(instruction.opcode))
                return []
        graph.refuse(
            f"the operator `{symbol}`" if name == "BINARY_OP" else f"the instruction {name}"
        )


def _construct(
    graph: Graph, struct: Host, arguments: list[Value], named: dict[str, Value]
) -> Value:
    names = struct.value.dtype.names
    if len(arguments) + len(named) != len(names) or named.keys() != set(names[len(arguments) :]):
        graph.refuse(f"`{struct.name}` be given other fields than {', '.join(names)}")
    rest = (named[name] for name in names[len(arguments) :])
    return graph.step("Record", struct.value.dtype, *arguments, *rest)


def call(
    graph: Graph, function: Value, arguments: list[Value], keywords: dict[str, Value]
) -> Value:
    """What a call gives. The steps of a Python function become part of the graph."""
    if isinstance(function, Method) and not (arguments or keywords):
        return function.call()
    if not isinstance(function, Host):
        graph.refuse("a call of something that is worked out in it")
    graph.guard(function)
    if isinstance(function.value, MethodType):
        bound = graph.reach(function, "self", lambda method: method.__self__)
        inner = graph.reach(function, function.name, lambda method: method.__func__)
        return call(graph, inner, [bound, *arguments], keywords)
    if isinstance(function.value, FunctionType):
        if len(graph.places) >= _MOST_NESTED_CALLS:
            graph.refuse("recursion")
        return _Frame(graph, function).run(arguments, keywords)
    if isinstance(function.value, partial):
        given = graph.reach(function, "args", lambda whole: whole.args)
        first = [graph.item(given, Literal(index)) for index in range(len(given.value))]
        named = graph.reach(function, "keywords", lambda whole: whole.keywords)
        keywords = {name: graph.item(named, Literal(name)) for name in named.value} | keywords
        inner = graph.reach(function, function.name, lambda whole: whole.func)
        return call(graph, inner, [*first, *arguments], keywords)
    if is_struct_class(function.value):
        return _construct(graph, function, arguments, keywords)
    if isinstance(inspect.getattr_static(type(function.value), "__call__", None), FunctionType):
        inner = graph.reach(function, function.name, lambda own: own.__call__)
        return call(graph, inner, arguments, keywords)
    if own := stand_in_for(function.value, len(arguments) + len(keywords)):
        return call(graph, Host(own, lambda _: own, function.name, True), arguments, keywords)
    rule = rule_for(function.value)
    if rule is None:
        graph.refuse(f"a call of `{function.name}`")
    try:
        inspect.signature(rule).bind(graph, *arguments, **keywords)
    except TypeError:
        count = len(arguments) + len(keywords)
        graph.refuse(f"a call of `{function.name}` with {count} arguments")
    return rule(graph, *arguments, **keywords)
