"""PyTorch's and CuPy's caches of GPU memory, which an allocation asks before it fails.

A library that the program has not imported is left alone, and so is one that is capturing a graph.
"""

import sys
from contextlib import suppress
from typing import Any


def _torch() -> Any:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        return torch
    return None


def _cupy(gpu: int) -> Any:
    cupy = sys.modules.get("cupy")
    return cupy if cupy and not cupy.cuda.get_current_stream(gpu).is_capturing() else None


def empty(gpu: int) -> None:
    """Has the caches give their unused segments back to the driver."""
    if torch := _torch():
        torch.cuda.empty_cache()
    if cupy := _cupy(gpu):
        with cupy.cuda.Device(gpu):
            cupy.get_default_memory_pool().free_all_blocks()


def borrow(gpu: int, size: int) -> tuple[int, object] | None:
    """The address of so many bytes from a cache that no work uses, and what keeps them."""
    if torch := _torch():
        with suppress(torch.cuda.OutOfMemoryError):
            tensor = torch.empty(size, dtype=torch.uint8, device=f"cuda:{gpu}")
            torch.cuda.current_stream(gpu).synchronize()
            return tensor.data_ptr(), tensor
    if cupy := _cupy(gpu):
        with suppress(MemoryError), cupy.cuda.Device(gpu):
            memory = cupy.cuda.alloc(size)
            cupy.cuda.get_current_stream().synchronize()
            return memory.ptr, memory
    return None
