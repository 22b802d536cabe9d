"""Structs, complex numbers, and items that can only be moved."""

import cmath

import numpy as np
import pytest
from support import random, same

import warpiter as wp


@wp.gpu_struct
class Pixel:
    r: np.int32
    g: np.int32
    b: np.int32


Padded = wp.gpu_struct({"flag": np.uint8, "inner": {"x": np.float64, "y": np.int16}})
DTYPES = [
    Pixel.dtype,
    Padded.dtype,
    np.dtype([("a", "u1"), ("b", "<i8"), ("c", "<i2")]),
    np.dtype([("a", "u1"), ("b", "u1"), ("c", "u1")]),
    np.dtype([("a", "<i4"), ("row", "<i8", (8,))], align=True),
]


def on(device, host):
    view = wp.StridedView.empty(host.shape, host.dtype, device)
    view.copy_from(host)
    return view


def back(view, dtype):
    host = np.zeros(view.shape, dtype)
    view.copy_to(host)
    return host


def records(count, dtype):
    def fill(array, seed):
        for k, name in enumerate(array.dtype.names or ()):
            fill(array[name], 10 * seed + k)
        if not array.dtype.names:
            array[...] = random(array.shape, array.dtype, seed, below=100)

    fill(all_ := np.zeros(count, dtype), 1)
    return all_


@pytest.mark.parametrize("dtype", DTYPES, ids=range(len(DTYPES)))
def test_structs_are_selected_sorted_and_merged(device, dtype):
    host, count = records(3001, dtype), wp.StridedView.empty(1, "int32", device)
    x, out, first = on(device, host), on(device, np.zeros_like(host)), host[dtype.names[0]]
    wp.select(x, out, count, lambda item: item[0] < 40)
    kept = back(count, "int32")[0]
    same(back(out, dtype)[:kept], host[first < 40])
    ordered = host[np.argsort(first, kind="stable")]
    wp.radix_sort(on(device, first), wp.DiscardIterator(), d_in_values=x, d_out_values=out)
    same(back(out, dtype), ordered)
    wp.merge_sort(x, x, lambda a, b: a[0] < b[0])
    same(back(x, dtype), ordered)
    both, twice = on(device, np.zeros(6002, dtype)), np.concatenate([ordered, ordered[::-1].copy()])
    wp.merge_sort(on(device, host[::-1]), out, lambda a, b: a[0] < b[0])
    twice[3001:] = back(out, dtype)
    wp.merge(x, out, both, comp=lambda a, b: a[0] < b[0])
    same(back(both, dtype), twice[np.argsort(twice[dtype.names[0]], kind="stable")])


def test_an_op_reads_and_makes_structs(device):
    host, inner = records(2000, Padded.dtype), type(Padded(0, (0, 0)).inner)
    x, total = on(device, host), wp.StridedView.empty(1, Padded, device)

    def add(a, b):
        return Padded(
            a.flag | b.flag, inner=inner(a.inner.x + b.inner.x, max(a.inner.y, b["inner"][1]))
        )

    wp.reduce_into(x, total, add, h_init=Padded(128, {"x": 0.5, "y": -1}))
    flag, parts = np.bitwise_or.reduce(host["flag"]) | 128, host["inner"]
    assert back(total, Padded.dtype).item() == (flag, (parts["x"].sum() + 0.5, parts["y"].max()))
    pixels, shift = records(1001, Pixel.dtype), Pixel(1, 2, b=3)
    x = on(device, pixels)
    wp.unary_transform(x, x, lambda p: Pixel(p.g + shift.r, p.b, p.r + shift[2]))
    assert back(x, Pixel.dtype).tolist() == [(g + 1, b, r + 3) for r, g, b in pixels.tolist()]
    with pytest.raises(TypeError, match="no field `alpha`"):
        wp.unary_transform(x, x, lambda p: p.alpha)
    assert repr(shift) == "Pixel(r=1, g=2, b=3)"


