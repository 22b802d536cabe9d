"""Communicators from PyTorch's process groups."""

from __future__ import annotations

import ctypes
import importlib
from datetime import timedelta
from typing import Any

from ._native import Communicator, Device, Error

#: A peer, an address and a number of bytes.
_Message = tuple[int, int, int]
#: Keeps our messages apart from the program's own.
_TAG = 0x5749
#: PyTorch cannot count to much more.
_MOST_SECONDS = 1e9


class _GroupEngine:
    """Exchanges the host's memory through a group that has a back end for the CPU, such as Gloo."""

    def __init__(self, torch: Any, group: Any) -> None:
        self._torch, self._dist, self._group = torch, torch.distributed, group

    def _bytes(self, address: int, size: int) -> Any:
        memory = (ctypes.c_char * size).from_address(address)
        return self._torch.frombuffer(memory, dtype=self._torch.uint8)

    def _wait(self, works: list[Any], seconds: float) -> None:
        for work in works:
            work.wait(timedelta(seconds=min(seconds, _MOST_SECONDS)))

    def gather(self, source: int, target: int, size: int, seconds: float) -> None:
        ranks = range(self._dist.get_world_size(self._group))
        parts = [self._bytes(target + rank * size, size) for rank in ranks]
        own = self._bytes(source, size)
        self._wait([self._dist.all_gather(parts, own, self._group, async_op=True)], seconds)

    def sum(self, source: int, target: int, count: int, seconds: float) -> None:
        ctypes.memmove(target, source, 8 * count)
        sums = self._bytes(target, 8 * count).view(self._torch.int64)
        self._wait([self._dist.all_reduce(sums, group=self._group, async_op=True)], seconds)

    def pairs(self, sends: list[_Message], receives: list[_Message], seconds: float) -> None:
        works = [
            start([self._bytes(address, size)], peer, _TAG)
            for start, messages in ((self._group.recv, receives), (self._group.send, sends))
            for peer, address, size in messages
        ]
        self._wait(works, seconds)


def from_torch(group: Any, device: Device | None) -> Communicator:
    torch = importlib.import_module("torch")
    dist = torch.distributed
    if not dist.is_initialized():
        raise Error("there is no process group: call torch.distributed.init_process_group first")
    group = dist.group.WORLD if group is None else group
    rank, size = dist.get_rank(group), dist.get_world_size(group)
    if rank < 0:
        raise ValueError("this process is not in the group")
    if device is None:
        has_nccl = "nccl" in dist.get_backend_config(group) and torch.cuda.is_available()
        device = Device.cuda(torch.cuda.current_device()) if has_nccl else Device.cpu()
    if size == 1:
        return Communicator.alone(device)

    # Each rank tells the others whether it has a GPU, and the first also NCCL's id or its failure.
    nccl_id: bytes | str = b""
    if device.is_cuda and rank == 0:
        try:
            nccl_id = Communicator.nccl_id()
        except Error as error:
            nccl_id = str(error)
    cards: list[Any] = [None] * size
    dist.all_gather_object(cards, (device.is_cuda, nccl_id), group)
    if any(is_cuda != device.is_cuda for is_cuda, _ in cards):
        raise Error("only some of the group's ranks have a GPU")
    if isinstance(cards[0][1], str):
        raise Error(cards[0][1])
    if device.is_cuda:
        return Communicator.from_nccl_id(cards[0][1], rank, size, device)
    if "cpu:" not in dist.get_backend_config(group):
        raise Error("ranks on the CPU need a group with a back end for it, such as Gloo")
    return Communicator._through(_GroupEngine(torch, group), rank, size)
