"""Folds by index, groups by key, expansions and joins, against NumPy and dicts."""

import collections

import numpy as np
import pytest
from support import random, same

import warpiter as wp

PLUS, MAX = wp.OpKind.PLUS, wp.OpKind.MAXIMUM


def last(a, b):
    """It is associative, and does not commute."""
    return b


@pytest.mark.parametrize("bins", [5, 1500, 200_000])
@pytest.mark.parametrize(
    ("dtype", "op"), [("int32", PLUS), ("float64", PLUS), ("uint8", MAX), ("int64", last)]
)
def test_reduce_by_index(xp, bins, dtype, op):
    indices, values = random(60_000, "int32", 1, bins), random(60_000, dtype, 2, 200)
    expected = random(bins, dtype, 3, 9)
    table = xp.put(expected)
    wp.reduce_by_index(xp.put(indices), xp.put(values), table, op, any_order=dtype == "float64")
    if op is last:
        expected[indices] = values
    else:
        (np.add if op == PLUS else np.maximum).at(expected, indices, values)
    same(xp.get(table), expected)


@pytest.mark.parametrize("columns", [2, 9])
def test_a_table_can_have_many_columns(xp, columns):
    indices, values = random(5000, "uint8", 1, 7), random((columns, 5000), "int64", 2, 99)
    table, x = xp.put(np.ones((8, columns)), "int64"), xp.put(values)
    slots = wp.ZipIterator([table[:, k] for k in range(columns)])
    wp.reduce_by_index(xp.put(indices), wp.ZipIterator(list(x)), slots, PLUS)
    expected = np.ones((8, columns), "int64")
    np.add.at(expected, indices, values.T)
    same(xp.get(table), expected)
    for bad in -1, 8:
        with pytest.raises(IndexError):
            wp.reduce_by_index(xp.put([bad] * 5000), wp.ZipIterator(list(x)), slots, PLUS)
            wp.synchronize()


@pytest.mark.parametrize(
    "bad",
    [np.int8(-1), np.int32(-(2**31)), np.uint32(2**32 - 1), np.int64(2**32 + 1), np.uint64(2**63)],
)
def test_no_index_wraps_into_a_table(xp, bad):
    table = xp.zeros(300, "int32")
    with pytest.raises(IndexError):
        wp.reduce_by_index(xp.put(np.full(9, bad)), xp.put(np.ones(9, "int32")), table, last)
        wp.synchronize()


def keys_of(dtypes, size, distinct):
    """Columns whose rows repeat, with numbers of both signs."""
    rows = random(size, "int64", 4, distinct)
    return [random(distinct, dtype, seed)[rows] for seed, dtype in enumerate(dtypes)]


KEYS = [
    ["int8"],
    ["float16"],
    ["float64"],
    ["bool", "int16", "float32"],
    ["int64", "uint8", "float64"],
]


@pytest.mark.parametrize(("size", "distinct"), [(0, 1), (30_000, 6), (30_000, 9000)])
@pytest.mark.parametrize("dtypes", KEYS, ids="-".join)
def test_group_reduce(xp, size, distinct, dtypes):
    columns, values = keys_of(dtypes, size, distinct), random(size, "int32", 9, 100)
    groups = collections.defaultdict(list)
    for *key, value in zip(*(column.tolist() for column in (*columns, values)), strict=True):
        groups[tuple(key)].append(value)
    keys, count = [xp.zeros(len(groups), dtype) for dtype in dtypes], xp.zeros(1, "int64")
    arguments = wp.ZipIterator(list(map(xp.put, columns))), xp.put(values), wp.ZipIterator(keys)

    def found(totals):
        assert xp.get(count)[0] == len(groups)
        rows = zip(*(xp.get(own).tolist() for own in keys), strict=True)
        return list(zip(rows, xp.get(totals).tolist(), strict=True))

    wp.group_reduce(*arguments, totals := xp.zeros(len(groups), "int64"), count, PLUS, sorted=True)
    assert found(totals) == sorted((key, sum(own)) for key, own in groups.items())
    wp.group_reduce(*arguments, totals := xp.zeros(len(groups), "int32"), count, last)
    assert dict(found(totals)) == {key: own[-1] for key, own in groups.items()}


def test_zeros_are_one_key_and_so_are_nans(xp):
    x, ones = xp.put([np.nan, -0.0, -np.inf, 0.0, -np.nan]), wp.ConstantIterator(1)
    keys, totals, count = xp.zeros(3, "float64"), xp.zeros((2, 3), "int64"), xp.zeros(1, "int32")
    pairs = wp.ZipIterator(ones, wp.CountingIterator(0))
    wp.group_reduce(x, pairs, keys, wp.ZipIterator(list(totals)), count, PLUS, sorted=True)
    same(xp.get(keys), [-np.inf, 0, np.nan])
    same(xp.get(totals), [[1, 2, 2], [2, 4, 4]])
    wp.HashIndex.build(x).find(keys, totals[0])
    same(xp.get(totals)[0], [2, 1, 0])
    with pytest.raises((ValueError, wp.Error), match="too short"):
        wp.group_reduce(x, ones, keys[:2], wp.DiscardIterator(), count, PLUS)
        wp.synchronize()


