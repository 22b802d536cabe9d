"""The operators, and the functions of Python's and NumPy's, that an op can use."""

from collections.abc import Callable
from functools import partial, reduce
from types import BuiltinFunctionType

from .values import Graph, Items, Literal, Pack, Value

#: Takes the graph, and then a call's arguments.
Rule = Callable[..., Value]


def _unary(name: str) -> Rule:
    return lambda graph, a: graph.apply(name, a)


def _binary(name: str) -> Rule:
    return lambda graph, a, b: graph.apply(name, a, b)


def _twice(name: str) -> Rule:
    return lambda graph, a: graph.apply(name, a, a)


def _swapped(name: str) -> Rule:
    return lambda graph, a, b: graph.apply(name, b, a)


def _whole(name: str) -> Rule:
    return lambda graph, a: graph.step("Weaken", "int64", graph.apply(name, a))


def _converted(name: str, dtype: str) -> Rule:
    return lambda graph, a: graph.step(name, dtype, a)


def _truth(rule: Rule) -> Rule:
    """The rule of a test that gives one of Python's own bools, which add up as integers."""
    return lambda graph, a: graph.step("Weaken", "bool", rule(graph, a))


def _real_unary(name: str) -> Rule:
    return lambda graph, a: graph.apply(name, graph.apply("Real", a))


def _real_binary(name: str) -> Rule:
    return lambda graph, a, b: graph.apply(name, graph.apply("Real", a), graph.apply("Real", b))


def _extreme(beats: Rule, graph: Graph, first: Value, second: Value, *rest: Value) -> Value:
    """Python's `min` or `max`, which keep the first of equals."""
    return reduce(
        lambda a, b: graph.apply("Select", beats(graph, b, a), b, a), (second, *rest), first
    )


def _nan_first(beats: Rule, graph: Graph, a: Value, b: Value) -> Value:
    """NumPy's `minimum` or `maximum`."""
    wins = graph.apply("Or", beats(graph, a, b), graph.apply("NotEqual", a, a))
    return graph.apply("Select", wins, a, b)


def _ternary(name: str) -> Rule:
    return lambda graph, a, b, c: graph.apply(name, a, b, c)


def _size_beside_infinity(name: str) -> Rule:
    def rule(graph: Graph, a: Value) -> Value:
        return graph.apply(name, graph.apply("Abs", a), Literal(float("inf")))

    return rule


def _range(
    graph: Graph, first: Value, second: Value | None = None, step: Value | None = None
) -> Value:
    start, stop = (Literal(0), first) if second is None else (first, second)
    start, stop = (_integer(graph, bound) for bound in (start, stop))
    if step is None:
        return Items(graph.apply("Subtract", stop, start), lambda k: graph.apply("Add", start, k))
    stride = graph.apply("Stride", _integer(graph, step), graph.is_reached())
    short = graph.apply("FloorDivide", graph.apply("Subtract", start, stop), stride)
    return Items(
        graph.apply("Negate", short),
        lambda k: graph.apply("Add", start, graph.apply("Multiply", k, stride)),
    )


def _integer(graph: Graph, value: Value) -> Value:
    """One of Python's own. A float has no bits, and so is refused."""
    return graph.step("Weaken", "int64", graph.apply("Or", value, Literal(0)))


def _enumerate(graph: Graph, whole: Value, start: Value | None = None) -> Value:
    items, first = graph.items(whole), start or Literal(0)
    return Items(items.count, lambda k: Pack((graph.apply("Add", first, k), items.at(k))))


def _zip(graph: Graph, first: Value, second: Value, *rest: Value) -> Value:
    parts = [graph.items(whole) for whole in (first, second, *rest)]
    count = _extreme(OPERATORS["<"], graph, *(part.count for part in parts))
    return Items(count, lambda k: Pack(tuple(part.at(k) for part in parts)))


def _reversed(graph: Graph, whole: Value) -> Value:
    items = graph.items(whole)
    return Items(
        items.count, lambda k: items.at(graph.apply("Add", items.count, graph.apply("Invert", k)))
    )


def _complex(graph: Graph, real: Value, imag: Value | None = None) -> Value:
    if imag is None:
        real, imag = (graph.step("Attribute", part, real) for part in ("real", "imag"))
    return graph.step("Record", "complex128", real, imag)


def _complex_unary(name: str) -> Rule:
    return lambda graph, a: graph.apply(name, _complex(graph, a))


def _length(graph: Graph, whole: Value) -> Value:
    count = graph.length(whole)
    return _extreme(OPERATORS[">"], graph, count, Literal(0)) if isinstance(whole, Items) else count


