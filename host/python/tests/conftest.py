"""Most tests run once for each array library that is installed and has its device.

WARPITER_DEVICE=cuda:N makes a missing GPU or GPU library a failure.
"""

import os

import numpy as np
import pytest
from support import SIZE

import warpiter as wp

NEEDS_GPU = os.environ.get("WARPITER_DEVICE", "").startswith("cuda")


def on_gpu(name):
    if NEEDS_GPU:
        return __import__(name)
    if not wp.Device.best().is_cuda:
        pytest.skip("there is no GPU")
    return pytest.importorskip(name)


@pytest.fixture
def torch():
    return on_gpu("torch")


@pytest.fixture
def cupy():
    return on_gpu("cupy")


@pytest.fixture
def jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return on_gpu("jax")


@pytest.fixture
def device():
    return wp.Device.best()


@pytest.fixture
def x(torch):
    """Zeros. The kernels that tests of order use are loaded, as loading one can wait for the GPU."""
    x = torch.zeros(SIZE, dtype=torch.int32, device="cuda")
    wp.inclusive_scan(x, x, wp.OpKind.PLUS)
    wp.copy(x, x.clone())
    torch.cuda._sleep(1)
    x.clone().add_(1).fill_(1)
    torch.cuda.synchronize()
    return x


class Library:
    """Moves NumPy's dense arrays to another library, and any of its own back."""

    def __init__(self, name, put, get):
        self.name, self.get = name, get
        self.put = lambda items, dtype=None: put(np.array(items, dtype, order="C"))

    def zeros(self, shape, dtype):
        return self.put(np.zeros(shape, dtype))

    def view(self, array, make):
        try:
            return make(array)
        except ValueError as error:
            if "step must be greater than zero" in str(error):
                pytest.skip("PyTorch has no negative strides")
            raise


@pytest.fixture(params=["numpy", "torch-cpu", "torch", "cupy"])
def xp(request):
    match request.param:
        case "numpy":
            moves = np.asarray, np.array
        case "torch-cpu":
            moves = pytest.importorskip("torch").from_numpy, lambda x: x.numpy()
        case "torch":
            torch = on_gpu("torch")
            moves = lambda x: torch.from_numpy(x).cuda(), lambda x: x.cpu().numpy()
        case _:
            moves = on_gpu("cupy").asarray, lambda x: x.get()
    return Library(request.param, *moves)
