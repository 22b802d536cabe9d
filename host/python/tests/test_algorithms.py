"""The algorithms and the iterators, against NumPy."""

import numpy as np
import pytest
from support import BASE, INTEGERS, REALS, VIEWS, random, same

import warpiter as wp
from warpiter import OpKind

FOLDS = {OpKind.PLUS: np.add, OpKind.MINIMUM: np.minimum, OpKind.MAXIMUM: np.maximum}
COMPARISONS = {
    OpKind.EQUAL_TO: np.equal,
    OpKind.NOT_EQUAL_TO: np.not_equal,
    OpKind.LESS: np.less,
    OpKind.LESS_EQUAL: np.less_equal,
    OpKind.GREATER: np.greater,
    OpKind.GREATER_EQUAL: np.greater_equal,
}
WHOLE_FOLDS = {
    OpKind.MULTIPLIES: np.multiply,
    OpKind.BIT_AND: np.bitwise_and,
    OpKind.BIT_OR: np.bitwise_or,
    OpKind.BIT_XOR: np.bitwise_xor,
}


@pytest.mark.parametrize("dtype", [*REALS, "complex64", "complex128"])
def test_built_in_folds(xp, dtype):
    is_whole = dtype in INTEGERS
    folds = {OpKind.PLUS: np.add} if "complex" in dtype else FOLDS
    for op, peer in (folds | WHOLE_FOLDS if is_whole else folds).items():
        # Sums of these floats are exact.
        size = 1000 if dtype == "float16" else 70_001
        host = random(size, dtype) | 1 if is_whole else random(size, dtype, below=3)
        x, y, init = xp.put(host), xp.zeros(size, dtype), np.array([5], dtype)
        expected = peer.accumulate(np.concatenate([init, host]), dtype=dtype)
        wp.exclusive_scan(x, y, op, init)
        same(xp.get(y), expected[:-1])
        wp.inclusive_scan(x, y, op)
        same(xp.get(y), peer.accumulate(host, dtype=dtype))
        wp.reduce_into(x, y, op, h_init=init)
        assert xp.get(y)[0] == expected[-1]


@pytest.mark.parametrize(
    ("op", "peer"),
    [
        (OpKind.MINUS, np.subtract),
        (OpKind.DIVIDES, lambda a, b: np.trunc(a / b)),
        (OpKind.MODULUS, np.fmod),
        (OpKind.LOGICAL_AND, np.logical_and),
        (OpKind.LOGICAL_OR, np.logical_or),
        *(FOLDS | WHOLE_FOLDS | COMPARISONS).items(),
    ],
)
def test_built_in_binary_transforms(xp, op, peer):
    a, b = random(5000, "int16", 1, 19) - 9, random(5000, "int32", 2, 10) * 2 - 9
    out = xp.zeros(5000, "int32")
    wp.binary_transform(xp.put(a), xp.put(b), out, op)
    same(xp.get(out), peer(a, b))


@pytest.mark.parametrize("dtype", REALS)
def test_built_in_transforms_of_one_type(xp, dtype):
    a, b, is_whole = random(4099, dtype, 1), random(4099, dtype, 2), dtype in INTEGERS
    b[::3] = a[::3]
    peers = {OpKind.PLUS: np.add, OpKind.MINUS: np.subtract, OpKind.MULTIPLIES: np.multiply}
    peers |= {OpKind.MINIMUM: np.fmin, OpKind.MAXIMUM: np.fmax} | COMPARISONS
    if not is_whole:
        a[5], b[7] = np.nan, np.nan
    for op, peer in (peers | (WHOLE_FOLDS if is_whole else {OpKind.DIVIDES: np.divide})).items():
        x, constant = xp.put(a), 3 if is_whole else 0.3
        out = xp.zeros(a.size, bool) if op in COMPARISONS else x
        wp.binary_transform(x, xp.put(b), out, op)
        same(xp.get(out), peer(a, b))
        wp.binary_transform(xp.put(a)[1:], wp.ConstantIterator(constant), out[:-1], op)
        same(xp.get(out)[:-1], peer(a[1:], constant))


def test_a_constant_can_widen_an_array(xp):
    x, out = xp.put([0, 1, 255], "uint8"), xp.zeros(3, bool)
    for constant, expected in (0.5, [1, 0, 0]), (-1, [0, 0, 0]), (np.int16(256), [1, 1, 1]):
        wp.binary_transform(x, wp.ConstantIterator(constant), out, OpKind.LESS)
        same(xp.get(out), expected)


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS[:3], *INTEGERS[4:7], "float16", "float32"])
def test_a_sum_has_its_outputs_type(xp, dtype):
    wide = {"float16": "float32", "float32": "float64"}.get(dtype, "int64")
    host, out = random(70_001, dtype, below=None if wide == "int64" else 9), xp.zeros(2, wide)
    wp.reduce_into(xp.put(host), out, OpKind.PLUS, 70_000, -4)
    same(xp.get(out), [host[:-1].sum(dtype=wide) - 4, 0])


