"""Ops with loops, captured arrays, keywords and the rarer functions, against calling them."""

import functools
import math
import os
import random
import signal
import threading
import time

import numpy as np
import pytest
from support import same

import warpiter as wp


def check(device, op, inputs, rtol=0.0):
    x, out = (wp.StridedView.empty(len(inputs), dtype, device) for dtype in (inputs.dtype, float))
    x.copy_from(inputs)
    wp.unary_transform(x, out, op)
    out.copy_to(found := np.zeros(len(inputs)))
    np.testing.assert_allclose(found, [float(op(v)) for v in inputs], rtol, 1e-37)


TABLE, GRID = np.arange(10) ** 2, np.arange(12.0).reshape(3, 4).T


def collatz(v):
    steps = 0
    while v > 1:
        v = 3 * v + 1 if v % 2 else v // 2
        steps += 1
    return steps


def mandelbrot(v):
    z, c = 0, complex(v / 100 - 1.5, 0.3)
    for turn in range(50):
        z = z * z + c
        if abs(z) > 2:
            return turn
    return -1


def fibonacci(v):
    a, b = 0, 1
    for _ in range(v % 60):
        a, b = b, a + b
    return a


def first_at_least(v):
    for i, square in enumerate(TABLE):
        if square >= v:
            break
    else:
        return -1
    return i


def weighted(v):
    total = 0
    for row, weight in zip(GRID, (1, 2.5, v)):
        for item in reversed(row):
            total += weight * item
    return total + sum(range(v, -3, -4)) + len(range(v, 7))


def only_if_it_ends(v):
    left = v
    if v % 2 == 0:
        while left != 0:
            left -= 2
    return left


def scaled(v, by=2, *, plus=0):
    return v * by + plus


@pytest.mark.parametrize(
    "op",
    [
        collatz,
        mandelbrot,
        fibonacci,
        first_at_least,
        weighted,
        only_if_it_ends,
        lambda v: TABLE[v] if v < len(TABLE) else -TABLE[-1 - v % 10],
        lambda v: v < 4 and GRID[v, v % 3] + GRID[v][2] + GRID[0, 1],
        lambda v: scaled(v, plus=3) + scaled(by=v, v=2) + np.clip(v, a_min=3, a_max=9),
        functools.partial(scaled, plus=1.5),
        lambda v: math.gcd(v, 84) + math.lcm(v, 6) + math.isqrt(v) + math.factorial(v % 15),
        lambda v: math.comb(v % 50, 9) + math.perm(v % 20, 5) + np.sign(v - 7),
    ],
)
def test_it_gives_what_the_function_does(device, op):
    check(device, op, np.arange(700))


def block(choose, depth, indent, in_loop):
    """Lines whose loops all end, since `fuel` only falls."""
    test = lambda: choose(["a % 3 == 0", "b < a", "a & 4 and b & 1", "b % 5 > 1 or a < 9"])
    lines = []
    for _ in range(choose([1, 2, 3])):
        kind = choose(["set", "set", "leave", *(["if", "for", "while"] * (depth > 0))])
        inner = functools.partial(block, choose, depth - 1, indent + " ")
        if kind == "set":
            lines += [indent + choose(["a = (a * 5 + b) % 997", "b += a % 7", "a, b = b, a + 1"])]
        elif kind == "leave":
            leave = choose(["return a - b", *(["break", "continue"] * 2 * in_loop)])
            lines += [f"{indent}if {test()}:", f"{indent} {leave}"]
        elif kind == "if":
            lines += [f"{indent}if {test()}:", *inner(in_loop)]
        elif kind == "for":
            lines += [f"{indent}for k in range(b % 4):", f"{indent} a += k", *inner(True)]
        else:
            lines += [
                f"{indent}while fuel > 0 and ({test()}):",
                f"{indent} fuel -= 1",
                *inner(True),
            ]
        if kind in ("if", "for", "while") and choose([False, False, True]):
            lines += [f"{indent}else:", *inner(in_loop)]
    return lines


@pytest.mark.parametrize("index", range(int(os.environ.get("WARPITER_OPS_COUNT", "24"))))
def test_random_control_flow(device, index):
    choose = random.Random(f"{os.environ.get('WARPITER_OPS_SEED', '1')} {index}").choice
    body = ["def op(v):", " a, b, fuel = v, 3, 20", *block(choose, 3, " ", False), " return a * b"]
    exec(text := "\n".join(body), scope := {})  # noqa: S102
    print(text)
    check(device, scope["op"], np.arange(300))


