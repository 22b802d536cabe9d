"""What each rank does in the tests of several. As a script, it is one process of a PyTorch group."""

import sys

import numpy as np
import pytest

import warpiter as wp


def parts(world, length):
    """This rank's part, if the items are shared evenly, with gaps, or are all on the last rank."""
    size = world.size
    ways = (
        [length * rank // size for rank in range(size)],
        [length * (rank // 2 * 2) ** 2 // size**2 for rank in range(size)],
        [0] * size,
    )
    return [slice(*[*cuts, length][world.rank : world.rank + 2]) for cuts in ways]


def later(a, b):
    return b if b % 3 else a


def folds(world, put, get):
    items = np.random.default_rng(1).integers(0, 1000, 500).astype(np.int32)
    for own in parts(world, len(items)):
        x, y, total = put(items[own]), put(items[own]), put(np.zeros(1, np.int64))
        wp.reduce_into(x, total, wp.OpKind.PLUS, h_init=7 + world.rank, over=world)
        assert get(total)[0] == items.sum() + 7
        wp.reduce_into(x, total, later, over=world)
        assert get(total)[0] == items[items % 3 > 0][-1]
        wp.inclusive_scan(x, y, wp.OpKind.PLUS, over=world)
        assert np.array_equal(get(y), items.cumsum()[own])
        wp.exclusive_scan(x, y, wp.OpKind.PLUS, 5, over=world)
        assert np.array_equal(get(y), (items.cumsum() - items + 5)[own])
        bins = put(np.zeros(4, np.int32))
        wp.histogram_even(x, bins, lower_level=0, upper_level=1000, over=world)
        assert np.array_equal(get(bins), np.bincount(items // 250))


def sorts(world, put, get):
    keys = np.random.default_rng(2).integers(0, 60, 700).astype(np.float32)
    keys[::50] = np.nan
    up, numbers = np.argsort(keys, kind="stable"), np.arange(len(keys))
    down = np.argsort(-np.nan_to_num(keys, nan=99), kind="stable")
    ways = parts(world, len(keys))
    for own, slots in zip(ways, ways[1:] + ways[:1], strict=True):
        x, y, moved = put(keys[own]), put(keys[slots]), put(numbers[slots])
        values = {"d_in_values": put(numbers[own]), "d_out_values": moved}
        wp.radix_sort(x, y, **values, order=wp.SortOrder.DESCENDING, over=world)
        assert np.array_equal(get(moved), down[slots])
        assert np.array_equal(get(y), keys[down][slots], equal_nan=True)
        wp.argsort(x, moved, over=world)
        assert np.array_equal(get(moved), up[slots])
        wp.merge_sort(put(numbers[own]), moved, lambda a, b: a % 7 < b % 7, over=world)
        assert np.array_equal(get(moved), np.argsort(numbers % 7, kind="stable")[slots])
        best = put(numbers[:40])
        wp.top_k(x, put(keys[:40]), d_in_values=put(numbers[own]), d_out_values=best, over=world)
        assert np.array_equal(get(best), down[:40])


def arrays(world, put, get):
    whole = np.arange(9 * 13, dtype=np.complex64).reshape(9, 13)
    for rows, columns in zip(parts(world, 9), parts(world, 13)[::-1], strict=True):
        turned = put(np.zeros_like(whole[:, columns]).T)
        wp.redistribute(put(whole[rows]), 0, turned.T, -1, world)
        assert np.array_equal(get(turned), whole[:, columns].T)
        expected = np.pad(whole, ((2, 2), (0, 0)), "wrap")[rows.start : rows.stop + 4]
        cells = put(np.pad(whole[rows], ((2, 2), (0, 0))))
        wp.exchange_halos(cells, 0, 2, world, periodic=True)
        assert np.array_equal(get(cells), expected)


def failures(world, put, get):
    is_last, total = world.rank + 1 == world.size, put(np.zeros(1, np.int64))
    x, indices = put(np.arange(3)), put(np.array([2 + is_last]))
    for given, cause in (wp.PermutationIterator(x, indices), IndexError), (x, TypeError):
        given = "items" if is_last and cause is TypeError else given
        with pytest.raises(cause if is_last else wp.Error, match=None if is_last else "has failed"):
            wp.reduce_into(given, total, wp.OpKind.PLUS, over=world)
            get(total), wp.synchronize()
    if world.size > 1:
        with pytest.raises(wp.Error, match="another job"):
            wp.reduce_into(x, total, wp.OpKind.PLUS if is_last else wp.OpKind.MAXIMUM, over=world)
    with pytest.raises(ValueError, match="no axis"):
        wp.inclusive_scan(x, x, wp.OpKind.PLUS, axis=0, over=world)
    wp.reduce_into(x, total, wp.OpKind.PLUS, over=world)
    assert get(total)[0] == 3 * world.size


CHECKS = folds, sorts, arrays, failures

if __name__ == "__main__":
    import torch

    backend, store, rank, size = sys.argv[1:]
    torch.distributed.init_process_group(backend, store, rank=int(rank), world_size=int(size))
    world = wp.Communicator.from_torch()
    assert (world.rank, world.size, world.device.is_cuda) == (
        int(rank),
        int(size),
        backend == "nccl",
    )
    place = "cuda" if world.device.is_cuda else "cpu"
    for check in CHECKS:
        check(world, lambda x: torch.from_numpy(x.copy()).to(place), lambda x: x.cpu().numpy())
    torch.distributed.destroy_process_group()
