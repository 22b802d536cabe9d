"""Chains over rows, segments and lanes, and sorts along an axis, against NumPy."""

import math
from itertools import pairwise

import numpy as np
import pytest
from support import random, same

import warpiter as wp

PLUS, MAX, MIN = wp.OpKind.PLUS, wp.OpKind.MAXIMUM, wp.OpKind.MINIMUM
#: Short and long segments, empty ones, and items before and after all.
OFFSETS = np.array([3, 3, 4, 40, 40, 300, 70_001, 70_900, 70_900])
SIZE = 71_000


def softmax(groups, greater=MAX):
    powers = groups.map(np.float32).with_fold(greater).map(lambda v, top: math.exp(v - top))
    return powers.with_fold(PLUS).map(lambda e, total: e / total)


def expected_softmax(x, axis=-1):
    powers = np.exp(x.astype(float) - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


@pytest.mark.parametrize(
    "shape", [(0, 8), (7, 1), (333, 37), (65, 1024), (3, 20_008), (2, 300_001)]
)
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_softmax_of_rows_in_place(xp, shape, dtype):
    host = random(shape, dtype) * 3
    x = xp.put(host)
    softmax(wp.rows(x, shape[1])).store(x)
    tolerance = 2e-3 if dtype == "float16" else 1e-4
    np.testing.assert_allclose(xp.get(x), expected_softmax(host), tolerance, 1e-7)


@pytest.mark.parametrize("greater", [MAX, lambda a, b: max(a, b)])
def test_softmax_of_segments_and_lanes(xp, greater):
    host, out = random(SIZE, "float32"), xp.put(np.full(SIZE, 9), "float32")
    softmax(wp.segments(xp.put(host), xp.put(OFFSETS)), greater).store(out)
    expected = np.full(SIZE, 9.0)
    for start, end in pairwise(np.unique(OFFSETS)):
        expected[start:end] = expected_softmax(host[start:end])
    np.testing.assert_allclose(xp.get(out), expected, 1e-4)
    host, out = random((5, 40, 33), "float32"), xp.zeros((5, 40, 33), "float32")
    for axis in range(3):
        softmax(wp.lanes(xp.put(host), axis), greater).store(out)
        np.testing.assert_allclose(xp.get(out), expected_softmax(host, axis), 1e-4)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_layer_norm_with_a_gain_for_each_column(xp, dtype):
    host, weights, width = random((50, 200), dtype), random(200, "float32", 1), 200
    gain, out = xp.put(weights), xp.zeros((50, 200), dtype)

    def normalise(column, pair):
        v, (total, squares) = pair
        mean = total / width
        return gain[column] * (v - mean) / math.sqrt(squares / width - mean * mean)

    groups = wp.rows(xp.put(host), width).map(np.float32)
    groups.with_fold_of(lambda v: (v, v * v), PLUS).enumerate().map(normalise).store(out)
    wide = host.astype(float)
    expected = weights * (wide - wide.mean(1, keepdims=True)) / wide.std(1, keepdims=True)
    np.testing.assert_allclose(xp.get(out), expected, 2e-3, 2e-3)


def by_hand(links, group, others):
    """What a chain gives for one group, in Python."""
    for name, *arguments in links:
        if name == "map":
            group = [arguments[0](*item) for item in group]
        elif name == "zip":
            group = list(zip(group, others, strict=True))
        elif name == "enumerate":
            group = list(enumerate(group))
        elif name == "with_fold":
            total = {PLUS: sum, MAX: max, MIN: min}[arguments[0]](group or [0])
            group = [(item, total) for item in group]
        else:
            sums = np.cumsum([0, *group]).tolist()
            group = sums[1:] if name == "scan" else [arguments[1] + own for own in sums[:-1]]
    return group


MIX = ("map", lambda a, b: (a * 3 + b) % 101)
CHAINS = [
    [],
    [("enumerate",), MIX],
    [("with_fold", PLUS), MIX],
    [("zip",), MIX, ("with_fold", MIN), MIX, ("enumerate",), MIX],
    [("with_fold", MAX), MIX, ("zip",), MIX, ("with_fold", PLUS), MIX],
    [("with_fold", MAX), MIX, ("with_fold", PLUS), MIX, ("with_fold", MIN), MIX],
    [("scan", PLUS), ("with_fold", MAX), MIX, ("exclusive_scan", PLUS, 5)],
]


@pytest.mark.parametrize("links", CHAINS, ids=range(len(CHAINS)))
@pytest.mark.parametrize("kind", ["rows", "segments"])
def test_chains_agree_with_python(xp, links, kind):
    host, others = random((2, 3000), "int32", below=100)
    offsets = np.arange(0, 3001, 250) if kind == "rows" else np.array([2, 2, 3, 700, 700, 2990])
    chain = getattr(wp, kind)(xp.put(host), 250 if kind == "rows" else xp.put(offsets))
    for name, *arguments in links:
        chain = getattr(chain, name)(*([xp.put(others)] if name == "zip" else arguments))
    groups = [
        by_hand(links, host[a:b].tolist(), others[a:b].tolist()) for a, b in pairwise(offsets)
    ]
    out, sums = xp.put(np.full(3000, -1), "int32"), xp.zeros(len(groups), "int64")
    chain.store(out)
    inside = [item for group in groups for item in group]
    same(xp.get(out), [-1] * offsets[0] + inside + [-1] * (3000 - offsets[-1]))
    chain.sum().store(sums)
    same(xp.get(sums), list(map(sum, groups)))
    chain.reduce(MAX, xp.put([50])).store(sums)
    same(xp.get(sums), [max([50, *group]) for group in groups])


def test_endings(xp):
    host = random((40, 90), "float32", below=20)
    host[:, ::7] = np.nan
    groups, at, best = wp.rows(xp.put(host), 90), xp.zeros(40, "int32"), xp.zeros(40, "float32")
    for name in "min", "max":
        getattr(groups, f"arg{name}")().store(wp.ZipIterator(at, best))
        same(xp.get(at), getattr(np, f"nanarg{name}")(host, 1))
        getattr(groups, name)().store(best)
        same(xp.get(best), getattr(np, f"nan{name}")(host, 1))
    host = random((40, 90), "float32")
    powers = wp.rows(xp.put(host), 90).with_fold(MAX).map(lambda v, top: math.exp(v - top))
    powers.sum().store(wp.TransformOutputIterator(best, math.log))
    np.testing.assert_allclose(xp.get(best), -np.log(expected_softmax(host).max(1)), 1e-5)
    # The op does not commute, and has no identity.
    wp.reduce_into(xp.put(host.T), best, lambda a, b: b, axis=0)
    same(xp.get(best), host[:, -1])
    assert repr(powers.sum()) == "<warpiter.rows.with_fold.map.reduce>"


def test_an_op_is_not_applied_outside_the_segments(xp):
    table, x, out = xp.put([10, 20]), xp.put([7, 1, 0, 7]), xp.zeros(4, "int64")
    wp.segments(x, xp.put([1, 3])).map(lambda v: table[v]).scan(PLUS).store(out)
    wp.synchronize()
    same(xp.get(out), [0, 20, 30, 0])


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda x, put: wp.rows(x, 0), "cannot be zero"),
        (lambda x, put: wp.rows(x, 4), "rows"),
        (lambda x, put: wp.rows(x, 3).zip(x[:5]), "5"),
        (lambda x, put: wp.rows(x, 2).sum(), "3"),
        (lambda x, put: wp.lanes(x, 1), "no axis 1"),
        (lambda x, put: wp.rows(x, 3).with_fold(wp.OpKind.MINUS), "not associative"),
        (lambda x, put: wp.segments(x, put([0, 4, 2])), "offsets"),
        (lambda x, put: wp.segments(x, put([0, 7])).with_fold(PLUS).map(PLUS), "offsets"),
        (lambda x, put: wp.segments(x, put([0, 1, 1, 2, 3, 4, 5])).max(), "too few"),
        (
            lambda x, put: (
                wp.segments(x, put([0, 1, 1, 2, 3, 4, 5])).with_fold(MAX).map(PLUS).min()
            ),
            "too few",
        ),
    ],
)
def test_bad_groups_are_errors(xp, make, words):
    with pytest.raises((ValueError, wp.Error), match=words):
        make(xp.zeros(6, "int32"), xp.put).store(xp.zeros(6, "int32"))
        wp.synchronize()


@pytest.mark.parametrize(
    ("shape", "axis", "k"), [((30, 50), 1, 7), ((9000, 3), 0, 40), ((4, 0), 1, 0)]
)
@pytest.mark.parametrize("dtype", ["int16", "float64"])
def test_top_k_and_merge_sort_along_an_axis(xp, shape, axis, k, dtype):
    host = random(shape, dtype, below=300)
    order = np.argsort(-host, axis, stable=True)
    first = order.take(range(k), axis)
    best, where = xp.zeros(first.shape, dtype), xp.zeros(first.shape, "int64")
    counter = wp.CountingIterator(0)
    wp.top_k(xp.put(host), best, d_in_values=counter, d_out_values=where, axis=axis)
    same(xp.get(where), first)
    same(xp.get(best), np.take_along_axis(host, first, axis))
    x, where = xp.put(host), xp.zeros(shape, "int64")
    wp.merge_sort(x, x, lambda a, b: a > b, d_in_values=counter, d_out_values=where, axis=axis)
    same(xp.get(where), order)
    same(xp.get(x), np.take_along_axis(host, order, axis))
    with pytest.raises(ValueError, match="shape"):
        wp.top_k(x, best, k=k + 1, axis=axis)
