"""Foreign kernels."""

import ctypes

import numpy as np
import pytest
from support import same

import warpiter as wp

# out[i] = scale * x[i] + (i < count ? offset : 0), with an i32, an f32 and an f64.
PTX = """
.version 7.0
.target sm_70
.address_size 64
.visible .entry affine(.param .u64 out, .param .u64 x, .param .s32 count, .param .f32 scale, .param .f64 offset) {
    .reg .b32 i, n; .reg .b64 p, q, at; .reg .f32 s; .reg .f64 v, w, c; .reg .pred within;
    mov.u32 i, %tid.x; mul.wide.u32 at, i, 8;
    ld.param.u64 p, [x]; add.u64 p, p, at; ld.f64 v, [p];
    ld.param.f32 s, [scale]; cvt.f64.f32 w, s;
    ld.param.s32 n, [count]; setp.lt.s32 within, i, n;
    ld.param.f64 c, [offset]; selp.f64 c, c, 0d0000000000000000, within;
    fma.rn.f64 v, v, w, c;
    ld.param.u64 q, [out]; add.u64 q, q, at; st.f64 [q], v;
}
"""


class Wrapped(ctypes.Structure):
    _fields_ = (("value", ctypes.c_double),)


@pytest.fixture
def affine(device):
    if not device.is_cuda:
        pytest.skip("there is no GPU")
    return wp.Module(PTX).kernel("affine")


@pytest.mark.parametrize(
    "scalars",
    [
        (2, 0.5, 10.0),
        (np.int32(2), np.float32(0.5), np.float64(10)),
        (ctypes.c_int(2), ctypes.c_float(0.5), ctypes.c_double(10)),
        (np.uint32(2), 0.5, Wrapped(10)),
    ],
)
def test_scalars_and_arrays(xp, affine, scalars):
    out = xp.zeros(4, "float64")
    affine.launch(1, (3, 1), out[1:], xp.put([2.0, 4.0, 6.0]), *scalars)
    same(xp.get(out), [0, 11, 12, 3])


def test_ctypes_arrays_and_pointers(cupy, affine):
    out, x = (ctypes.c_double * 2)(), cupy.array([2.0, 4.0])
    affine.launch(1, 2, out, ctypes.c_void_p(x.data.ptr), -1, 3.0, 0.0)
    assert list(out) == [6, 12]


@pytest.mark.parametrize(
    "other",
    ["text", b"bytes", None, [1], (1,), {}, object(), np.datetime64(1, "s"), np.array([None])],
    ids=lambda other: type(other).__name__,
)
def test_any_other_type_is_named_with_its_position(other):
    with pytest.raises(TypeError, match="argument 2"):
        wp.Module(PTX).kernel("affine").launch(1, 1, np.zeros(1), np.zeros(1), other, 1.0, 1.0)


def test_sizes_are_checked(affine):
    x = np.zeros(1)
    with pytest.raises(TypeError, match="5"):
        affine.launch(1, 1, x, x)
    with pytest.raises(TypeError, match="argument 2"):
        affine.launch(1, 1, x, x, np.int64(1), 1.0, 1.0)
    with pytest.raises(OverflowError, match="argument 2"):
        affine.launch(1, 1, x, x, 1 << 32, 1.0, 1.0)
    with pytest.raises(ValueError, match="2000"):
        affine.launch(1, 2000, x, x, 1, 1.0, 1.0)
    with pytest.raises(wp.CompileError):
        wp.Module("not PTX", wp.Device.best())


def test_the_cpu_cannot_run_them():
    with pytest.raises(wp.Error, match="GPU"):
        wp.Module(PTX, wp.Device.cpu())
