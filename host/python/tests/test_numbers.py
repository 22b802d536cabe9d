"""The types that ops and folds work in."""

import math

import numpy as np
import pytest
from support import random, same

import warpiter as wp

HUGE = 2**53


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        (lambda a, b: round(a) > b, np.float64(300), np.uint8(100), True),
        (lambda a, b: math.floor(a) == b, np.float32(356.5), np.uint8(100), False),
        (lambda a, b: max(int(a) * 2, b), np.uint8(200), np.uint8(200), 400),
        (lambda a, b: min(-int(a), b), np.uint8(200), np.uint8(7), -200),
        (lambda a, b: int(a) + b, np.float32(1000), np.int8(1), 1001),
        (lambda a, b: -(int(a) + b) / 2, np.uint64(4), np.True_, -2.5),
        (lambda a, b: (int(a) - b) / 2, np.uint64(0), np.uint8(1), -0.5),
        (lambda a, b: 2 ** -int(a), np.int64(2), np.int64(0), 0.25),
        (lambda a, b: 3 ** int(a) - b, np.int8(39), np.int8(0), 3**39),
        (lambda a, b: a == b, np.uint64(HUGE + 1), np.int64(HUGE), False),
        (lambda a, b: a > b, np.uint64(2**64 - 1), np.int64(-1), True),
        (lambda a, b: a < 300 and b > -1, np.uint8(200), np.uint8(0), True),
        (lambda a, b: math.fabs(a), np.int16(-32768), np.int16(0), 32768.0),
        (lambda a, b: math.sqrt(a), np.uint8(2), np.uint8(0), math.sqrt(2)),
        (lambda a, b: math.sqrt(a), np.float32(2), np.uint8(0), float(np.sqrt(np.float32(2)))),
        (lambda a, b: a + b, np.True_, np.True_, 1),
        (lambda a, b: bool(a) + bool(b), np.True_, np.True_, 2),
    ],
)
def test_an_op_gives_what_python_does(device, op, a, b, expected):
    found = np.zeros(1, type(expected))
    first, second, out = (wp.StridedView.empty(1, x.dtype, device) for x in (a, b, found))
    first.copy_from(np.array([a]))
    second.copy_from(np.array([b]))
    wp.binary_transform(first, second, out, op)
    out.copy_to(found)
    assert found[0] == expected


@pytest.mark.parametrize("op", [wp.OpKind.PLUS, lambda a, b: a + b], ids=["built in", "function"])
def test_a_fold_converts_once_at_the_end(xp, op):
    x, total, sums = xp.put([1e8, 1, -1e8]), xp.zeros(1, "float32"), xp.zeros(3, "float32")
    for h_init in np.zeros(1), None:
        wp.reduce_into(x, total, op, h_init=h_init)
        same(xp.get(total), [1])
    wp.inclusive_scan(x, sums, op)
    same(xp.get(sums), [1e8, 1e8 + 1, 1])


def test_a_typed_initial_value_is_the_type_of_the_fold(xp):
    x, total = xp.put([2**24, 1, 1], "float32"), xp.zeros(1, "float32")
    wp.reduce_into(x, total, wp.OpKind.PLUS, h_init=np.zeros(1, "float64"))
    same(xp.get(total), [2**24 + 2])
    x, total = xp.put([200, 100], "uint8"), xp.zeros(1, "int64")
    wp.reduce_into(x, total, wp.OpKind.PLUS, h_init=np.zeros(1, "uint8"))
    same(xp.get(total), [44])
    wp.reduce_into(x, total, wp.OpKind.PLUS, h_init=0)
    same(xp.get(total), [300])


@pytest.mark.parametrize("step", [1, 2])
def test_halves_are_summed_in_singles(xp, step):
    x, total = xp.put(np.ones(5000 * step), "float16")[::step], xp.zeros(1, "float16")
    wp.reduce_into(x, total, wp.OpKind.PLUS)
    same(xp.get(total), [5000])
    sums = xp.zeros(5000, "float16")
    wp.inclusive_scan(x, sums, wp.OpKind.PLUS)
    same(xp.get(sums), np.arange(1, 5001))


