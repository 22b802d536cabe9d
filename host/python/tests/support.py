import numpy as np

INTEGERS = [f"{kind}{bits}" for kind in ("uint", "int") for bits in (8, 16, 32, 64)]
REALS = [*INTEGERS, "float16", "float32", "float64"]
DTYPES = ["bool", *REALS, "complex64", "complex128"]

#: Of a base of shape (12, 10, 14). The first is all of it.
VIEWS = {
    "dense": lambda x: x,
    "fortran": lambda x: x.swapaxes(0, 2),
    "offset": lambda x: x[3:, 1:-2, 5:],
    "stepped": lambda x: x[1::3, :, ::2].swapaxes(0, 1),
    "backwards": lambda x: x[::-1, 2:, 11:0:-3],
    "one": lambda x: x[4:5, 5:6, 6:7],
    "none": lambda x: x[:, 3:3],
}
BASE = (12, 10, 14)


def random(shape, dtype, seed=0, below=None):
    """Any integers, or floats of both signs. `below` makes them small whole numbers."""
    generator, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if below or dtype.kind == "b":
        return generator.integers(0, below or 2, shape).astype(dtype)
    if dtype.kind in "iu":
        return generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True)
    real, imaginary = generator.normal(size=shape), generator.normal(size=shape)
    return (real + 1j * imaginary if dtype.kind == "c" else real).astype(dtype)


def same(found, expected):
    np.testing.assert_array_equal(found, np.asarray(expected, found.dtype), strict=True)


#: About a tenth of a second. What is not ordered behind it overtakes it.
CYCLES = 200_000_000
SIZE = 100_000


class OnlyInterface:
    def __init__(self, array, **changes):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | changes


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def as_old(tensor):
    """The same tensor as PyTorch before 2.10 has it, with no exchange table."""
    base = type(tensor)
    return tensor.as_subclass(type("Old", (base,), {"__dlpack_c_exchange_api__": None}))
