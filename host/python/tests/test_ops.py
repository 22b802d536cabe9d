"""Python functions as ops. Each is checked against what Python makes of it, item by item."""

import dataclasses
import functools
import gc
import inspect
import math
import operator
import os
import subprocess
import sys
import weakref

import numpy as np
import pytest
from support import random, same

import warpiter as wp
from warpiter._translate.known import _FUNCTIONS

LIMIT = 3


def clamp(value, low=-LIMIT, *, high=LIMIT):
    if value < low:
        return low
    elif value > high:
        return high
    return value


def branches(a, b):
    """Has a docstring."""
    total = 0
    if a > 0 and b > 0 or a == b:
        total += a
        if not a & 1:
            return -total
    else:
        a, b = b, a
        total -= 2 * b
    match b:
        case 1 | 3:
            total *= 5
        case _:
            total ^= a
    return total + (c if (c := a - b) > 2 else 1)


class Line:
    def __init__(self, slope):
        self.slope = slope

    def at(self, a, b):
        return self.slope * a + b

    __call__ = at


WHOLE = {
    "arithmetic": lambda a, b: -a * b + (+a - 7) ** 2,
    "floor division": lambda a, b: a // b * 100 + a % b + divmod(b, 4)[1],
    "bits": lambda a, b: (~a & b | a ^ 12) << 2 >> 1,
    "chain": lambda a, b: -4 < a <= b != 5,
    "and or": lambda a, b: (a and b) + (a or 20) + (not a),
    "conditional": lambda a, b: 1 if a > b else 2 if a == b else a,
    "built-ins": lambda a, b: min(a, b, 2) + max(a, b) * abs(a) + bool(a) + int(b / 2),
    "calls": lambda a, b: clamp(a) - clamp(b, 0),
    "branches": branches,
    "tuples": lambda a, b: ((a, b) if (a, 1) < (b, a) else (0, b))[-2],
    "method": Line(3).at,
    "object": Line(4),
    "partial": functools.partial(Line.at, Line(5)),
    "operator": operator.sub,
    "max": max,
}
SMOOTH = {
    "division": lambda a, b: a / b + a // b + a % b,
    "powers": lambda a, b: abs(a) ** b + 2**-1 + math.sqrt(abs(b)) + math.exp(a) * math.pi,
    "angles": lambda a, b: math.sin(a) * np.cos(b) + math.atan2(a, b) + math.hypot(a, b),
    "logarithms": lambda a, b: math.log(abs(a)) + np.log1p(b * b) + math.tanh(a),
    "rounding": lambda a, b: math.floor(a * 4) + math.ceil(b) + round(a * 3) + math.trunc(b * 9),
    "numpy": lambda a, b: np.where(np.isfinite(a), np.maximum(a, b), np.float32(b)),
}


@pytest.mark.parametrize("op", WHOLE.values(), ids=WHOLE)
def test_ops_on_integers(xp, op):
    a, b = random(700, "int64", 1, 19) - 9, random(700, "int64", 2, 10) * 2 - 9
    out = xp.zeros(700, "int64")
    wp.binary_transform(xp.put(a), xp.put(b), out, op)
    same(xp.get(out), list(map(op, a.tolist(), b.tolist())))


@pytest.mark.parametrize("op", SMOOTH.values(), ids=SMOOTH)
def test_ops_on_floats(xp, op):
    a, b, out = random(700, "float64", 1), random(700, "float64", 2), xp.zeros(700, "float64")
    wp.binary_transform(xp.put(a), xp.put(b), out, op)
    np.testing.assert_allclose(xp.get(out), list(map(op, a.tolist(), b.tolist())), 1e-12, 1e-13)