def test_any_byte_but_zero_is_true(device):
    def bools(*numbers):
        view = wp.StridedView.empty(len(numbers), "bool", device)
        view.copy_from(np.array(numbers, "uint8").view("bool"))
        return view

    def items(view, dtype):
        found = np.zeros(view.shape, dtype)
        view.copy_to(found)
        return found.tolist()

    x, one, count = bools(2, 1, 128), bools(0), wp.StridedView.empty(1, "int32", device)
    for op in wp.OpKind.LOGICAL_AND, wp.OpKind.BIT_AND:
        wp.reduce_into(x, one, op)
        assert items(one, bool) == [True]
    wp.reduce_into(x, count, wp.OpKind.PLUS)
    assert items(count, "int32") == [3]
    equal = bools(0, 0, 0)
    wp.binary_transform(x, bools(1, 4, 0), equal, wp.OpKind.EQUAL_TO)
    assert items(equal, bool) == [True, True, False]
    order = wp.StridedView.empty(4, "int64", device)
    wp.radix_sort(
        bools(2, 1, 0, 3), bools(0, 0, 0, 0), d_in_values=wp.CountingIterator(0), d_out_values=order
    )
    assert items(order, "int64") == [2, 0, 1, 3]


def test_a_masked_array_is_refused():
    masked, plain = np.ma.array([1, 1e9, 3], mask=[0, 1, 0]), np.zeros(3)
    with pytest.raises(TypeError, match="mask"):
        wp.reduce_into(masked, plain[:1], wp.OpKind.PLUS)
    with pytest.raises(TypeError, match="mask"):
        wp.copy(plain, masked)
    with pytest.raises(TypeError, match="mask"):
        wp.reduce_into(plain, plain[:1], wp.OpKind.PLUS, h_init=masked[1:2])


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_sort_as_in_numpy(xp, dtype):
    keys = np.array([2, -np.nan, -1, 0.0, np.nan, -0.0, 0.0, np.inf], dtype)
    out, order = xp.zeros(8, dtype), xp.zeros(8, "int64")
    wp.radix_sort(xp.put(keys), out, d_in_values=wp.CountingIterator(0), d_out_values=order)
    expected = np.argsort(keys, kind="stable")
    same(xp.get(order), expected)
    assert xp.get(out).tobytes() == keys[expected].tobytes()


@pytest.mark.parametrize("function", [math.erf, math.tanh])
def test_the_sigmoids_of_float32_are_within_3_ulps(xp, function):
    sizes = np.concatenate([np.linspace(0, 11, 100_000), np.geomspace(1e-37, 1e38, 1000), [np.inf]])
    host = np.concatenate([sizes, -sizes, [np.nan]]).astype("float32")
    out, expected = xp.zeros(len(host), "float32"), np.array(list(map(function, host.tolist())))
    wp.unary_transform(xp.put(host), out, function)
    error = abs(xp.get(out) - expected) / np.spacing(abs(expected).astype("float32"))
    assert error[:-1].max() <= 3 and np.isnan(xp.get(out)[-1])


def test_ulp_and_fma(xp):
    host = np.array([0, 5e-324, -1, 3.5, 1.7976931348623157e308, -np.inf, np.nan])
    out = xp.zeros(7, "float64")
    wp.unary_transform(xp.put(host), out, math.ulp)
    same(xp.get(out), list(map(math.ulp, host)))
    if hasattr(math, "fma"):
        host = random(7, "float64")
        wp.unary_transform(xp.put(host), out, lambda v: math.fma(v, v, -v * v))
        same(xp.get(out), [math.fma(v, v, -v * v) for v in host])


@pytest.mark.parametrize("divisor", [3.0, -1e-39, 2e38, 1e-30, 0.0, math.inf, math.nan])
def test_divisions_by_one_number_keep_every_bit(xp, divisor):
    host, by = random(1 << 16, "uint32").view("float32"), np.float32(divisor)
    x, out = xp.put(host), xp.zeros(host.size, "float32")
    wp.unary_transform(x, out, lambda v: v / by)
    with np.errstate(all="ignore"):
        same(xp.get(out), host / by)
