"""Task flow: sequential code that runs as concurrent streams, or as one CUDA graph."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypeVar
from weakref import WeakSet

from . import _native
from ._native import Device, Error, Partition, Stream, StridedView

if TYPE_CHECKING:
    from ._native import _Array, _DType, _Number, _Place, _Shape, _Stream

DataPlace = Literal["host", "managed"] | None
_Stored = TypeVar("_Stored", bound="Graph | None")


class Dependency(NamedTuple):
    """What a task does with a datum. The methods of `Data` make them."""

    data: _native.Data
    access: str
    place: DataPlace


class Data:
    """An array that a flow keeps wherever its tasks need it, or a token.

    `at` has a task use a copy in pinned or in managed memory.
    """

    __slots__ = ("_own",)

    def __init__(self, own: _native.Data) -> None:
        self._own = own

    @property
    def shape(self) -> tuple[int, ...]:
        """The extent of each axis."""
        return self._own.shape

    @property
    def dtype(self) -> str | None:
        """NumPy's name for the type of its items. A token has none."""
        return self._own.dtype

    def read(self, *, at: DataPlace = None, whole: bool = False) -> Dependency:
        """Reads it. Readers overlap. With `whole`, each place of a grid gets all of it."""
        return Dependency(self._own, "whole" if whole else "read", at)

    def write(self, *, at: DataPlace = None) -> Dependency:
        """Overwrites it, so nothing is fetched."""
        return Dependency(self._own, "write", at)

    def read_write(self, *, at: DataPlace = None) -> Dependency:
        """Reads and writes it."""
        return Dependency(self._own, "read_write", at)


class Task:
    """What a body has until it ends. Unpacking it gives its arrays."""

    __slots__ = ("arrays", "part", "stream")

    def __init__(self, part: int, stream: Stream, arrays: list[StridedView]) -> None:
        #: Across a grid, the index of its place. Otherwise 0.
        self.part = part
        #: Where its work goes. Calls on its arrays use this unless they are given another.
        self.stream = stream
        #: A dense view for each dependency but tokens.
        self.arrays = tuple(arrays)

    def __iter__(self) -> Iterator[StridedView]:
        return iter(self.arrays)

    @contextmanager
    def torch(self) -> Iterator[tuple[Any, ...]]:
        """A block that has the arrays as tensors, and in which PyTorch works on the task's stream."""
        import torch

        handle = self.stream.handle
        gpu = self.arrays[0].__dlpack_device__()[1] if self.arrays else None
        with (
            nullcontext()
            if handle is None
            else torch.cuda.stream(torch.cuda.ExternalStream(handle, gpu))
        ):
            yield tuple(map(torch.from_dlpack, self.arrays))

    @contextmanager
    def cupy(self) -> Iterator[tuple[Any, ...]]:
        """The same with CuPy's arrays, for a task on a GPU."""
        import cupy

        gpu = self.arrays[0].__dlpack_device__()[1] if self.arrays else None
        with cupy.cuda.Device(gpu), cupy.cuda.Stream.from_external(self.stream):
            yield tuple(map(cupy.from_dlpack, self.arrays))


class Graph:
    """Tasks that their flow can launch any number of times, once `Flow.record` has ended."""

    __slots__ = ("_own",)

    def __init__(self) -> None:
        self._own: _native.Graph | None = None


def _named(name: str | None) -> str:
    """The name, or else the line that called the caller."""
    if name is not None:
        return name
    frame = sys._getframe(2)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def _checked(dependencies: tuple[Dependency, ...]) -> tuple[Dependency, ...]:
    for position, dependency in enumerate(dependencies):
        if not isinstance(dependency, Dependency):
            raise TypeError(
                f"dependency {position} must be data.read(), data.write() or data.read_write(), "
                f"not {type(dependency).__name__}"
            )
    return dependencies