@pytest.mark.parametrize(
    ("module", "name"),
    [
        (module, name)
        for module in (math, np)
        for name in _FUNCTIONS[module.__name__]
        if "complex" not in name and name != "fma"
    ],
)
def test_every_known_function(device, module, name):
    function, rule = getattr(module, name), _FUNCTIONS[module.__name__][name]
    is_whole = any(part in name for part in ("bitwise", "shift", "invert"))
    host = np.array([[9, 0, 6], [2, 3, 1]] if is_whole else [[0.3, 0.9, 0.6], [0.7, -0.2, 0.6]])
    host = host + 1 if "cosh" in name else host
    ops = {2: lambda a, b: function(a), 3: function, 4: lambda a, b: function(a > b, a, b)}
    op, found = ops[len(inspect.signature(rule).parameters)], np.zeros(3)
    a, b, out = (wp.StridedView.empty(3, x.dtype, device) for x in (*host, found))
    a.copy_from(host[0])
    b.copy_from(host[1])
    wp.binary_transform(a, b, out, op)
    out.copy_to(found)
    np.testing.assert_allclose(found, list(map(op, *host)), 1e-14)


@pytest.mark.parametrize(
    ("first", "second"),
    [("uint8", "uint8"), ("uint8", "int8"), ("int32", "float32"), ("float16", "int8")],
)
def test_types_combine_as_in_numpy(xp, first, second):
    def op(a, b):
        return (a + 100) * b

    a, b, out = random(500, first, 1), random(500, second, 2), xp.zeros(500, "float64")
    wp.binary_transform(xp.put(a), xp.put(b), out, op)
    same(xp.get(out), op(a, b))


def test_division_by_zero_gives_what_numpy_does(xp):
    a, b = np.array([5, -(2**31)], "int32"), np.array([0, -1], "int32")
    out = xp.zeros((2, 2), "int32")
    wp.binary_transform(xp.put(a), xp.put(b), wp.ZipIterator(*out), divmod)
    same(xp.get(out), [[0, -(2**31)], [0, 0]])


def test_what_is_captured_is_read_at_each_call(xp, monkeypatch):
    x, out, scale, inner = xp.put([1, 9], "int32"), xp.zeros(2, "int32"), 2, abs

    def op(v):
        return inner(-v) * scale + LIMIT

    def found():
        wp.unary_transform(x, out, op)
        return xp.get(out).tolist()

    assert found() == [5, 21]
    scale = 10
    monkeypatch.setitem(globals(), "LIMIT", 0)
    assert found() == [10, 90]
    inner = clamp
    assert found() == [-10, -30]
    scale = "ten"
    with pytest.raises(TypeError, match="str"):
        found()


@pytest.mark.parametrize(
    "op", [lambda v: v * 2**200, lambda v: v * (3 << 127), lambda v: v * (2**100 * 2**100)]
)
def test_pythons_own_integers_do_not_wrap(op):
    with pytest.raises(OverflowError):
        wp.unary_transform(np.ones(1), np.ones(1), op)


def test_a_negative_power_of_an_integer_is_a_float():
    out = np.zeros(2)
    wp.unary_transform(np.array([2, 4], "uint8"), out, lambda v: v**-1)
    same(out, [0.5, 0.25])


def test_an_op_needs_no_source():
    out = np.zeros(2)
    wp.unary_transform(np.ones(2), out, eval("lambda v: v + 1"))
    same(out, [2, 2])


TABLE = np.arange(3)


