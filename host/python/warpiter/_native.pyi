import sys
from collections.abc import Callable, Iterable, Sequence
from collections.abc import Iterator as _Iteration
from typing import Any, Protocol, Self, SupportsIndex, TypeAlias, final

from typing_extensions import Buffer, CapsuleType, disjoint_base

from ._flow import Dependency
from ._ops import OpKind
from ._splits import Split
from ._structs import Struct

__all__ = [
    "Communicator",
    "CompileError",
    "Data",
    "Device",
    "Error",
    "Flow",
    "Function",
    "Graph",
    "Grid",
    "Index",
    "Iterator",
    "Kernel",
    "Module",
    "Partition",
    "Place",
    "Stream",
    "StridedView",
    "__version__",
    "close",
    "copy",
    "exchange_halos",
    "redistribute",
    "run",
    "run_chain",
    "synchronize",
    "unreported",
]
__version__: str

class _HasDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

class _HasCudaArrayInterface(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...

class _IsStream(Protocol):
    def synchronize(self) -> object: ...

class _IsScalar(Protocol):
    def item(self) -> Any: ...

_Array: TypeAlias = _HasDLPack | _HasCudaArrayInterface | Buffer
_Input: TypeAlias = _Array | Iterator  # noqa: PYI047
# Python's, NumPy's or ctypes', or an array of one on the host.
_Number: TypeAlias = complex | _IsScalar | _Array
_Initial: TypeAlias = _Number | Struct | tuple[_Initial, ...]
_Op: TypeAlias = OpKind | Callable[..., Any]
# Its name, what it was given, and how many arguments any op that maps an item takes.
_Link: TypeAlias = tuple[str, object, object, int]
# A name such as "float32", or a type of Python's, NumPy's or PyTorch's.
_DType: TypeAlias = object
_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
# Ours, PyTorch's, CuPy's, any with `__cuda_stream__`, or a `CUstream`.
_Stream: TypeAlias = _IsStream | int
_Place: TypeAlias = Place | Device | _IsStream

class Error(RuntimeError):
    """A device, a flow or a task cannot do what was asked."""

class CompileError(Error):
    """A kernel cannot be compiled, found or loaded."""

@final
class Device:
    """A GPU, or the CPU."""

    @staticmethod
    def best() -> Device:
        """GPU 0, or the CPU if there is none. WARPITER_DEVICE overrides the choice."""
    @staticmethod
    def cpu() -> Device:
        """The CPU, whose memory is the host's."""
    @staticmethod
    def cuda(ordinal: int = 0) -> Device:
        """The GPU with this number."""
    @property
    def is_cuda(self) -> bool:
        """Whether it is a GPU."""
    def stream(self) -> Stream:
        """A new stream."""
    def split(self, count: int) -> list[Place]:
        """Equal shares of a GPU's multiprocessors. On the CPU they take turns."""
    def trim(self) -> None:
        """Gives back the memory that is kept for reuse."""

@final
class Stream:
    """A queue of jobs on one device."""

    @property
    def device(self) -> Device:
        """The device that it runs on."""
    @property
    def handle(self) -> int | None:
        """Its `CUstream`, as for `torch.cuda.ExternalStream`. One on the CPU has none."""
    def synchronize(self) -> None:
        """Waits for its jobs."""
    def __cuda_stream__(self) -> tuple[int, int]: ...

@final
class StridedView:
    """Items of one type with a shape and strides, which other libraries take without a copy."""

    def __new__(cls, array: _Array) -> Self:
        """The memory of another library's array, which this keeps alive."""
    @staticmethod
    def empty(
        shape: _Shape, dtype: _DType, device: Device | None = None, stream: _Stream | None = None
    ) -> StridedView:
        """New memory in C order, on the device, or else on the stream's, or else on the best."""
    @staticmethod
    def zeros(
        shape: _Shape, dtype: _DType, device: Device | None = None, stream: _Stream | None = None
    ) -> StridedView:
        """The same, with zeros."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
    @property
    def strides(self) -> tuple[int, ...]:
        """The distance in bytes between neighbours along each axis."""
    @property
    def size(self) -> int:
        """The number of items."""
    @property
    def dtype(self) -> str:
        """NumPy's name for the type of its items, or "bfloat16"."""
    @property
    def device(self) -> Device:
        """Where it is."""
    @property
    def readonly(self) -> bool:
        """Whether it is refused as an output."""
    @property
    def ptr(self) -> int:
        """The address of the item whose coordinates are all zero."""
    def permute(self, axes: _Shape) -> StridedView:
        """The same memory with its axes in this order."""
    def reshape(self, shape: _Shape) -> StridedView:
        """The same memory with this shape. It is a ValueError if that needs a copy."""
    def copy_from(self, source: _Array, stream: _Stream | None = None) -> None:
        """`copy(source, self)`"""
    def copy_to(self, target: _Array, stream: _Stream | None = None) -> None:
        """`copy(self, target)`"""
    def fill(self, value: _Initial, stream: _Stream | None = None) -> None:
        """Sets every item."""
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> CapsuleType: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __array__(self, dtype: _DType = None, copy: bool | None = None) -> Any: ...
    if sys.version_info >= (3, 12):
        def __buffer__(self, flags: int, /) -> memoryview: ...
        def __release_buffer__(self, buffer: memoryview, /) -> None: ...

def copy(source: _Array, target: _Array, stream: _Stream | None = None) -> None:
    """Copies between two arrays of one type and shape, wherever they are and however they lie.

    It has finished with the host's memory when it returns.
    """

def synchronize(stream: _Stream | None = None) -> None:
    """Waits for a stream, or else for the best device's default one, and raises any job's error."""

def close() -> None:
    """Waits for the calls of Python that other threads are making for us, and refuses more."""

@disjoint_base
class Iterator:
    """The base of the lazy iterators."""

    def __new__(cls, kind: str, detail: object, parts: Sequence[object]) -> Self: ...
    def __add__(self, offset: int, /) -> Iterator:
        """The iterator that starts so many items later."""
    def __radd__(self, offset: int, /) -> Iterator: ...

@final
class Module:
    """PTX, a cubin or a fatbin."""

    def __new__(cls, image: str | Buffer, device: Device | None = None) -> Self:
        """It is loaded on the device at once, and on any other GPU at its first launch there."""
    def kernel(self, name: str) -> Kernel:
        """The kernel with this name, which for C++ is mangled unless it is `extern "C"`."""

@final
class Kernel:
    """A kernel of a `Module`."""

    def launch(
        self,
        grid: _Shape,
        block: _Shape,
        *args: _Number,
        shared_bytes: int = 0,
        cluster: _Shape | None = None,
        cooperative: bool = False,
        stream: _Stream | None = None,
    ) -> None:
        """Launches it. The number and the sizes of `args` are checked, and their types cannot be."""

@final
class Place:
    """Where a task runs: a device, a share of one, or a stream."""

    def __new__(cls, where: _Place) -> Self: ...
    @staticmethod
    def host() -> Place:
        """The CPU."""
    @property
    def device(self) -> Device:
        """The device whose memory its tasks use."""
    @property
    def multiprocessors(self) -> int | None:
        """How many its kernels run on, unless it is on the CPU."""

@final
class Grid:
    """A list of places with a shape of 1 to 4 axes, in C order."""

    def __new__(cls, places: Iterable[_Place], shape: _Shape | None = None) -> Self: ...
    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
    @property
    def places(self) -> list[Place]:
        """The places in C order."""
    def reshape(self, shape: _Shape) -> Grid:
        """The same places in the same order, with another shape. No extent is inferred."""
    def collapse_axes(self, first: int, last: int) -> Grid:
        """The same, with the axes from `first` to `last`, both included, made into one."""
    def __getitem__(self, coordinates: _Shape, /) -> Place: ...
    def __iter__(self) -> _Iteration[Place]: ...
    def __len__(self) -> int: ...

@final
class Partition:
    """An array's shape, cut into a part for each place of a grid."""

    def __new__(cls, grid: Grid, shape: _Shape, splits: Sequence[Split] | None = None) -> Self:
        """There is a split for each axis of `shape`. By default the first goes in blocks."""
    @property
    def grid(self) -> Grid:
        """The grid."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The array's shape."""
    def owner(self, coordinates: _Shape) -> int:
        """The index in the grid of the place that has this item."""
    def indices(self, part: int, axis: int) -> list[int]:
        """A part's indices along an axis."""

@final
class Communicator:
    """One rank's handle to a group of ranks. An algorithm takes it as `over`."""

    @staticmethod
    def alone(device: Device | None = None) -> Communicator:
        """A world of one, on this device or else on the best."""
    @staticmethod
    def from_torch(group: object = None, device: Device | None = None) -> Communicator:
        """The ranks of a `torch.distributed` group, or of the default one. All of them make this call.

        The device is PyTorch's current GPU if the group has NCCL, and otherwise the CPU.
        """
    @staticmethod
    def nccl_id() -> bytes:
        """A new id for `from_nccl_id`. One rank makes it, and the program brings it to the others."""
    @staticmethod
    def from_nccl_id(id: bytes, rank: int, size: int, device: Device) -> Communicator:
        """One rank of `size`, on a GPU. It waits until all have made this call with the same id."""
    @staticmethod
    def from_devices(devices: Sequence[Device]) -> list[Communicator]:
        """A rank for each of this process's GPUs that are listed. Each needs a thread of its own."""
    @staticmethod
    def _through(engine: object, rank: int, size: int) -> Communicator: ...
    @property
    def rank(self) -> int:
        """This rank's number, from 0."""
    @property
    def size(self) -> int:
        """The number of ranks."""
    @property
    def device(self) -> Device:
        """The device that this rank's jobs run on."""
    def set_timeout(self, seconds: float) -> None:
        """Sets how long this rank waits for the others in one exchange, before it gives them up."""

def redistribute(
    source: _Array,
    from_axis: int,
    target: _Array,
    to_axis: int,
    over: Communicator,
    stream: _Stream | None = None,
) -> None:
    """Moves an array that the ranks share along one axis to their targets, which share it along another.

    Both can have any strides, so a transposed target also transposes.
    """

def exchange_halos(
    array: _Array,
    axis: int,
    width: int,
    over: Communicator,
    *,
    periodic: bool = False,
    stream: _Stream | None = None,
) -> None:
    """Fills the `width` layers at each end of an axis with the layers that the other ranks have there."""

# The rest is under the classes of `_algorithms`, `_translate` and `_flow`.

def run(
    name: str,
    inputs: tuple[object, ...],
    outputs: tuple[object, ...],
    ops: tuple[_Op | None, ...],
    sizes: tuple[object, ...],
    stream: _Stream | None,
    value: object = None,
    axis: int | None = None,
    over: Communicator | None = None,
) -> None: ...
def run_chain(
    groups: tuple[str, object, object],
    links: Sequence[_Link],
    ending: tuple[_Op, object] | None,
    output: object,
    stream: _Stream | None,
) -> None: ...
def unreported() -> list[str]:
    """The messages of the failures on GPUs that no call has raised."""

@final
class Index:
    def __new__(cls, keys: object, len: int | None, stream: _Stream | None) -> Self: ...
    def probe(
        self,
        name: str,
        keys: object,
        outputs: Sequence[object],
        len: int | None,
        stream: _Stream | None,
    ) -> None: ...

@final
class Function:
    def __new__(
        cls, name: str, arity: int, steps: Sequence[tuple[str, object, list[int]]]
    ) -> Self: ...

@final
class Data:
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> str | None: ...

@final
class Graph: ...

@final
class Flow:
    def __new__(
        cls, device: Device | None, stream: _Stream | None, is_recorded: bool, is_traced: bool
    ) -> Self: ...
    def logical_data(self, array: _Array, is_read_only: bool) -> Data: ...
    def empty(self, shape: _Shape, dtype: _DType) -> Data: ...
    def full(self, name: str, shape: _Shape, value: _Number, dtype: _DType) -> Data: ...
    def token(self) -> Data: ...
    def begin_task(
        self, name: str, place: _Place | None, named: Sequence[Dependency]
    ) -> tuple[Stream, list[StridedView]]: ...
    def end_task(self, raised: BaseException | None) -> None: ...
    def across(
        self,
        name: str,
        partition: Partition,
        body: Callable[[int, Stream, list[StridedView]], object],
        named: Sequence[Dependency],
    ) -> None: ...
    def host_task(
        self, name: str, work: Callable[..., object], named: Sequence[Dependency]
    ) -> None: ...
    def begin_scope(
        self, name: str, is_stored: bool, most: int | None, condition: Data | None
    ) -> None: ...
    def end_scope(self, is_abandoned: bool) -> Graph | None: ...
    def launch(self, name: str, graph: Graph) -> None: ...
    def fence(self) -> Stream: ...
    def synchronize(self) -> None: ...
    def wait(self, data: Data) -> StridedView: ...
    def finalize(self) -> None: ...
    def trace(self) -> tuple[list[tuple[int, int]], str]: ...
