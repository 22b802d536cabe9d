"""Ordering with other libraries' streams, lifetimes, and the GIL."""

import threading
import time
import weakref

import numpy as np
import pytest
from support import same

import warpiter as wp
from warpiter import OpKind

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


@pytest.fixture
def x(torch):
    """Zeros. Every kernel of these tests is loaded, as loading one can wait for the GPU."""
    x = torch.zeros(SIZE, dtype=torch.int32, device="cuda")
    wp.inclusive_scan(x, x, OpKind.PLUS)
    torch.cuda._sleep(1)
    x.clone().add_(1).fill_(1)
    torch.cuda.synchronize()
    return x


def slowly_fill(torch, x):
    torch.cuda._sleep(CYCLES)
    x.fill_(1)


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyDLPack, wp.StridedView])
@pytest.mark.parametrize("given", ["none", "same", "torch", "cupy", "ours", "handle"])
def test_a_job_is_behind_pytorchs_current_stream(torch, cupy, device, x, given, wrap):
    producer, other = torch.cuda.Stream(), torch.cuda.Stream()
    stream = {
        "none": None,
        "same": producer,
        "torch": other,
        "cupy": cupy.cuda.Stream(non_blocking=True),
        "ours": device.stream(),
        "handle": other.cuda_stream,
    }[given]
    with torch.cuda.stream(producer):
        slowly_fill(torch, x)
        wp.inclusive_scan(wrap(x), wrap(x), OpKind.PLUS, stream=stream)
    wp.synchronize(stream or producer if wrap is not OnlyDLPack else stream)
    same(x.cpu().numpy(), np.arange(SIZE) + 1)


@pytest.mark.parametrize("wrap", [lambda x: x, OnlyInterface])
def test_a_job_is_between_the_works_of_cupys_current_stream(torch, cupy, x, wrap):
    own = cupy.from_dlpack(x)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
            slowly_fill(torch, x)
        wp.inclusive_scan(wrap(own), wrap(own), OpKind.PLUS)
        same(own.get(), np.arange(SIZE) + 1)


@pytest.mark.parametrize("taker", ["torch", "cupy", "interface"])
def test_an_export_is_behind_our_jobs(torch, cupy, device, x, taker):
    ours, stream = wp.StridedView.zeros(SIZE, "int32", device), device.stream()
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.handle)):
        slowly_fill(torch, x)
        ours.copy_from(x, stream)
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        if taker == "torch":
            theirs = torch.from_dlpack(ours)
            address, found = theirs.data_ptr(), theirs.cpu()
        else:
            theirs = (
                cupy.from_dlpack(ours) if taker == "cupy" else cupy.asarray(OnlyInterface(ours))
            )
            address, found = theirs.data.ptr, theirs.get()
    assert address == ours.ptr
    assert found.all()


def test_an_input_lives_until_its_job_has_ended(torch, x):
    stream, source = torch.cuda.Stream(), OnlyInterface(torch.ones_like(x))
    is_alive = weakref.ref(source)
    wp.copy(x, x.clone(), stream)
    with torch.cuda.stream(stream):
        torch.cuda._sleep(CYCLES)
    wp.copy(source, x, stream)
    del source
    assert not stream.query()
    assert is_alive() is not None
    stream.synchronize()
    assert x.all()
    deadline = time.monotonic() + 10
    while is_alive() is not None:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_pytorch_does_not_reuse_the_memory_of_a_waiting_input(torch, x):
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(CYCLES)
    wp.copy(torch.ones_like(x), x, stream)
    others = [torch.zeros_like(x) for _ in range(8)]
    torch.cuda.synchronize()
    assert x.all()
    assert not any(other.any() for other in others)


def test_a_read_only_interface_and_a_host_input_are_refused(cupy):
    x = cupy.zeros(3)
    with pytest.raises(ValueError, match="read-only"):
        wp.copy(x, OnlyInterface(x, data=(x.data.ptr, True)))
    with pytest.raises(ValueError, match="cpu"):
        wp.reduce_into(np.zeros(3), x, OpKind.PLUS)


def test_a_cuda_graph_of_pytorchs_captures_jobs(torch, x):
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    wp.inclusive_scan(x, x, OpKind.PLUS, stream=stream)
    with torch.cuda.graph(graph, stream=stream):
        wp.inclusive_scan(x, x, OpKind.PLUS)
    for value in 1, 2:
        x.fill_(value)
        graph.replay()
        same(x.cpu().numpy(), value * (np.arange(SIZE) + 1))


@pytest.mark.parametrize("backend", ["streams", "graph"])
def test_pytorch_and_cupy_work_in_tasks(torch, cupy, x, backend):
    cupy.negative(cupy.from_dlpack(x), out=cupy.from_dlpack(x))
    slowly_fill(torch, x)
    with wp.Flow(backend=backend) as flow:
        data = flow.logical_data(x)
        with (
            flow.task(data.read_write()) as task,
            torch.cuda.stream(torch.cuda.ExternalStream(task.stream.handle)),
        ):
            torch.from_dlpack(*task).add_(1)
        with flow.task(data.read_write()) as task, cupy.cuda.Stream.from_external(task.stream):
            own = cupy.from_dlpack(*task)
            cupy.negative(own, out=own)
    assert (x == -2).all()


def ticks_during(wait):
    """How often another thread has run in the middle half of `wait`."""
    ticks, done = [], threading.Event()

    def tick():
        while not done.wait(0.001):
            ticks.append(time.monotonic())

    thread = threading.Thread(target=tick)
    thread.start()
    start = time.monotonic()
    wait()
    end = time.monotonic()
    done.set()
    thread.join()
    return sum(abs(when - (start + end) / 2) < (end - start) / 4 for when in ticks)


def test_the_gil_is_released_in_a_job_on_the_cpu():
    counted, out = wp.CountingIterator(), np.zeros(1, "int64")
    assert ticks_during(lambda: wp.reduce_into(counted, out, OpKind.PLUS, 10**8))


def test_the_gil_is_released_while_waiting_for_a_gpu(torch, x):
    for wait in wp.synchronize, lambda: wp.copy(x, np.zeros(SIZE, "int32")):
        torch.cuda._sleep(CYCLES)
        assert ticks_during(wait)


def test_threads_share_a_device(xp):
    def work(number):
        x = xp.put(np.full(SIZE, number, "int32"))
        for _ in range(20):
            wp.inclusive_scan(x, x, OpKind.PLUS)
            wp.binary_transform(x[1:], x[:-1], x[1:], OpKind.MINUS)
        found[number] = set(xp.get(x).tolist())

    found = {}
    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {number: {number} for number in range(4)}
