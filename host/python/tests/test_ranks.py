"""Jobs over several ranks, against NumPy on the whole."""

import ctypes
import os
import queue
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rank_program

import warpiter as wp


class Threads:
    """Stands in for a process group, with a queue from each rank to each."""

    def __init__(self, queues, rank, size):
        self.queues, self.rank, self.size = queues, rank, size

    def pairs(self, sends, receives, seconds):
        for peer, address, size in sends:
            self.queues[self.rank, peer].put(ctypes.string_at(address, size))
        for peer, address, size in receives:
            message = self.queues[peer, self.rank].get(timeout=seconds)
            assert len(message) == size
            ctypes.memmove(address, message, size)

    def gather(self, source, target, size, seconds):
        peers = range(self.size)
        receives = [(peer, target + peer * size, size) for peer in peers]
        self.pairs([(peer, source, size) for peer in peers], receives, seconds)

    def sum(self, source, target, count, seconds):
        every = np.zeros((self.size, count), np.uint64)
        self.gather(source, every.ctypes.data, 8 * count, seconds)
        ctypes.memmove(target, every.sum(axis=0).tobytes(), 8 * count)


def worlds(size):
    queues = {pair: queue.Queue() for pair in np.ndindex(size, size)}
    made = [wp.Communicator._through(Threads(queues, k, size), k, size) for k in range(size)]
    for world in made:
        world.set_timeout(30)
    return made


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("check", rank_program.CHECKS)
def test_ranks_agree_with_one(check, size):
    with ThreadPoolExecutor(size) as pool:
        list(pool.map(lambda world: check(world, np.array, np.array), worlds(size)))


def test_a_rank_that_never_comes_is_an_error():
    world, x = worlds(2)[0], np.ones(1)
    world.set_timeout(0.05)
    for _ in range(2):
        with pytest.raises(wp.Error, match="lost"):
            wp.reduce_into(x, x, wp.OpKind.PLUS, over=world)


def test_impossible_communicators_are_refused():
    with pytest.raises(ValueError, match="128 bytes"):
        wp.Communicator.from_nccl_id(b"short", 0, 2, wp.Device.cpu())
    with pytest.raises(wp.Error, match="needs a GPU"):
        wp.Communicator.from_devices([wp.Device.cpu()] * 2)
    with pytest.raises(ValueError, match="positive"):
        wp.Communicator.alone().set_timeout(0)


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
def test_a_process_group_gives_its_ranks(request, tmp_path, backend):
    request.getfixturevalue("torch") if backend == "nccl" else pytest.importorskip("torch")
    local = {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    local |= {"NCCL_RAS_ENABLE": "0", "WARPITER_TIMEOUT": "60"}
    command = [sys.executable, rank_program.__file__, backend, f"file://{tmp_path}/store"]
    # NCCL takes several ranks on one GPU only as separate hosts.
    ranks = [
        subprocess.Popen([*command, str(k), "3"], env=os.environ | local | {"NCCL_HOSTID": f"r{k}"})
        for k in range(3)
    ]
    try:
        assert [rank.wait(200) for rank in ranks] == [0] * 3
    finally:
        for rank in ranks:
            rank.kill()