#: By symbol. Each has the names that it has in `operator` and in NumPy.
_OPERATORS: list[tuple[str, str, str, Rule]] = [
    ("+", "add", "add", _binary("Add")),
    ("-", "sub", "subtract", _binary("Subtract")),
    ("*", "mul", "multiply", _binary("Multiply")),
    ("/", "truediv", "divide", _binary("Divide")),
    ("//", "floordiv", "floor_divide", _binary("FloorDivide")),
    ("%", "mod", "remainder", _binary("Modulo")),
    ("**", "pow", "power", _binary("Power")),
    ("&", "and_", "bitwise_and", _binary("And")),
    ("|", "or_", "bitwise_or", _binary("Or")),
    ("^", "xor", "bitwise_xor", _binary("Xor")),
    ("<<", "lshift", "left_shift", _binary("ShiftLeft")),
    (">>", "rshift", "right_shift", _binary("ShiftRight")),
    ("==", "eq", "equal", _binary("Equal")),
    ("!=", "ne", "not_equal", _binary("NotEqual")),
    ("<", "lt", "less", _binary("Less")),
    ("<=", "le", "less_equal", _binary("LessOrEqual")),
    (">", "gt", "greater", _swapped("Less")),
    (">=", "ge", "greater_equal", _swapped("LessOrEqual")),
    ("UNARY_NEGATIVE", "neg", "negative", _unary("Negate")),
    ("UNARY_INVERT", "invert", "invert", _unary("Invert")),
    ("UNARY_NOT", "not_", "logical_not", _truth(Graph.negate)),
]
OPERATORS = {symbol: rule for symbol, _, _, rule in _OPERATORS}

_SMOOTH = "sqrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt"
_INVERSES = "sin cos tan sinh cosh tanh"
_DTYPES = "bool uint8 uint16 uint32 uint64 int8 int16 int32 int64 float16 float32 float64"

_BINARY = {"hypot": "Hypot", "copysign": "CopySign", "fmod": "Remainder", "nextafter": "NextAfter"}
_TESTS: dict[str, Rule] = {
    "isnan": _twice("NotEqual"),
    "isinf": _size_beside_infinity("Equal"),
    "isfinite": _size_beside_infinity("Less"),
}

_FUNCTIONS: dict[str, dict[str, Rule]] = {
    "builtins": {
        "abs": _unary("Abs"),
        "min": partial(_extreme, OPERATORS["<"]),
        "max": partial(_extreme, OPERATORS[">"]),
        "pow": OPERATORS["**"],
        "round": _whole("Round"),
        "divmod": lambda graph, a, b: graph.apply(
            "Tuple", OPERATORS["//"](graph, a, b), OPERATORS["%"](graph, a, b)
        ),
        "bool": _converted("Weaken", "bool"),
        "int": _converted("Weaken", "int64"),
        "float": _converted("Weaken", "float64"),
        "complex": _complex,
        "len": _length,
        "range": _range,
        "enumerate": _enumerate,
        "zip": _zip,
        "reversed": _reversed,
    },
    "_operator": {name: rule for _, name, _, rule in _OPERATORS},
    "math": {
        **{name: _real_unary(name.capitalize()) for name in f"{_SMOOTH} erf erfc gamma".split()},
        **{f"a{name}": _real_unary(f"A{name}") for name in _INVERSES.split()},
        "lgamma": _real_unary("LogGamma"),
        **{name: _real_binary(step) for name, step in _BINARY.items()},
        **{name: _truth(rule) for name, rule in _TESTS.items()},
        **{name: _whole(name.capitalize()) for name in ("floor", "ceil", "trunc")},
        "fabs": _real_unary("Abs"),
        "fma": _ternary("MultiplyAdd"),
        "atan2": _real_binary("Atan2"),
        "pow": _real_binary("Power"),
    },
    "cmath": {name: _complex_unary(name.capitalize()) for name in ("sqrt", "exp", "log")},
    "numpy": {
        **{name: _unary(name.capitalize()) for name in _SMOOTH.split()},
        **{name: _binary(step) for name, step in _BINARY.items()},
        **_TESTS,
        **{name: rule for _, _, name, rule in _OPERATORS},
        "logical_not": Graph.negate,
        "fabs": lambda graph, a: graph.apply("Abs", graph.apply("Divide", a, Literal(1))),
        **{f"arc{name}": _unary(f"A{name}") for name in _INVERSES.split()},
        **{name: _unary(name.capitalize()) for name in ("floor", "ceil", "trunc")},
        **{name: _converted("Cast", name) for name in f"{_DTYPES} complex64 complex128".split()},
        **{name: _converted("Attribute", name) for name in ("real", "imag")},
        "conjugate": _unary("Conjugate"),
        "round": _unary("Round"),
        "around": _unary("Round"),
        "bool_": _converted("Cast", "bool"),
        "where": _ternary("Select"),
        "square": _twice("Multiply"),
        "absolute": _unary("Abs"),
        "rint": _unary("Round"),
        "arctan2": _binary("Atan2"),
        "fmin": _binary("Min"),
        "fmax": _binary("Max"),
        "minimum": partial(_nan_first, OPERATORS["<"]),
        "maximum": partial(_nan_first, OPERATORS[">"]),
    },
}


def origin(function: object) -> tuple[str, str]:
    """The module and the name of one that is not Python code. NumPy is not imported to find out."""
    name = getattr(function, "__name__", "")
    if type(function).__module__ == "numpy":
        return "numpy", name
    return function.__module__ if isinstance(function, BuiltinFunctionType | type) else "", name


def rule_for(function: object) -> Rule | None:
    """What a call of it does, if it is known."""
    module, name = origin(function)
    return _FUNCTIONS.get(module, {}).get(name)