@pytest.mark.parametrize(
    "op",
    [
        *(math.erf, math.erfc, math.gamma, math.lgamma, math.asinh, math.cbrt, np.arcsinh),
        *(np.sign, np.signbit, np.sinc, np.degrees, math.radians, np.round),
        lambda v: math.acosh(1 + v * v) + 10 * math.atanh(v / 11) ** 2,
        lambda v: math.nextafter(v, 0) - v,
        lambda v: math.frexp(v)[0] + 7 * math.frexp(v)[1] + math.ldexp(v, 5),
        lambda v: math.modf(v)[0] + 3 * math.modf(v)[1] + math.remainder(v, 0.75),
        lambda v: math.log(abs(v) + 2, 3) + math.hypot(v, 2, 3) + np.logaddexp(v, 1),
        lambda v: np.heaviside(v, 0.5) + math.isclose(v, 2.4, rel_tol=0.1) + math.fmod(1e300, v),
    ],
)
def test_the_rarer_functions(device, op):
    for dtype in ["float64"] if op.__name__ == "<lambda>" else ["float64", "float32"]:
        inputs = (np.arange(-80, 80) / 8 + 1 / 16).astype(dtype)
        check(device, op, inputs, 100 * np.finfo(dtype).eps)


def test_a_captured_array_is_read_anew_and_checked(xp):
    table, x, out = xp.put([5, 6, 7]), xp.put([2, -3]), xp.zeros(2, "int64")

    def search(v):
        i = 0
        while table[i] != v:
            i += 1
        return i

    for _ in range(2):
        wp.unary_transform(x, out, lambda i: table[i] + table[1])
        same(xp.get(out), xp.get(table)[[2, 0]] + xp.get(table)[1])
        table[:] += 10
    for op, index in (lambda i: table[i - 1], -4), (search, 3):
        with pytest.raises(IndexError, match=f"index {index} is out of range for 3"):
            wp.unary_transform(x, out, op)
            wp.synchronize()
    wp.unary_transform(wp.CountingIterator(0), table, lambda i: table[2 - i])
    same(xp.get(table), [27, 26, 25])


def spin(v):
    while v >= 0:
        v = v * 1
    return v


@pytest.mark.parametrize(
    "job",
    [
        lambda x: wp.unary_transform(x, x, spin),
        lambda x: wp.reduce_into(wp.CountingIterator(0), x, lambda a, b: a ^ b, 1 << 36),
    ],
)
def test_ctrl_c_stops_a_job_on_the_cpu(job):
    x, start = np.zeros(100_000, "int64"), time.monotonic()
    # A process in the background starts with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        job(x)
    assert time.monotonic() - start < 10
    wp.unary_transform(wp.CountingIterator(1), x, wp.OpKind.IDENTITY)
    assert x[-1] == len(x)


def test_a_range_cannot_stand_still(xp):
    def total(step):
        return sum(range(0, 6, step)) if step >= 0 else -1

    out = xp.zeros(2, "int64")
    wp.unary_transform(xp.put([2, -1]), out, total)
    same(xp.get(out), [6, -1])
    with pytest.raises(ValueError, match="step cannot be zero"):
        wp.unary_transform(xp.put([2, 0]), out, total)
        wp.synchronize()


def test_an_op_writes_to_a_captured_array(xp):
    seen, count, out = xp.zeros((2, 3), "int16"), xp.zeros(1, "int64"), xp.zeros(5, "int64")

    def is_small(v):
        if v < 6:
            seen[v // 3, v % 3] = v + 0.5
        return v < 6

    wp.select(xp.put([5, 9, 1, 5, -4]), out, count, is_small)
    same(xp.get(seen), [[0, 1, -3], [0, 0, 5]])
    with pytest.raises(IndexError):
        wp.unary_transform(xp.put([-7] * 5), out, is_small)
        wp.synchronize()

    def counted(v):
        count[0] += 1
        return v

    with pytest.raises(TypeError, match="both read and written"):
        wp.unary_transform(out, out, counted)
