"""Strided copies, lazy iterators, algorithms and task flow, on NVIDIA GPUs or on the CPU."""

from . import algorithms
from ._flow import Data, Dependency, Flow, Graph, Task
from ._native import (
    Communicator,
    CompileError,
    Device,
    Error,
    Grid,
    Iterator,
    Kernel,
    Module,
    Partition,
    Place,
    Stream,
    StridedView,
    __version__,
    copy,
    exchange_halos,
    redistribute,
    synchronize,
)
from ._ops import Determinism, OpKind, SortOrder, TranslationError
from ._splits import Split
from ._structs import gpu_struct
from .algorithms import *
from .iterators import (
    CacheModifiedInputIterator,
    ConstantIterator,
    CountingIterator,
    DiscardIterator,
    PermutationIterator,
    ReverseIterator,
    ShuffleIterator,
    TransformIterator,
    TransformOutputIterator,
    ZipIterator,
)

__all__ = [
    "CacheModifiedInputIterator",
    "Communicator",
    "CompileError",
    "ConstantIterator",
    "CountingIterator",
    "Data",
    "Dependency",
    "Determinism",
    "Device",
    "DiscardIterator",
    "Error",
    "Flow",
    "Graph",
    "Grid",
    "Iterator",
    "Kernel",
    "Module",
    "OpKind",
    "Partition",
    "PermutationIterator",
    "Place",
    "ReverseIterator",
    "ShuffleIterator",
    "SortOrder",
    "Split",
    "Stream",
    "StridedView",
    "Task",
    "TransformIterator",
    "TransformOutputIterator",
    "TranslationError",
    "ZipIterator",
    "__version__",
    "copy",
    "exchange_halos",
    "gpu_struct",
    "redistribute",
    "synchronize",
]
__all__ += algorithms.__all__