def test_strings_are_keys_with_no_order():
    names, count = np.array([b"ann", b"bo", b"ann"], "S6"), np.zeros(1, "int64")
    keys, totals = np.zeros(2, "S6"), np.zeros(2, "int64")
    wp.group_reduce(names, wp.CountingIterator(1), keys, totals, count, PLUS)
    assert dict(zip(keys, totals, strict=True)) == {b"ann": 4, b"bo": 2}
    with pytest.raises(TypeError, match="only be moved"):
        wp.group_reduce(names, wp.CountingIterator(1), keys, totals, count, PLUS, sorted=True)


@pytest.mark.parametrize("size", [0, 20_000])
def test_expand(xp, size):
    host, count = random(size, "int32", below=1000), xp.zeros(1, "int64")
    host[5:6] = 300_000
    expected = [(v, k) for v in host.tolist() for k in range(v // 7 % 5 + v // 2000)]
    x, out = xp.put(host), xp.zeros((2, len(expected)), "int32")
    for output in wp.DiscardIterator(), wp.ZipIterator(list(out)):
        wp.expand(x, output, count, lambda v: v // 7 % 5 + v // 2000)
        assert xp.get(count)[0] == len(expected)
    same(xp.get(out).T, np.reshape(expected, (-1, 2)))


@pytest.mark.parametrize(
    ("counts", "dtype", "words"),
    [
        ([1, -1], "int64", "count"),
        ([300, 1], "int64", "too short"),
        ([200], "int8", "type"),
        ([1.5], "int64", "float"),
    ],
)
def test_bad_expansions_are_errors(xp, counts, dtype, words):
    out = wp.ZipIterator(xp.zeros(300, "float64"), xp.zeros(300, dtype))
    with pytest.raises((TypeError, ValueError, OverflowError, wp.Error), match=words):
        wp.expand(xp.put(counts), out, xp.zeros(1, "int64"), wp.OpKind.IDENTITY)
        wp.synchronize()


def test_a_position_must_fit_its_slot_to_the_last(xp):
    out, count = xp.zeros((2, 257), "uint8"), xp.zeros(1, "int64")
    pairs, full = wp.ZipIterator(list(out)), wp.ZipIterator(list(out[:, :256]))
    wp.expand(xp.put([1], "uint8"), full, count, lambda v: 256)
    same(xp.get(out)[1, :256], np.arange(256, dtype="uint8"))
    wp.HashIndex.build(xp.put(np.arange(256))).join(xp.put(np.arange(256)), pairs, count)
    same(xp.get(out)[:, :256], np.tile(np.arange(256, dtype="uint8"), (2, 1)))
    for job in (
        lambda: wp.expand(xp.put([1], "uint8"), pairs, count, lambda v: 257),
        lambda: wp.HashIndex.build(xp.put(np.arange(257))).join(xp.put([256]), pairs, count),
        lambda: wp.HashIndex.build(xp.put([256])).join(xp.put(np.arange(257)), pairs, count),
    ):
        with pytest.raises((OverflowError, wp.Error), match="type"):
            job()
            wp.synchronize()


@pytest.mark.parametrize("rows", [0, 4000])
@pytest.mark.parametrize("dtypes", [["int32"], ["float32"], ["uint64", "int8"]], ids="-".join)
def test_joins(xp, rows, dtypes):
    columns = keys_of(dtypes, rows + 9000, 3000)
    right, left = ([own[part] for own in columns] for part in (slice(rows), slice(rows, None)))
    matches = collections.defaultdict(list)
    for row, key in enumerate(zip(*right, strict=True)):
        matches[key].append(row)
    found = [matches[key] for key in zip(*left, strict=True)]
    right, left = (
        wp.ZipIterator(list(map(xp.put, side))) if side[1:] else xp.put(side[0])
        for side in (right, left)
    )
    index, count = wp.HashIndex.build(right), xp.zeros(1, "int64")
    index.contains(left, flags := xp.zeros(9000, "bool"))
    same(xp.get(flags), list(map(bool, found)))
    index.find(left, firsts := xp.zeros(9000, "int32"))
    same(xp.get(firsts), [(own or [-1])[0] for own in found])
    for join, missing in (index.join, []), (index.left_join, [-1]):
        expected = [(place, row) for place, own in enumerate(found) for row in own or missing]
        join(left, wp.ZipIterator(list(out := xp.zeros((2, len(expected)), "int32"))), count)
        assert xp.get(count)[0] == len(expected)
        same(xp.get(out).T, np.reshape(expected, (-1, 2)))


def test_a_probe_is_never_narrowed(xp):
    index, out = wp.HashIndex.build(xp.put([1, 255], "uint8")), xp.zeros(3, "int64")
    index.find(xp.put([257, -1, 255]), out)
    same(xp.get(out), [-1, -1, 1])
    with pytest.raises(TypeError, match="cannot be probed with float64"):
        index.find(xp.put([1.5] * 3), out)
    with pytest.raises(ValueError, match="at most 16 bytes"):
        wp.HashIndex.build(wp.ZipIterator(out, out, out))
    assert repr(index).startswith("<warpiter.HashIndex of 2 rows on ")


def test_keyed_totals_of_256_bytes(xp):
    keys, values = np.arange(3000) // 7, random((32, 3000), "int64", below=9)
    x, out = wp.ZipIterator(list(xp.put(values))), xp.zeros((32, 3000), "int64")
    slots, count = wp.ZipIterator(list(out)), xp.zeros(1, "int64")
    wp.reduce_by_key(xp.put(keys, "int16"), x, wp.DiscardIterator(), slots, count, PLUS)
    same(xp.get(out)[:, : xp.get(count)[0]], np.add.reduceat(values, range(0, 3000, 7), 1))