def recursive(v):
    return recursive(v - 1) if v else 0


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("try:\n  return 1 // v\n except ValueError:\n  return 0", "a `try` block"),
        ("with v:\n  return v", "a `with` block"),
        ("assert v\n return v", "`raise` or `assert`"),
        ("import math\n return v", "an import"),
        ("yield v", "`yield`"),
        ("return [v, v]", "a list"),
        ("return {v: v}", "a dict"),
        ("return sum([k for k in v])", "a comprehension"),
        ("return (lambda: v)()", "a nested function"),
        ("return f'{v}'", "an f-string"),
        ("return 'text'", "a constant of type str"),
        ("return v is None", "`is`"),
        ("return v in (1, 2)", "`in`"),
        ("while True:\n  v += 1", "a loop that never ends"),
        ("v[0] = 1\n return v", "an assignment to an item of what is not a captured array"),
        ("TABLE.size = 1\n return v", "an assignment to an attribute"),
        ("return v @ v", "the operator `@`"),
        ("return print(v)", "a call of `print`"),
        ("return math.sqrt(v, v)", "`math.sqrt` with 2 arguments"),
        ("return v + TABLE", "`TABLE`, whose type ndarray"),
        ("return missing", "`missing`, which does not exist"),
        ("return recursive(v)", "recursion"),
        ("global LIMIT\n LIMIT = v\n return v", "an assignment to an outer variable"),
        ("if v:\n  return v", "a path without a `return`"),
        ("if v:\n  w = v\n return w", "`w`, which may have no value"),
    ],
)
def test_what_cannot_be_translated_is_named(body, words):
    scope = dict(globals())
    exec(compile(f"def op(v):\n {body}", "user.py", "exec"), scope)  # noqa: S102
    with pytest.raises(wp.TranslationError, match=r"\.py:\d+: an op cannot have") as raised:
        wp.unary_transform(np.arange(3), np.arange(3), scope["op"])
    assert words in str(raised.value)


def run_with_no_compiler(program, tmp_path, **more):
    bare = {"WARPITER_RUSTC": str(tmp_path / "none"), "WARPITER_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", f"import numpy as np, warpiter as wp\n{program}"]
    return subprocess.run(
        command, env=os.environ | bare | more, capture_output=True, text=True, check=True
    )


def test_a_new_op_needs_no_compiler(tmp_path):
    program = """
x, out = wp.StridedView.empty(3, "int32"), np.zeros(3, "int32")
wp.inclusive_scan(wp.CountingIterator(np.int32(1)), x, lambda a, b: a + b)
wp.unary_transform(x, x, lambda v: 2 * v + 1)
x.copy_to(out)
print(out)
"""
    assert run_with_no_compiler(program, tmp_path).stdout == "[ 3  7 13]\n"


def test_a_new_value_needs_no_new_kernel_and_a_new_op_does(tmp_path):
    program = """
import os
x = wp.StridedView.empty(64, "float64")
for op in [lambda v, k=k: v * k for k in (2, 3)] + [lambda v: v + 3]:
    wp.unary_transform(wp.CountingIterator(0), x, op)
    print(len(os.listdir(os.environ["WARPITER_PTX_DIR"])))
"""
    (folder := tmp_path / "ptx").mkdir()
    ran = run_with_no_compiler(program, tmp_path, WARPITER_PTX_DIR=str(folder))
    first, second, third = map(int, ran.stdout.split())
    assert 0 < first == second < third


@dataclasses.dataclass(frozen=True)
class Scaled:
    table: np.ndarray

    def __call__(self, v):
        return v * self.table[0]

    def method(self, v):
        return self(v)


def scaled_by(table, v):
    return v * table[0]


@pytest.mark.parametrize(
    "make",
    [
        Scaled,
        lambda table: Scaled(table).method,
        lambda table: functools.partial(scaled_by, table),
        lambda table: lambda v: scaled_by(table, v),
        lambda table: lambda v, inner=Scaled(table): inner(v),
    ],
)
def test_the_cache_keeps_no_object_of_an_ops_alive(make):
    x, out, tables = np.ones(2), np.zeros(2), []
    for factor in range(20):
        table = np.full(3, float(factor))
        tables.append(weakref.ref(table))
        wp.unary_transform(x, out, make(table))
        assert out.tolist() == [factor] * 2
    del table
    gc.collect()
    assert not any(table() is not None for table in tables)


def test_partials_and_objects_of_one_form_keep_their_own_meaning():
    class Shifted(Scaled):
        def __call__(self, v):
            return v + self.table[0]

    def subtract(a, b=1.0, c=2.0):
        return a - b - c

    x, out, table = np.full(1, 10.0), np.zeros(1), np.full(1, 3.0)
    partials = [functools.partial(subtract, *given) for given in ([], [5.0], [5.0, 4.0])]
    for op in 2 * [Scaled(table), Shifted(table), np.sqrt, np.square, abs, *partials]:
        wp.unary_transform(x, out, op)
        assert out[0] == op(x[0])