def test_one_op_makes_the_struct_that_it_is_given():
    for dtype in "int8", "int16":
        kind, out = wp.gpu_struct({"a": dtype}), np.zeros(1, "int64")
        wp.unary_transform(np.array([300]), out, lambda v, kind=kind: kind(v).a)
        same(out, np.array([300]).astype(dtype))


@pytest.mark.parametrize("fields", [5, 16, 32])
def test_a_fold_has_items_of_256_bytes(device, fields):
    dtype = np.dtype([(f"f{k}", "i8") for k in range(fields)])
    host = random((3000, fields), "int64", below=50)
    x = on(device, host.view(dtype).ravel())
    total = wp.StridedView.empty(1, dtype, device)
    wp.reduce_into(x, total, wp.OpKind.MAXIMUM)
    wp.inclusive_scan(x, x, wp.OpKind.PLUS)
    same(back(total, dtype).view("i8"), host.max(0))
    same(back(x, dtype).view("i8").reshape(host.shape), host.cumsum(0))


def test_fields_that_a_view_hides_stay_as_they_are():
    host = records(100, Pixel.dtype)
    expected = [(b, g, r) for r, g, b in host.tolist()]
    wp.unary_transform(host[["r", "b"]], host[["r", "b"]], lambda p: (p.b, p.r))
    assert host.tolist() == expected


def test_cupys_structured_arrays(cupy):
    host = records(1000, Pixel.dtype)
    x, best = cupy.asarray(host.view("i4")).view(Pixel.dtype), cupy.empty(1, Pixel.dtype)
    wp.reduce_into(x, best, lambda a, b: b if b.g > a.g else a, h_init=Pixel(0, 0, 0))
    assert best.get()[0] == host[host["g"].argmax()]
    assert cupy.asarray(wp.StridedView(x)).dtype.itemsize == 12


@pytest.mark.parametrize("dtype", ["datetime64[ns]", "S5", "U3", ">i4"])
def test_any_item_is_moved_and_none_is_misread(device, dtype):
    host = np.arange(-300, 300).astype(dtype).reshape(20, 30)
    x, out = on(device, host.T), wp.StridedView.empty(600, host.dtype, device)
    wp.unary_transform(wp.ReverseIterator(x), out, wp.OpKind.IDENTITY)
    same(back(out, dtype), host.T.ravel()[::-1])
    for refused in (
        lambda: wp.merge_sort(out, out, lambda a, b: a < b),
        lambda: wp.unary_transform(out, out, lambda v: v + v),
        lambda: wp.unary_transform(host, np.zeros(600, "int64"), wp.OpKind.IDENTITY),
        lambda: wp.copy(host, np.zeros(host.shape, "timedelta64[s]")),
    ):
        with pytest.raises(TypeError):
            refused()
    with pytest.raises(TypeError):
        wp.copy(np.array([None]), np.array([None]))


def test_float8_is_copied(torch):
    x = torch.randn(64, 48, device="cuda").to(torch.float8_e4m3fn)
    view = wp.StridedView.empty((48, 64), x.dtype)
    view.copy_from(x.T)
    assert torch.equal(torch.from_dlpack(view).float(), x.float().T)


@pytest.mark.parametrize(
    "op",
    [
        lambda a, b: a * b.conjugate() + 2j - a.imag,
        lambda a, b: a / b + 1 / a - b / 3,
        lambda a, b: -(a**3) + a**b + 2**b + (a - a) ** 2.5,
        lambda a, b: complex(abs(a), cmath.phase(b)) if a != b and a else np.conj(b),
        lambda a, b: np.sqrt(a) + np.exp(b) * cmath.log(a) + cmath.sqrt(b.real),
    ],
)
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_arithmetic(xp, op, dtype):
    a, b, out = random(500, dtype), random(500, dtype, 1), xp.zeros(500, dtype)
    wp.binary_transform(xp.put(a), xp.put(b), out, op)
    expected = [op(complex(p), complex(q)) for p, q in zip(a, b, strict=True)]
    np.testing.assert_allclose(xp.get(out), expected, rtol=500 * np.finfo(dtype).eps)
