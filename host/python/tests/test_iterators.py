"""Iterators that move the index or change what is written."""

import numpy as np
import pytest
from support import VIEWS, random, same

import warpiter as wp

IDENTITY, PLUS = wp.OpKind.IDENTITY, wp.OpKind.PLUS


def items(xp, iterator, count, dtype="int64"):
    out = xp.zeros(count, dtype)
    wp.unary_transform(iterator, out, IDENTITY, count)
    return xp.get(out)


@pytest.mark.parametrize("view", ["dense", "fortran", "offset", "stepped"])
def test_any_view_is_advanced_reversed_and_gathered(xp, view):
    host = random((12, 10, 14), "int64")
    flat, x = VIEWS[view](host).ravel(), xp.view(xp.put(host), VIEWS[view])
    plain, count = wp.TransformIterator(x, IDENTITY), flat.size
    same(items(xp, plain + 5, count - 5), flat[5:])
    same(items(xp, wp.ReverseIterator(x), count), flat[::-1])
    same(items(xp, 2 + wp.ReverseIterator(plain) + 1, count - 3), flat[-4::-1])
    same(items(xp, wp.ReverseIterator(plain + 9), 10), flat[9::-1])
    same(items(xp, wp.ReverseIterator(wp.ReverseIterator(x)), count), flat)
    indices = random(1000, "int32", below=count)
    same(items(xp, wp.PermutationIterator(x, xp.put(indices)) + 1, 999), flat[indices[1:]])
    with pytest.raises(ValueError, match=str(count - 5)):
        items(xp, plain + 5, count)


def test_counters_go_both_ways(xp):
    counter = wp.CountingIterator(np.uint8(10), 2)
    same(items(xp, counter + 3, 3), [16, 18, 20])
    same(items(xp, wp.ReverseIterator(counter) + 1, 3), [8, 6, 4])
    same(items(xp, wp.PermutationIterator(counter, xp.put([5, 0])), 2), [20, 10])
    with pytest.raises(OverflowError):
        items(xp, wp.ReverseIterator(counter), 7)


def test_outputs_compose(xp):
    x, order = random(5000, "int32", below=100), np.random.default_rng(0).permutation(5000)
    roots, sums = xp.zeros(5000, "float64"), xp.zeros(5000, "int64")
    root = wp.TransformOutputIterator(wp.ReverseIterator(roots), np.sqrt)
    wp.inclusive_scan(xp.put(x), root, PLUS)
    same(xp.get(roots)[::-1], np.sqrt(x.cumsum()))
    scatter = wp.PermutationIterator(sums, xp.put(order))
    wp.unary_transform(
        xp.put(x), wp.ZipIterator([wp.DiscardIterator(), scatter]), lambda v: (v, -v)
    )
    same(xp.get(sums)[order], -x)


def test_a_gather_can_be_in_place(xp):
    host, order = random(70_000, "int16"), np.random.default_rng(0).permutation(70_000)
    x = xp.put(host)
    wp.unary_transform(wp.PermutationIterator(x, xp.put(order)), x, IDENTITY)
    wp.unary_transform(wp.ReverseIterator(x), x, IDENTITY)
    same(xp.get(x), host[order][::-1])


@pytest.mark.parametrize("bad", [3, -1, 2**40])
@pytest.mark.parametrize("is_scatter", [False, True])
def test_a_bad_index_is_an_error(xp, bad, is_scatter):
    whole, other = xp.zeros(8, "int32"), xp.put([7, 7], "int32")
    indexed = wp.PermutationIterator(whole[2:5], xp.put([0, bad]))
    with pytest.raises(IndexError, match=f"index {bad} is out of range for 3 items"):
        wp.unary_transform(*((other, indexed) if is_scatter else (indexed, other)), IDENTITY)
        wp.synchronize()
    same(np.delete(xp.get(whole), 2), np.zeros(7))


def test_a_later_call_reports_what_no_wait_of_ours_has(torch):
    x = torch.zeros(3, dtype=torch.int64, device="cuda")
    wp.unary_transform(wp.PermutationIterator(x, x + 5), x.clone(), IDENTITY)
    torch.cuda.synchronize()
    with pytest.raises(IndexError):
        wp.unary_transform(x, x, IDENTITY)
    wp.unary_transform(x, x, IDENTITY)


@pytest.mark.parametrize("count", [1, 2, 17, 256, 257, 5000])
def test_a_shuffle_is_a_permutation_that_its_seed_decides(xp, count):
    first, other = (items(xp, wp.ShuffleIterator(count, seed), count) for seed in (0, 1))
    same(np.sort(first), np.arange(count))
    on_cpu = np.zeros(count - 1, "int64")
    wp.unary_transform(wp.ShuffleIterator(count) + 1, on_cpu, IDENTITY)
    same(on_cpu, first[1:])
    assert count < 17 or (first == other).mean() < 0.3
    assert count < 5000 or abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.05


def test_inputs_are_broadcast_to_the_output(xp):
    column, row, out = random((37, 1), "int16"), random(24, "int16"), xp.zeros((37, 24), "int16")
    wp.binary_transform(xp.put(column), xp.put(row), out, lambda a, b: a - b)
    same(xp.get(out), column - row)
    with pytest.raises(ValueError):
        wp.unary_transform(xp.put(row[:5]), out, IDENTITY)


def test_an_iterator_says_what_it_is():
    zipped = wp.ZipIterator(np.zeros((2, 3)), wp.ConstantIterator(2) + 4)
    assert repr(zipped) == "ZipIterator(<ndarray (2, 3)>, ConstantIterator(2) + 4)"


def test_annotations_give_a_transform_iterator_its_type(xp):
    pair = wp.gpu_struct({"total": np.float32, "count": np.int32})

    def halved(v) -> "np.int32":
        return v / 2

    def mean(own: pair) -> float:
        return own.total / own.count

    items, out = wp.TransformIterator(xp.put([3, 5, 9]), halved), xp.zeros(1, "float64")
    pairs = wp.ZipIterator(items, wp.ConstantIterator(1))
    wp.reduce_into(pairs, wp.TransformOutputIterator(out, mean), wp.OpKind.PLUS)
    same(xp.get(out), [7 / 3])
    wp.reduce_into(wp.TransformIterator(items, lambda v: v + 254, np.uint8), out, wp.OpKind.PLUS)
    same(xp.get(out), [255 + 0 + 2])


def test_names_are_where_cuda_compute_has_them_and_a_discard_can_be_read(xp):
    from warpiter.algorithms import unique_by_key
    from warpiter.iterators import DiscardIterator

    keys, count = xp.put([4, 4, 6]), xp.zeros(1, "int32")
    unique_by_key(keys, DiscardIterator(), keys, DiscardIterator(), count)
    same(xp.get(keys)[: xp.get(count)[0]], [4, 6])
