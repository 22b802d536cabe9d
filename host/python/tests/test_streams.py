"""Ordering with other libraries' streams, lifetimes, and the GIL."""

import contextlib
import ctypes
import subprocess
import sys
import threading
import time
import weakref

import numpy as np
import pytest
from support import CYCLES, SIZE, OnlyDLPack, OnlyInterface, as_old, same

import warpiter as wp
from warpiter import OpKind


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


def test_old_pytorchs_job_is_ahead_of_its_next_work(torch, x):
    ones = torch.ones_like(x)
    torch.cuda.synchronize()
    torch.cuda._sleep(CYCLES)
    with torch.cuda.stream(torch.cuda.Stream()):
        wp.copy(as_old(ones), as_old(x))
        assert x.cpu().all()


def test_cupys_bfloat16_is_in_order_with_its_stream(torch, cupy, x):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    source, target = (cupy.full(SIZE, value, "int16") for value in (1, 0))
    torch.cuda.synchronize()
    torch.cuda._sleep(CYCLES)
    with cupy.cuda.Stream(non_blocking=True):
        wp.copy(source.view(bfloat16), target.view(bfloat16))
        assert target.get().all()


def test_cupys_streams_do_not_wait_for_each_other(torch, cupy, x):
    def overtakes(nap):
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.ExternalStream(slow.ptr)):
            torch.cuda._sleep(nap)
        for stream, (first, *rest) in zip((slow, quick), arrays, strict=True):
            with stream:
                for other in rest:
                    wp.copy(first[:-1], other[1:])
        quick.synchronize()
        return not slow.done

    arrays, outcomes = [[cupy.zeros(1 << 22, "int32") for _ in range(4)] for _ in range(2)], []
    # Loading a kernel waits for the GPU, and two streams can share one of its hardware queues.
    for _ in range(4):
        slow, quick = (cupy.cuda.Stream(non_blocking=True) for _ in range(2))
        outcomes.append(overtakes(CYCLES))
    assert sum(outcomes) >= 2, outcomes


def test_each_thread_has_its_own_per_thread_stream(torch, cupy, x):
    def work(number):
        with cupy.cuda.Stream.ptds:
            own, view = cupy.full(SIZE, number, "int32"), wp.StridedView.empty(SIZE, "int32")
            for _ in range(20):
                wp.inclusive_scan(own, view, OpKind.PLUS)
            views[number] = view

    views = {}
    threads = [threading.Thread(target=work, args=[number]) for number in range(4)]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    for number in range(4):
        wp.copy(views[number], x)
        same(x.cpu().numpy(), number * (np.arange(SIZE) + 1))


@pytest.mark.parametrize("given", ["current", "object", "handle", "flow"])
def test_a_stream_can_be_destroyed_after_the_call(torch, cupy, x, given):
    for value in range(1, 4):
        stream, view = cupy.cuda.Stream(non_blocking=True), wp.StridedView.zeros(SIZE, "int32")
        external, source = torch.cuda.ExternalStream(stream.ptr), torch.full_like(x, value)
        torch.cuda.synchronize()
        with torch.cuda.stream(external):
            torch.cuda._sleep(CYCLES // 10)
            if given == "current":
                wp.copy(source, view)
        if given == "flow":
            flow = wp.Flow(stream=external)
            with flow, flow.task(flow.logical_data(view).write()) as (own,):
                own.fill(value)
        elif given != "current":
            wp.copy(source, view, external if given == "object" else stream.ptr)
        del stream
        litter = [b"\xab" * size for size in range(520, 4096, 8)]
        wp.copy(view, x)
        del view, source, litter
        assert (x == value).all()


@pytest.mark.parametrize("size", [SIZE, 1 << 23])
@pytest.mark.parametrize("taker", ["torch", "interface"])
def test_exported_memory_waits_for_any_stream_of_its_consumer(torch, cupy, x, taker, size):
    view, found = wp.StridedView.zeros(size, "int32"), torch.ones(size, device="cuda").int()
    sevens = 7 * found
    taken = view.reshape([size])
    tensor = torch.from_dlpack(taken if taker == "torch" else cupy.asarray(OnlyInterface(taken)))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(CYCLES)
        found.copy_(tensor)
    del tensor, taken, view
    others = [wp.StridedView.empty(size, "int32") for _ in range(4)]
    for other in others:
        other.copy_from(sevens)
    torch.cuda.synchronize()
    assert not found.any()


@pytest.mark.parametrize("how", ["streams", "graph", "scope"])
def test_a_host_task_leaves_no_wait_that_needs_the_gil(torch, x, how):
    seen = []
    with wp.Flow(backend="graph" if how == "graph" else "streams") as flow:
        torch.cuda._sleep(CYCLES)
        data = flow.logical_data(x)
        with flow.scope() if how == "scope" else contextlib.nullcontext():
            with flow.task(data.write()) as (own,):
                own.fill(5)
            flow.host_task(lambda own: seen.append(np.asarray(own)[-1]), data.read())
        flow.fence()
        # A library that waits for the GPU with the GIL would hang if the task were still to run.
        assert seen == [5]
        assert ctypes.PyDLL("libcuda.so.1").cuCtxSynchronize() == 0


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


def test_an_error_that_nothing_has_raised_is_printed_at_exit(cupy):
    program = """
import cupy, warpiter as wp
x = cupy.arange(5)
wp.unary_transform(wp.PermutationIterator(x, x + 1), cupy.empty(5), wp.OpKind.IDENTITY)
cupy.cuda.Device().synchronize()
"""
    ended = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert "nothing raised its error" in ended.stderr and "5" in ended.stderr
