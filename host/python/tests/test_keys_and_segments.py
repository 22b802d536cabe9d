"""Selections, segments, keys, sorted inputs, histograms and axes, against NumPy."""

import collections

import numpy as np
import pytest
from support import random, same

import warpiter as wp

PLUS, DOWN = wp.OpKind.PLUS, wp.SortOrder.DESCENDING
SIZES, DTYPES = [0, 1, 40_001], ["uint8", "int16", "float32", "int64"]


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("dtype", DTYPES)
def test_selections(xp, size, dtype):
    host, counts = random(size, dtype, below=5), xp.zeros(2, "uint64")
    x, parts = xp.put(host), [xp.put(np.full(size, 9), dtype) for _ in range(3)]
    wp.three_way_partition(x, *parts, counts, lambda v: v < 1, lambda v: v < 3)
    for part, kept in zip(parts, (host < 1, (host >= 1) & (host < 3), host >= 3), strict=True):
        same(xp.get(part), [*host[kept], *[9] * (size - kept.sum())])
    same(xp.get(counts), [(host < 1).sum(), ((host >= 1) & (host < 3)).sum()])
    firsts, where = np.flatnonzero(np.diff(host, prepend=7)), xp.zeros(size, "int32")
    wp.unique_by_key(x, wp.CountingIterator(0), parts[0], where, counts)
    same(xp.get(where)[: xp.get(counts)[0]], firsts)
    same(xp.get(parts[0])[: len(firsts)], host[firsts])
    wp.select(x, x, counts, lambda v: v % 2)
    same(xp.get(x)[: xp.get(counts)[0]], host[host % 2 == 1])


def test_too_few_slots_and_too_narrow_a_count_are_errors(xp):
    x = xp.put(np.ones(300))
    for out, count in (x[:5], xp.zeros(1, "int64")), (wp.DiscardIterator(), xp.zeros(1, "uint8")):
        with pytest.raises((ValueError, OverflowError, wp.Error), match="too short|type"):
            wp.select(x, out, count, lambda v: v > 0)
            wp.synchronize()


def bounds(xp, kind, size):
    cuts = np.sort(random(60, "int32", below=size - 9)) + 3
    if kind == "views":
        offsets = xp.put(cuts)
        return cuts[:-1], cuts[1:], offsets[:-1], offsets[1:]
    if kind == "iterators":
        offsets = wp.TransformIterator(wp.CountingIterator(0), lambda k: 7 * k + 1)
        return 7 * np.arange(59) + 1, 7 * np.arange(59) + 8, offsets, offsets + 1
    order = np.random.default_rng(0).permutation(30)
    starts, ends = cuts[::2][order], cuts[1::2][order]
    return starts, ends, xp.put(starts), xp.put(ends)


