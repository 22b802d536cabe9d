"""Seeded random functions as ops, against calling them on NumPy's scalars.

WARPITER_OPS_SEED and WARPITER_OPS_COUNT choose others, and more. An item is left out where the
call raises or warns, or where it computes an integer that does not fit an int64.
"""

import ast
import itertools
import math
import os
import random
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from support import REALS

import warpiter as wp

SEED = int(os.environ.get("WARPITER_OPS_SEED", "1"))
COUNT = int(os.environ.get("WARPITER_OPS_COUNT", "24"))

#: `N` stands for any number, and `I` for one of Python's own integers.
OWN = ["int(N)", "round(N)", "math.floor(N)", "math.ceil(N)", "math.trunc(N)"]
OWN += ["(I + I)", "(I * I)", "(I - 7)", "(-I)", "(~I)", "(I >> 1)", "(I ^ I)", "max(I, I)"]
NUMBERS = ["(N + N)", "(N - N)", "(N * N)", "(N // N)", "(N % N)", "(-N)", "abs(N)", "(N / 4)"]
NUMBERS += ["(N + 3)", "(N * 0.5)", "(N < N)", "(N == I)", "float(N)", "bool(N)", "I", "I", "I"]
#: These round, or choose between two types, so nothing is computed from them.
RESULTS = ["N", "N / N", "N <= N", "N != N", "max(N, N)", "min(N, I)", "N if N > N else N"]
RESULTS += ["math.fabs(N)", "math.sqrt(N)", "math.hypot(N, N)", "2 ** (I % 9 - 4)", "N and N"]


def expand(form, depth, choose):
    def part(letter):
        if letter == "I":
            return expand(choose(OWN if depth > 0 else OWN[:5]), depth - 1, choose)
        if letter == "N":
            return expand(choose(NUMBERS), depth - 1, choose) if depth > 0 else choose("ab")
        return letter

    return "".join(map(part, form))


def values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        return np.array([0, 1, -1, 2.5, -0.75, 3, 100, 300, -1000], dtype)
    info = np.iinfo(dtype)
    all_ = [0, 1, 2, 7, 100, 200, -1, -3, 2**53, 2**53 + 1, info.min, info.max]
    return np.array([v for v in all_ if info.min <= v <= info.max], dtype)


def reference(text):
    """The function, which raises if an integer that it computes does not fit an int64."""

    def within(value):
        if isinstance(value, int | np.integer) and not -(2**63) <= value < 2**63:
            raise OverflowError
        return value

    def exactly(function):
        """`math.floor` and `math.ceil` round NumPy's integers to a float first."""
        return lambda value: int(value) if isinstance(value, np.integer) else function(value)

    class Checked(ast.NodeTransformer):
        def visit(self, node):
            node = self.generic_visit(node)
            if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call):
                return ast.Call(ast.Name("within", ast.Load()), [node], [])
            return node

    own = SimpleNamespace(**vars(math) | {"floor": exactly(math.floor), "ceil": exactly(math.ceil)})
    return eval(ast.unparse(Checked().visit(ast.parse(text))), {"math": own, "within": within})


def call(function, a, b):
    with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
        try:
            return function(a, b)
        except (ArithmeticError, TypeError, ValueError, RuntimeWarning):
            return None


def case(index):
    """A function's text, and the items that it has a value for, with that value."""
    choose = random.Random(f"{SEED} {index}").choice
    while True:
        text = f"lambda a, b: {expand(choose(RESULTS), choose([0, 1, 2, 3]), choose)}"
        pairs = itertools.product(*(values(choose(["bool", *REALS])) for _ in "ab"))
        function = reference(text)
        rows = [(a, b, value) for a, b in pairs if (value := call(function, a, b)) is not None]
        if len(rows) > 3:
            return text, *zip(*rows, strict=True)


@pytest.mark.parametrize("index", range(COUNT))
def test_a_random_function(device, index):
    text, a, b, expected = case(index)
    a, b, found = np.array(a), np.array(b), np.zeros(len(a))
    first, second, out = (wp.StridedView.empty(len(a), x.dtype, device) for x in (a, b, found))
    first.copy_from(a)
    second.copy_from(b)
    wp.binary_transform(first, second, out, eval(text, {"math": math}))
    out.copy_to(found)
    # `math` works in float32 if it is given one.
    is_single = any(x.dtype.kind == "f" and x.itemsize < 8 for x in (a, b))
    tolerance = 3e-7 if is_single and ("sqrt" in text or "hypot" in text) else 5e-16
    wrong = [
        row
        for row in zip(a, b, found, expected, strict=True)
        if not math.isclose(row[2], row[3], rel_tol=tolerance)
    ]
    assert not wrong, f"{text} gives {wrong[0][2]} for {wrong[0][:2]}, not {wrong[0][3]!r}"