def test_built_in_unary_transforms(xp):
    host, out = random(999, "int8"), xp.zeros(999, "float32")
    peers = {
        OpKind.IDENTITY: np.positive,
        OpKind.NEGATE: np.negative,
        OpKind.BIT_NOT: np.invert,
        OpKind.LOGICAL_NOT: np.logical_not,
    }
    for op, peer in peers.items():
        wp.unary_transform(xp.put(host), out, op)
        same(xp.get(out), peer(host))


@pytest.mark.parametrize("add", [OpKind.PLUS, lambda a, b: a + b], ids=["built-in", "function"])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_go_in_c_order(xp, view, add):
    base = random(BASE, "int32")
    host, x, target = view(base), xp.view(xp.put(base), view), xp.zeros(BASE, "int32")
    expected, total = np.zeros_like(base), xp.zeros(1, "int64")

    def check(items):
        view(expected)[...] = items.reshape(host.shape)
        same(xp.get(target), expected)

    wp.binary_transform(x, xp.put(host), view(target), add)
    check(host + host)
    wp.inclusive_scan(x, view(target), add)
    check(np.cumsum(host, dtype="int32"))
    wp.radix_sort(x, view(target))
    check(np.sort(host, axis=None))
    wp.reduce_into(x, total, add, h_init=3)
    assert xp.get(total)[0] == host.sum(dtype="int64") + 3


def test_a_fused_transpose(xp):
    host, out = random((1001, 515), "uint8"), xp.zeros((515, 1001), "float32")
    wp.unary_transform(xp.put(host).T, out, lambda v: np.float32(v) * 0.5)
    same(xp.get(out), host.T * 0.5)


def test_iterators_compose(xp):
    host, out = random(100_000, "int32", below=100), xp.zeros(1, "int64")
    x = xp.put(host)

    def total(items, **options):
        wp.reduce_into(d_in=items, d_out=out, op=OpKind.PLUS, h_init=np.int64(0), **options)
        return xp.get(out)[0]

    assert total(wp.ConstantIterator(np.int16(7)), num_items=1000) == 7000
    assert total(wp.CountingIterator(np.int32(10)), num_items=5) == 60
    assert total(wp.CountingIterator(10, -2), num_items=5_000_000) == 10 * 5e6 - 5e6 * (5e6 - 1)
    for modifier in "stream", "global", "volatile", "all":
        assert total(wp.CacheModifiedInputIterator(x, modifier)) == host.sum()
    assert total(wp.TransformIterator(x, OpKind.NEGATE), num_items=10) == -host[:10].sum()
    assert total(x, num_items=0) == 0
    pairs = wp.ZipIterator(wp.TransformIterator(x, lambda v: v * v), wp.CountingIterator(0))
    products = wp.TransformIterator(pairs, lambda pair: pair[0] * pair[1])
    assert total(products) == (host**2 * np.arange(host.size)).sum()


def test_a_fold_keeps_its_operands_order(xp):
    def then(f, g):
        return f[0] * g[0], f[1] * g[0] + g[1]

    host = random((2, 50_000), "uint32") | 1
    maps, out = wp.ZipIterator(*xp.put(host)), xp.zeros(host.shape, "uint32")
    expected = [(3, 4)]
    for g in host.T.tolist():
        expected.append(tuple(value % 2**32 for value in then(expected[-1], g)))
    wp.inclusive_scan(maps, wp.ZipIterator(*out), then, (3, 4))
    same(xp.get(out).T, expected[1:])
    wp.exclusive_scan(maps, wp.ZipIterator(*out), then, (3, 4))
    same(xp.get(out).T, expected[:-1])
    wp.reduce_into(maps, wp.ZipIterator(*out), then, h_init=(3, 4))
    same(xp.get(out)[:, 0], expected[-1])


def test_argmax(xp):
    host, best, where = random(30_000, "float32"), xp.zeros(1, "float32"), xp.zeros(1, "int64")
    pairs = wp.ZipIterator(xp.put(host), wp.CountingIterator(0))
    wp.reduce_into(pairs, wp.ZipIterator(best, where), lambda a, b: b if b[0] > a[0] else a)
    assert (xp.get(best)[0], xp.get(where)[0]) == (host.max(), host.argmax())


def test_outputs_can_overlap_inputs(xp):
    host = random(40_000, "int32")
    x = xp.put(host)
    wp.inclusive_scan(x, x, OpKind.PLUS)
    wp.binary_transform(x[1:], x[:-1], x[1:], OpKind.MINUS)
    same(xp.get(x), host)
    wp.radix_sort(x, x)
    same(xp.get(x), np.sort(host))


