"""What other libraries need of their arrays beyond the protocols."""

import numpy as np
import pytest
from support import OnlyDLPack, as_old

import warpiter as wp
from warpiter import OpKind


@pytest.fixture(params=["cpu", "cuda"])
def on(request):
    """PyTorch, with this as its default device."""
    is_cpu = request.param == "cpu"
    torch = pytest.importorskip("torch") if is_cpu else request.getfixturevalue("torch")
    with torch.device(request.param):
        yield torch


def by_flow(source, target):
    with wp.Flow() as flow:
        data = flow.logical_data(source), flow.logical_data(target)
        with flow.task(data[0].read(), data[1].write()) as (a, b):
            wp.copy(a, b)


WRITERS = {
    "copy": wp.copy,
    "old": lambda a, b: wp.copy(as_old(a), as_old(b)),
    "view": lambda a, b: wp.StridedView(b).reshape([2, 2]).fill(5),
    "transform": lambda a, b: wp.binary_transform(a, a, b, OpKind.MAXIMUM),
    "scan": lambda a, b: wp.inclusive_scan(a, b, OpKind.MAXIMUM),
    "sort": lambda a, b: wp.radix_sort(a, a.clone(), d_in_values=a, d_out_values=b),
    "flow": by_flow,
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_autograd_never_gives_a_wrong_gradient(on, write):
    weights, fives = on.ones(4, requires_grad=True), on.full([4], 5.0)
    hidden = weights * 3
    loss, untouched = (hidden * hidden).sum(), (weights * fives).sum()
    for tracked in weights, hidden:
        with pytest.raises(ValueError, match="requires grad"):
            write(fives, tracked)
    assert hidden.tolist() == [3] * 4
    with on.no_grad():
        write(fives, hidden)
    assert hidden.tolist() == [5] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    untouched.backward()
    assert weights.grad.tolist() == [5] * 4


def test_tracked_inputs_and_inference_tensors_work(on):
    with on.inference_mode():
        out = on.zeros(4)
    for wrap in as_old, lambda x: x:
        wp.binary_transform(wrap(on.ones(4, requires_grad=True)), out, out, OpKind.PLUS)
    assert out.tolist() == [2] * 4


@pytest.mark.parametrize("wrap", [lambda x: x, as_old, OnlyDLPack])
def test_a_lazy_sign_is_refused(on, wrap):
    conjugated = on.tensor([1 + 2j] * 4).conj()
    for lazy in conjugated, conjugated.imag:
        with pytest.raises((BufferError, RuntimeError), match="conj"):
            wp.copy(wrap(lazy), on.zeros_like(lazy))


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDLPack, wp.StridedView])
@pytest.mark.parametrize("dtype", ["int32", "bfloat16"])
@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_jaxs_arrays_are_only_inputs(jax, platform, dtype, wrap):
    frozen = jax.device_put(jax.numpy.ones(8, dtype), jax.devices(platform)[0])
    view = wp.StridedView.zeros(8, dtype)
    with pytest.raises(ValueError, match="read-only"):
        wp.copy(view, wrap(frozen))
    wp.copy(wrap(frozen), view)
    assert np.asarray(jax.dlpack.from_dlpack(view)).tolist() == frozen.tolist() == [1] * 8