class Flow:
    """Takes tasks in order, and runs each when its data is ready.

    The result is that of running them one after another. Leaving a `with` block finalizes it.
    """

    __slots__ = ("__weakref__", "_own")

    def __init__(
        self,
        device: Device | None = None,
        *,
        backend: Literal["streams", "graph"] = "streams",
        stream: _Stream | None = None,
        traced: bool = False,
    ) -> None:
        """With a `stream`, it starts after what that has now, and ends on it."""
        if backend not in ("streams", "graph"):
            raise ValueError(f"the back end {backend!r} is not 'streams' or 'graph'")
        self._own = _native.Flow(device, stream, backend == "graph", traced)
        _FLOWS.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        # An exception that is on its way out says more than the failures that it has caused.
        with suppress(*() if raised is None else (Exception,)):
            self.finalize()

    def logical_data(self, array: _Array, *, readonly: bool = False) -> Data:
        """Data with an array's items. Unless that is read-only, it is written back at the end."""
        return Data(self._own.logical_data(array, readonly))

    def empty(self, shape: _Shape, dtype: _DType) -> Data:
        """Data that a task must write before any reads it."""
        return Data(self._own.empty(shape, dtype))

    def full(self, shape: _Shape, value: _Number, dtype: _DType) -> Data:
        """Data, and a task that sets all of its items to `value`."""
        return Data(self._own.full(_named(None), shape, value, dtype))

    def token(self) -> Data:
        """Data with no bytes, which only orders tasks."""
        return Data(self._own.token())

    def task(
        self, *dependencies: Dependency, place: _Place | None = None, name: str | None = None
    ) -> AbstractContextManager[Task]:
        """A task, whose block puts work on its stream. An exception poisons what it writes."""
        return self._task(_named(name), place, _checked(dependencies))

    @contextmanager
    def _task(
        self, name: str, place: _Place | None, dependencies: tuple[Dependency, ...]
    ) -> Iterator[Task]:
        task = Task(0, *self._own.begin_task(name, place, dependencies))
        try:
            yield task
        except BaseException as raised:
            self._own.end_task(raised)
            raise
        self._own.end_task(None)

    def across(
        self,
        partition: Partition,
        body: Callable[[Task], object],
        *dependencies: Dependency,
        name: str | None = None,
    ) -> None:
        """A task across a grid. `body` is called at once for each part that has items."""
        self._own.across(
            _named(name), partition, lambda *lent: body(Task(*lent)), _checked(dependencies)
        )

    def host_task(
        self, work: Callable[..., object], *dependencies: Dependency, name: str | None = None
    ) -> None:
        """Has `work` called with a view on the host for each datum, when those are ready.

        Outside a scope, this call waits and runs it. It cannot use a GPU or this flow.
        Its exception is raised again at the next wait.
        """
        if not callable(work):
            raise TypeError(f"expected a function, not {type(work).__name__}")
        self._own.host_task(_named(name), work, _checked(dependencies))

    def scope(self, *, name: str | None = None) -> AbstractContextManager[None]:
        """Records the block's tasks, and launches them as one graph unless it raises."""
        return self._scope(_named(name), None)

    def repeat(self, count: int, *, name: str | None = None) -> AbstractContextManager[None]:
        """A scope that runs `count` times on the device. It has one place, and no host task."""
        return self._scope(_named(name), None, count)

    def repeat_while(
        self, most: int, condition: Data, *, name: str | None = None
    ) -> AbstractContextManager[None]:
        """The same, until a pass leaves `condition`, which is one bool, false."""
        return self._scope(_named(name), None, most, condition._own)

    def record(self, *, name: str | None = None) -> AbstractContextManager[Graph]:
        """A scope that launches nothing, and gives a graph."""
        return self._scope(_named(name), Graph())

    @contextmanager
    def _scope(
        self,
        name: str,
        graph: _Stored,
        most: int | None = None,
        condition: _native.Data | None = None,
    ) -> Iterator[_Stored]:
        self._own.begin_scope(name, graph is not None, most, condition)
        try:
            yield graph
        except BaseException:
            self._own.end_scope(True)
            raise
        stored = self._own.end_scope(False)
        if graph is not None:
            graph._own = stored

    def launch(self, graph: Graph, *, name: str | None = None) -> None:
        """Submits one of this flow's graphs as a task."""
        if graph._own is None:
            raise Error("this graph's recording has not ended well")
        self._own.launch(_named(name), graph._own)

    def fence(self) -> Stream:
        """Launches what has been recorded, and gives a stream that is behind every task."""
        return self._own.fence()

    def synchronize(self) -> None:
        """Waits for every task so far. If any has ever failed, it raises the first one's error."""
        self._own.synchronize()

    def wait(self, data: Data) -> StridedView:
        """Waits for every task so far, and gives a copy of the data on the host.

        It raises if a task has failed since the last wait, or if the data depends on one that has.
        """
        return self._own.wait(data._own)

    def finalize(self) -> None:
        """Waits as `synchronize` does, and writes back. The flow then takes no more tasks."""
        self._own.finalize()

    def edges(self) -> list[tuple[int, int]]:
        """For a traced flow, each pair of tasks' numbers of which the second waits for the first."""
        return self._own.trace()[0]

    def to_graphviz(self) -> str:
        """The same, as a drawing."""
        return self._own.trace()[1]


_FLOWS: WeakSet[Flow] = WeakSet()
#: A forked child cannot read its parent's GPUs.
_PROCESS = os.getpid()


@atexit.register
def _finish() -> None:
    """Lets host tasks run while there is still an interpreter for them, and tells of unseen errors."""
    try:
        for message in _native.unreported() if os.getpid() == _PROCESS else ():
            print(
                f"warpiter: a job failed, and nothing raised its error: {message}", file=sys.stderr
            )
        for flow in list(_FLOWS):
            with suppress(Exception):
                flow.synchronize()
    finally:
        _native.close()