@pytest.mark.parametrize("dtype", ["bool", *REALS])
def test_sorts_are_stable(xp, dtype):
    host = np.tile(random(9001, dtype), 3)
    keys, values = xp.zeros(host.size, dtype), xp.zeros(host.size, "int32")
    moved = {"d_in_values": wp.CountingIterator(np.int32(0)), "d_out_values": values}
    up = np.argsort(host, kind="stable")
    down = host.size - 1 - np.argsort(host[::-1], kind="stable")[::-1]
    for sort, order in (
        (lambda x: wp.radix_sort(x, keys, **moved), up),
        (lambda x: wp.radix_sort(x, keys, order=wp.SortOrder.DESCENDING, **moved), down),
        (lambda x: wp.merge_sort(x, keys, OpKind.GREATER, **moved), down),
    ):
        sort(xp.put(host))
        same(xp.get(keys), host[order])
        same(xp.get(values), order)


def test_a_radix_sort_by_some_bits(xp):
    host, out = random(5000, "uint32"), xp.zeros(5000, "uint32")
    wp.radix_sort(xp.put(host), out, begin_bit=4, end_bit=13, num_items=4000)
    host = host[:4000]
    same(xp.get(out), [*host[np.argsort(host >> 4 & 511, kind="stable")], *[0] * 1000])


@pytest.mark.parametrize("size", [1, 300, 60_000])
def test_a_merge_sort_by_a_function(xp, size):
    host, payload = random(size, "int32"), random(size, "float64")
    keys, values = xp.zeros(size, "int32"), xp.zeros(size, "float64")
    moved = {"d_in_values": xp.put(payload), "d_out_values": values}
    wp.merge_sort(xp.put(host), keys, lambda a, b: a % 10 < b % 10, **moved)
    order = np.argsort(host % 10, kind="stable")
    same(xp.get(keys), host[order])
    same(xp.get(values), payload[order])


def test_zipped_keys_compare_as_tuples(xp):
    host, out = random((2, 5000), "int16", below=30), xp.zeros((2, 5000), "int16")
    wp.merge_sort(wp.ZipIterator(*xp.put(host)), wp.ZipIterator(*out), lambda a, b: a < b)
    same(xp.get(out), host[:, np.lexsort(host[::-1])])


@pytest.mark.parametrize(
    ("job", "error", "words"),
    [
        (lambda x: wp.reduce_into(x, x, OpKind.MINUS), ValueError, "not associative"),
        (lambda x: wp.reduce_into(x, x, OpKind.PLUS, 5), ValueError, "5"),
        (lambda x: wp.reduce_into(x, x, OpKind.PLUS, -1), ValueError, "negative"),
        (lambda x: wp.reduce_into(x[:0], x, OpKind.PLUS), ValueError, "empty"),
        (lambda x: wp.reduce_into(x, x[:0], OpKind.PLUS), ValueError, "1"),
        (lambda x: wp.reduce_into(x, x, OpKind.PLUS, h_init=0.5), TypeError, "float64"),
        (lambda x: wp.reduce_into(x, x, OpKind.PLUS, h_init=1 << 31), OverflowError, "int32"),
        (lambda x: wp.reduce_into(x, x, "plus"), TypeError, "not str"),
        (lambda x: wp.reduce_into(wp.CountingIterator(), x, OpKind.PLUS), ValueError, "end"),
        (lambda x: wp.unary_transform(x, x, OpKind.PLUS), TypeError, "takes 2 arguments"),
        (lambda x: wp.unary_transform(x, x[1:], OpKind.NEGATE), ValueError, "3"),
        (lambda x: wp.unary_transform(x, x, lambda v: v / 2), TypeError, "float64"),
        (lambda x: wp.unary_transform(x, x, lambda v: (v, v)), TypeError, "not converted to int32"),
        (lambda x: wp.unary_transform(x, wp.CountingIterator(), abs), TypeError, "an output"),
        (lambda x: wp.radix_sort(x, x, end_bit=33), ValueError, "33"),
        (lambda x: wp.radix_sort(x, x, d_in_values=x), TypeError, "together"),
        (lambda x: wp.radix_sort(x, x, order=1), TypeError, "SortOrder"),
        (lambda x: wp.radix_sort(x, x, stream="default"), TypeError, "a stream"),
        (lambda x: wp.radix_sort(wp.CountingIterator(np.int8(126)), x), OverflowError, "int8"),
    ],
)
def test_a_bad_job_is_named_and_writes_nothing(xp, job, error, words):
    x = xp.put([4, 3, 2, 1], "int32")
    with pytest.raises(error, match=words):
        job(x)
    same(xp.get(x), [4, 3, 2, 1])