@pytest.mark.parametrize("kind", ["views", "iterators", "gaps"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_segments(xp, kind, dtype):
    host = random(30_000, dtype, below=100)
    starts, ends, *given = bounds(xp, kind, len(host))
    where = dict(zip(("start_offsets_in", "end_offsets_in"), given, strict=True))
    where["num_segments"], sums = len(starts), xp.zeros(len(starts), "float64")
    wp.segmented_reduce(xp.put(host), sums, op=lambda a, b: a + b, h_init=5, **where)
    same(xp.get(sums), [5 + host[a:b].sum(dtype=float) for a, b in zip(starts, ends, strict=True)])
    wp.segmented_reduce(wp.CountingIterator(0), sums, op=wp.OpKind.MAXIMUM, h_init=-1, **where)
    same(xp.get(sums), np.where(ends > starts, ends - 1, -1))
    order, keys, values = np.full(len(host), -1), xp.put(host), xp.put(np.full(len(host), -1))
    for a, b in zip(starts, ends, strict=True):
        order[a:b] = a + np.argsort(-host[a:b].astype(float), kind="stable")
    rows = wp.CountingIterator(np.int32(0))
    wp.segmented_sort(keys, keys, d_in_values=rows, d_out_values=values, order=DOWN, **where)
    same(xp.get(values), order)
    same(xp.get(keys), np.where(order < 0, host, host[order]))
    keys = xp.put(host)
    wp.segmented_sort(keys, keys, order=DOWN, **where)
    same(xp.get(keys), np.where(order < 0, host, host[order]))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("key_columns", [1, 2])
def test_runs_of_keys(xp, size, key_columns):
    keys, values = random(size, "int64", below=2), random(size, "int32", 1, below=100)
    zipped = lambda x: x if key_columns == 1 else wp.ZipIterator(x, x)
    starts = np.flatnonzero(np.diff(keys, prepend=7))
    runs = [run for run in np.split(values, starts) if len(run)]
    (firsts, out), count = (xp.zeros(size, "int64") for _ in "ab"), xp.zeros(1, "int32")
    k, v = zipped(xp.put(keys)), xp.put(values)
    wp.reduce_by_key(k, v, zipped(firsts), out, count, lambda a, b: b)
    same(xp.get(count), [len(runs)])
    same(xp.get(firsts)[: len(runs)], keys[starts])
    same(xp.get(out)[: len(runs)], [run[-1] for run in runs])
    sums = np.concatenate([[], *map(np.cumsum, runs)])
    wp.inclusive_scan_by_key(k, v, out, PLUS)
    same(xp.get(out), sums)
    wp.exclusive_scan_by_key(k, v, v, PLUS, 3)
    same(xp.get(v), sums - values + 3)


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorted_inputs(xp, dtype):
    a, b = (np.sort(random(size, dtype, size, below=120)) for size in (9000, 7001))
    if dtype == "float32":
        a[-3:], b[0] = np.nan, -np.inf
    x, y, places = xp.put(a), xp.put(b), xp.zeros(len(b), "uint32")
    for bound, side in (wp.lower_bound, "left"), (wp.upper_bound, "right"):
        bound(x, wp.CountingIterator(0.0, 0.25), places)
        same(xp.get(places), np.searchsorted(a, np.arange(len(b)) / 4, side))
        bound(x, y, places)
        same(xp.get(places), np.searchsorted(a, b, side))
    out, rows, both = xp.zeros(16_001, dtype), xp.zeros(16_001, "int32"), np.concatenate([a, b])
    numbers = {"d_in_values1": wp.CountingIterator(0), "d_in_values2": wp.CountingIterator(9000)}
    wp.merge(x, y, out, d_out_values=rows, **numbers)
    same(xp.get(rows), np.argsort(both, kind="stable"))
    same(xp.get(out), np.sort(both))
    p, q = collections.Counter(a[:-3].tolist()), collections.Counter(b.tolist())
    for operation, expected in [
        (wp.set_union, p | q),
        (wp.set_intersection, p & q),
        (wp.set_difference, p - q),
        (wp.set_symmetric_difference, (p - q) + (q - p)),
    ]:
        operation(x[:-3], y, out, rows)
        same(xp.get(out)[: xp.get(rows)[0]], sorted(expected.elements()))


@pytest.mark.parametrize("dtype", [*DTYPES, "float16", "float64", "uint64"])
def test_top_k_and_argsort(xp, dtype):
    host = random(50_000, dtype)
    if host.dtype.kind == "f":
        host[:4] = 0.0, -0.0, np.nan, -np.inf
    x, best, rows = xp.put(host), xp.zeros(300, dtype), xp.zeros(len(host), "int32")
    wp.argsort(x, rows)
    same(xp.get(rows), order := np.argsort(host, kind="stable"))
    numbers = {"d_in_values": wp.CountingIterator(np.int32(0)), "d_out_values": rows}
    wp.top_k(x, best, k=300, order=wp.SortOrder.ASCENDING, **numbers)
    same(xp.get(rows)[:300], order[:300])
    wp.top_k(x, best)
    same(xp.get(best), np.sort(host)[::-1][:300])


@pytest.mark.parametrize("dtype", [*DTYPES, "uint64", "float64"])
@pytest.mark.parametrize("levels", [(8, 72), (-16, 112), (0.5, 32.5)])
def test_histograms(xp, dtype, levels):
    host, bins = random(70_000, dtype, below=128), xp.put(np.full(17, 9), "int32")
    lower, upper = levels
    wp.histogram_even(
        xp.put(host), bins, lower_level=lower, upper_level=upper, num_output_levels=17
    )
    same(xp.get(bins), [*np.histogram(host[host != upper], 16, levels)[0], 9])


@pytest.mark.parametrize("shape", [(7, 130, 33), (3, 0, 2)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_along_an_axis(xp, shape, axis):
    host = random(shape, "int32", below=1000)
    x, out, sums = xp.put(host), xp.zeros(shape, "int64"), xp.put(host.sum(axis) * 0 + 9)
    wp.reduce_into(x, sums, PLUS, axis=axis)
    same(xp.get(sums), host.sum(axis))
    wp.inclusive_scan(x, out, PLUS, 2, axis=axis)
    same(xp.get(out), host.cumsum(axis) + 2)
    wp.exclusive_scan(x, out, lambda a, b: a + b, 0, axis=axis)
    same(xp.get(out), host.cumsum(axis) - host)
    wp.argsort(x, out, axis=axis)
    same(xp.get(out), np.argsort(host, axis, kind="stable"))
    if host.shape[axis]:
        wp.reduce_into(x, sums, wp.OpKind.MINIMUM, axis=axis)
        same(xp.get(sums), host.min(axis))
    wp.radix_sort(x, x, axis=axis)
    same(xp.get(x), np.sort(host, axis))
    with pytest.raises(ValueError, match="no axis 3"):
        wp.reduce_into(x, sums, PLUS, axis=3)


@pytest.mark.parametrize("size", SIZES)
def test_an_initial_value_on_the_device(device, size):
    def put(items):
        view = wp.StridedView.empty(len(items), "int64", device)
        view.copy_from(np.array(items, "int64"))
        return view

    host, found = random(size, "int64", below=9), np.zeros(size + 2, "int64")
    with wp.Flow(device) as flow:
        data = flow.logical_data(found)
        with flow.task(flow.full(1, 5, "int64").read(), data.write()) as (init, out):
            slots, x = wp.TransformOutputIterator(out, wp.OpKind.IDENTITY), put(host)
            wp.reduce_into(x, slots, PLUS, h_init=init)
            wp.reduce_into(x, slots + 1, wp.OpKind.MAXIMUM, h_init=init)
            wp.exclusive_scan(x, slots + 2, PLUS, init)
    same(found, [host.sum() + 5, host.max(initial=5), *(host.cumsum() - host + 5)])


@pytest.mark.parametrize("size", [1, 2, 8191, 70_001])
def test_a_fold_keeps_its_order_and_can_have_the_same_bits_anywhere(xp, size):
    host, total, portable = (
        random(size, "float32"),
        xp.zeros(1, "float32"),
        wp.Determinism.GPU_TO_GPU,
    )
    wp.reduce_into(xp.put(host), total, lambda a, b: b)
    same(xp.get(total), host[-1:])
    wp.reduce_into(xp.put(host), total, PLUS, determinism=portable)
    while len(host) > 1:
        host = np.float32(
            [sum(pair[1:], pair[0]) for pair in zip(host[::2], host[1::2], strict=False)]
            + [*host[len(host) // 2 * 2 :]]
        )
    same(xp.get(total), host)


def test_objects_run_in_two_phases_and_are_stored(xp):
    keys = wp.DoubleBuffer(xp.put([1, 3, 2]), xp.zeros(3, "int64"))
    none = {"d_out_keys": None, "d_in_values": None, "d_out_values": None}
    made = wp.make_radix_sort(d_in_keys=wp.ProxyArray("int64"), order=DOWN, **none)
    version_1 = (
        b'{"format": "warpiter algorithm", "version": 1, "name": "radix_sort", '
        b'"settings": {"order": "DESCENDING"}}'
    )
    for sort, selector in zip(
        map(wp.deserialize, [wp.serialize(made), version_1]), [1, 0], strict=True
    ):
        storage = np.empty(sort(temp_storage=None, d_in_keys=keys, num_items=3, **none), "uint8")
        assert keys.selector != selector
        sort(temp_storage=storage, d_in_keys=keys, num_items=3, **none)
        assert (keys.selector, xp.get(keys.current()).tolist()) == (selector, [3, 2, 1])
    for bad in b"", b"[]", version_1[:-9], version_1.replace(b": 1", b": 2"):
        with pytest.raises(ValueError, match="not from `serialize`"):
            wp.deserialize(bad)
    levels = {
        "h_num_output_levels": np.array([3]),
        "h_lower_level": np.array([0]),
        "h_upper_level": np.array([4]),
    }
    given = {
        "d_samples": keys.current(),
        "d_histogram": keys.alternate(),
        "num_samples": 3,
        **levels,
    }
    wp.make_histogram_even(**given)(temp_storage=storage, **given)
    same(xp.get(keys.alternate())[:2], [1, 2])
