"""Places, grids and partitions."""

import pytest

import warpiter as wp


@pytest.fixture
def places(device):
    return [wp.Place(device.stream()) for _ in range(12)]


def test_devices_and_places(device):
    assert wp.Place(wp.Device.cpu()) == wp.Place.host()
    assert len({wp.Place(device), wp.Place(device), wp.Place(device.stream())}) == 2
    shares = device.split(2)
    assert [share.device for share in shares] == [device] * 2
    assert (shares[0].multiprocessors is not None) == device.is_cuda
    with pytest.raises(wp.Error, match="no CUDA device 99"):
        wp.Device.cuda(99)
    with pytest.raises(TypeError, match="not int"):
        wp.Place(0)


def test_a_new_shape_keeps_the_order(places):
    grid = wp.Grid(places, (2, 3, 2))
    assert (grid.shape, len(grid), grid[1, 0, 1]) == ((2, 3, 2), 12, places[7])
    assert grid.reshape([4, 3])[2, 1] == places[7]
    assert grid.collapse_axes(0, 1).shape == (6, 2)
    assert grid.collapse_axes(1, 1) == grid
    assert grid.collapse_axes(0, 2) == grid.reshape(12) == wp.Grid(places)
    assert list(grid.collapse_axes(1, 2)) == grid.places == places
    with pytest.raises(IndexError):
        grid[2, 0, 0]


@pytest.mark.parametrize(
    ("shape", "error"),
    [
        ((), ValueError),
        ((0, 12), ValueError),
        ((-1, 12), ValueError),
        ((-3, -4), ValueError),
        ((5, 2), ValueError),
        ((1, 1, 1, 1, 12), ValueError),
        ((2**63 + 6, 2), ValueError),
        ((2**64 + 12,), ValueError),
        ((1.5, 8), TypeError),
        ((3.0, 4.0), TypeError),
        ("12", TypeError),
    ],
)
def test_bad_shapes(places, shape, error):
    with pytest.raises(error):
        wp.Grid(places).reshape(shape)
    with pytest.raises(error):
        wp.Grid(places, shape)


def test_bad_grids_and_axes(places):
    with pytest.raises(ValueError, match="place"):
        wp.Grid([])
    grid = wp.Grid(places, (3, 4))
    for axes in (1, 0), (0, 2), (-1, 1), (0, 2**64):
        with pytest.raises(ValueError, match=r"range|no axis|negative"):
            grid.collapse_axes(*axes)
    with pytest.raises(TypeError):
        grid.collapse_axes(0, 1.0)


@pytest.mark.parametrize(
    ("split", "owners"),
    [
        (wp.Split.blocked(0), [0, 0, 0, 1, 1, 1, 2]),
        (wp.Split.cyclic(0), [0, 1, 2, 0, 1, 2, 0]),
        (wp.Split.block_cyclic(0, 2), [0, 0, 1, 1, 2, 2, 0]),
        (wp.Split.mapped(0, lambda i: i * i % 3), [0, 1, 1, 0, 1, 1, 0]),
    ],
)
def test_partitions(places, split, owners):
    partition = wp.Partition(wp.Grid(places[:3]), (2, 7), [wp.Split(), split])
    assert [partition.owner((1, i)) for i in range(7)] == owners
    assert partition.indices(1, 1) == [i for i in range(7) if owners[i] == 1]


def test_bad_partitions(places):
    grid = wp.Grid(places[:3])
    with pytest.raises(ZeroDivisionError):
        wp.Partition(grid, 7, [wp.Split.mapped(0, lambda i: 1 // i)])
    for split in wp.Split.mapped(0, abs), wp.Split.blocked(1), wp.Split.block_cyclic(0, 0):
        with pytest.raises(ValueError, match=r"place|ax|block"):
            wp.Partition(grid, 7, [split])
