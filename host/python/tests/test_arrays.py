"""Arrays in and out, and copies between them."""

import array
import ctypes
import gc
import weakref

import numpy as np
import pytest
from support import BASE, DTYPES, VIEWS, random, same

import warpiter as wp


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class OldDLPack:
    def __init__(self, array):
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)
        self.__dlpack_device__ = array.__dlpack_device__


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDLPack, OldDLPack, wp.StridedView])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_strides_are_read_and_written(xp, view, wrap):
    base = random(BASE, "int32")
    dense, target = xp.zeros(view(base).shape, "int32"), xp.zeros(BASE, "int32")
    source = xp.view(xp.put(base), view)
    if xp.name == "cupy" and wrap in (OnlyDLPack, OldDLPack) and min(source.strides) < 0:
        pytest.skip("CuPy's DLPack gets negative strides wrong")
    wp.copy(wrap(source), dense)
    same(xp.get(dense), view(base))
    wp.copy(dense, wrap(view(target)))
    expected = np.zeros_like(base)
    view(expected)[...] = view(base)
    same(xp.get(target), expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_copies_go_in_every_direction(xp, device, dtype):
    host = random((37, 45), dtype)
    ours = wp.StridedView.empty((45, 37), dtype, device)
    theirs, back = xp.zeros((45, 37), dtype), np.zeros((37, 90), dtype)
    ours.copy_from(host[::-1].T)
    ours.copy_to(theirs)
    same(xp.get(theirs), host[::-1].T)
    wp.StridedView(theirs).permute((1, 0)).copy_to(back[::-1, ::2])
    same(back[:, ::2], host)
    assert not back[:, 1::2].any()


def test_a_view_describes_the_same_memory():
    base = random((4, 6), "float32")
    view = wp.StridedView(base[::-1, 1::2])
    assert (view.shape, view.strides, view.size, view.dtype) == ((4, 3), (-24, 8), 12, "float32")
    assert (view.ptr, view.device, view.readonly) == (base.ctypes.data + 76, wp.Device.cpu(), False)
    for out in np.asarray(view), np.from_dlpack(view), np.from_dlpack(OldDLPack(view)):
        assert (out.ctypes.data, out.strides) == (view.ptr, view.strides)
    assert memoryview(view).tolist() == base[::-1, 1::2].tolist()
    assert not np.shares_memory(np.from_dlpack(view, copy=True), base)
    assert not hasattr(view, "__cuda_array_interface__")
    same(np.asarray(wp.StridedView(base).reshape((2, 12))), base.reshape(2, 12))
    with pytest.raises(ValueError, match="strides"):
        view.reshape(12)
    with pytest.raises(ValueError, match="permutation"):
        view.permute((0, 0))


def test_any_buffer_is_an_array():
    target = bytearray(3)
    wp.copy(b"abc", target)
    assert target == b"abc"
    doubles = (ctypes.c_double * 2)()
    wp.copy(array.array("d", [1.5, 2.5]), doubles)
    assert list(doubles) == [1.5, 2.5]


def test_strides_need_not_be_whole_items(xp):
    records = np.zeros(100, [("tag", "u1"), ("value", "<f8")])
    records["value"], out = random(100, "float64"), xp.zeros(100, "float64")
    wp.copy(records["value"], out)
    same(xp.get(out), records["value"].copy())
    wp.inclusive_scan(records["value"], records["value"], wp.OpKind.MAXIMUM)
    same(records["value"].copy(), np.maximum.accumulate(xp.get(out)))
    assert not records["tag"].any()


def test_broadcasts_are_inputs_only(xp):
    row, out = np.arange(5), xp.zeros((3, 5), "int64")
    wp.copy(np.broadcast_to(row, (3, 5)), out)
    same(xp.get(out), [row] * 3)
    with pytest.raises(ValueError, match="one address twice"):
        wp.copy(out, np.lib.stride_tricks.as_strided(row, (3, 5), (0, 8)))


def test_a_copy_can_overlap(xp):
    host = random((300, 300), "int16")
    x = xp.put(host)
    wp.copy(x.T, x)
    wp.copy(x[:-1], x[1:])
    same(xp.get(x)[1:], host.T[:-1])


@pytest.mark.parametrize("wrap", [lambda x: x, memoryview, OnlyDLPack, wp.StridedView])
def test_a_read_only_array_is_refused_as_an_output(wrap):
    x, frozen = np.arange(4), np.zeros(4, "int64")
    frozen.flags.writeable = False
    for job in (
        wp.copy,
        lambda x, y: wp.StridedView(y).fill(1),
        lambda x, y: wp.unary_transform(x, y, wp.OpKind.NEGATE),
        lambda x, y: wp.reduce_into(x, y, wp.OpKind.PLUS),
        lambda x, y: wp.inclusive_scan(x, y, wp.OpKind.PLUS),
        wp.radix_sort,
        lambda x, y: wp.merge_sort(x, wp.ZipIterator(y), wp.OpKind.LESS),
    ):
        with pytest.raises(ValueError, match="read-only"):
            job(x, wrap(frozen))
    assert not frozen.any()
    assert not np.asarray(wp.StridedView(wrap(frozen))).flags.writeable
    assert not np.from_dlpack(wp.StridedView(wrap(frozen))).flags.writeable


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ([1, 2, 3], TypeError, "not list"),
        (np.zeros(3, ">i4"), TypeError, ">i4 to int32"),
        (np.zeros(3, object), TypeError, "not supported"),
        (np.zeros(3, "U1"), TypeError, "<U1 to int32"),
        (np.zeros(3, "float32"), TypeError, "float32 to int32"),
        (np.zeros(4, "int32"), ValueError, r"\[4\].*\[3\]"),
    ],
)
def test_a_bad_source_is_named(source, error, words):
    with pytest.raises(error, match=words):
        wp.copy(source, np.zeros(3, "int32"))


def test_new_views(device):
    view, back = wp.StridedView.zeros((2, 3), np.complex64, device), np.ones((2, 3), "complex64")
    view.copy_to(back)
    assert view.device == device
    assert not back.any()
    view.fill(1 - 2j)
    view.copy_to(back)
    assert (back == 1 - 2j).all()
    with pytest.raises(OverflowError):
        wp.StridedView.empty(3, "uint8", device).fill(256)
    with pytest.raises(MemoryError):
        wp.StridedView.empty(1 << 60, "uint8", device)
    for shape in -1, (1 << 40, 1 << 40), 1 << 64:
        with pytest.raises(ValueError, match=r"negative|overflows"):
            wp.StridedView.empty(shape, "uint8", device)


@pytest.mark.parametrize("export", [np.asarray, np.from_dlpack, lambda view: view.__dlpack__()])
def test_an_export_keeps_its_source_and_no_longer(export):
    source = np.arange(3)
    is_alive, out = weakref.ref(source), export(wp.StridedView(source))
    del source
    gc.collect()
    assert is_alive() is not None
    del out
    assert is_alive() is None


def test_pytorchs_own_kinds_of_tensor():
    torch = pytest.importorskip("torch")
    x = torch.randn(33, 17, dtype=torch.bfloat16)
    view = wp.StridedView.empty((17, 33), torch.bfloat16, wp.Device.cpu())
    view.copy_from(x.T)
    assert torch.equal(torch.from_dlpack(view), x.T)
    z = torch.randn(3, dtype=torch.complex64)
    for lazy in z.conj(), z.conj().imag:
        with pytest.raises(BufferError, match="resolve"):
            wp.StridedView(lazy)
