"""Tasks and scopes, on both back ends."""

import subprocess
import sys

import numpy as np
import pytest
from support import random, same

import warpiter as wp
from warpiter import OpKind


@pytest.fixture(params=["streams", "graph"])
def flow(request, device):
    return wp.Flow(device, backend=request.param, traced=True)


def add(flow, data, amount):
    with flow.task(data.read_write()) as (x,):
        wp.binary_transform(x, wp.ConstantIterator(amount), x, OpKind.PLUS)


def items(flow, data):
    return np.asarray(flow.wait(data)).tolist()


def test_tasks_run_in_order_and_write_back(xp, flow):
    host = random((50, 40), "int64", below=100)
    array = xp.put(host)
    with flow:
        x, total = flow.logical_data(array.T), flow.empty(1, "int64")
        assert (x.shape, x.dtype) == ((40, 50), "int64")
        add(flow, x, 1)
        with flow.task(x.read(), total.write()) as task:
            assert [view.readonly for view in task.arrays] == [True, False]
            wp.reduce_into(*task.arrays, OpKind.PLUS, stream=task.stream)
        add(flow, x, 10)
        assert items(flow, total) == [host.sum() + host.size]
    same(xp.get(array), host + 11)
    with pytest.raises(wp.Error, match="finalized"):
        flow.token()


def test_a_token_orders_tasks(flow):
    token, seen = flow.token(), []
    for number in range(3):
        flow.host_task(lambda number=number: seen.append(number), token.read_write())
    with flow.task(token.read(), name="last") as task:
        assert task.arrays == ()
    flow.synchronize()
    assert (seen, flow.edges()) == ([0, 1, 2], [(0, 1), (1, 2), (2, 3)])
    assert "last" in flow.to_graphviz()


def test_a_host_task_gets_numpy_arrays(flow):
    def accumulate(x, y):
        np.cumsum(np.asarray(x), out=np.asarray(y))

    x, y = flow.full(3, 2, "int64"), flow.empty(3, "int64")
    flow.host_task(accumulate, x.read(), y.write())
    add(flow, y, 1)
    assert items(flow, y) == [3, 5, 7]


@pytest.mark.parametrize("wait", ["wait", "synchronize", "finalize"])
def test_a_host_tasks_exception_is_raised_at_the_next_wait(flow, wait):
    def fail(x):
        raise mine

    mine, array = KeyError("mine"), np.arange(3)
    x = flow.logical_data(array)
    flow.host_task(fail, x.read_write(), name="doomed")
    with pytest.raises(KeyError) as raised:
        getattr(flow, wait)(*[x] * (wait == "wait"))
    assert raised.value is mine
    assert raised.traceback[-1].name == "fail"
    assert mine.__notes__ == ["raised in task 0 (doomed)"]


def test_an_exception_in_a_block_spoils_only_what_it_writes(flow):
    x, y = flow.full(1, 1, "int64"), flow.full(1, 5, "int64")
    with pytest.raises(ZeroDivisionError), flow.task(x.read_write(), y.read()):
        raise ZeroDivisionError
    with pytest.raises(ZeroDivisionError):
        flow.wait(x)
    add(flow, y, 1)
    assert items(flow, y) == [6]


def test_scopes(flow):
    x, more = flow.full(1, 0, "int64"), flow.empty(1, bool)
    with flow.scope():
        add(flow, x, 1)
        with flow.repeat(4):
            add(flow, x, 10)
    assert items(flow, x) == [41]
    with flow.repeat_while(1000, more):
        add(flow, x, 2)
        with flow.task(x.read(), more.write()) as (value, flag):
            wp.binary_transform(value, wp.ConstantIterator(50), flag, OpKind.LESS)
    assert items(flow, x) == [51]
    with flow.record() as graph:
        add(flow, x, 100)
    with pytest.raises(KeyError), flow.scope():
        add(flow, x, 5000)
        raise KeyError
    assert items(flow, x) == [51]
    flow.launch(graph)
    flow.launch(graph)
    assert items(flow, x) == [251]


def test_new_ops_scans_and_sorts_are_recorded(flow):
    host = random(20_000, "int32")
    x = flow.logical_data(host.copy())
    with flow.repeat(2), flow.task(x.read_write()) as (own,):
        wp.merge_sort(own, own, lambda a, b: a % 7 < b % 7)
        wp.inclusive_scan(own, own, lambda a, b: a + b)
        wp.radix_sort(own, own)
    for _ in range(2):
        host = np.sort(np.cumsum(host[np.argsort(host % 7, kind="stable")], dtype="int32"))
    assert items(flow, x) == host.tolist()


def test_a_task_across_a_grid(flow, device):
    def body(task):
        (own,) = task
        wp.binary_transform(own, wp.ConstantIterator(task.part), own, OpKind.PLUS)

    x = flow.full(7, 10, "int64")
    grid = wp.Grid([device.stream(), device, wp.Place.host()])
    flow.across(wp.Partition(grid, 7, [wp.Split.cyclic(0)]), body, x.read_write())
    assert items(flow, x) == [10, 11, 12, 10, 11, 12, 10]


def test_misuse_is_named(flow):
    x, frozen = flow.full(2, 1, "int64"), flow.logical_data(b"ab")
    with pytest.raises(TypeError, match=r"dependency 0 .* not Data"):
        flow.task(x)
    with pytest.raises(ValueError, match="same data"), flow.task(x.read(), x.write()):
        pass
    with flow.task(x.read()) as (lent,), pytest.raises(wp.Error, match="task open"):
        flow.synchronize()
    with pytest.raises(wp.Error, match="has ended"):
        lent.copy_to(np.zeros(2, "int64"))
    with pytest.raises(ValueError, match="cannot be written"), flow.task(frozen.write()):
        pass
    with pytest.raises(ValueError, match="another flow"):
        wp.Flow().wait(x)
    with pytest.raises(wp.Error, match="written"):
        flow.wait(flow.empty(1, "int8"))


def output_of(program):
    command = [sys.executable, "-c", "import threading, time, warpiter as wp" + program]
    return subprocess.check_output(command, text=True, timeout=60)


@pytest.mark.parametrize("kind", ["streams", "graph"])
def test_an_open_flows_tasks_run_before_the_program_ends(kind):
    program = f"""
flow = wp.Flow(backend={kind!r})
x = flow.full(1000, 1, "int32")
for _ in range(20):
    flow.host_task(lambda x: time.sleep(0.01) or print("ran"), x.read_write())
"""
    assert output_of(program).split() == ["ran"] * 20


def test_a_program_can_end_while_another_thread_is_in_a_host_task():
    program = """
started = threading.Event()
def work():
    started.set()
    for _ in range(2000):
        time.sleep(0.0001)
    print("ran")
def submit():
    with wp.Flow() as flow:
        flow.host_task(work)
threading.Thread(target=submit, daemon=True).start()
started.wait()
"""
    assert output_of(program).split() == ["ran"]


@pytest.mark.parametrize("backend", ["streams", "graph"])
def test_a_task_gives_tensors_and_cupys_arrays_on_its_stream(torch, cupy, backend):
    host = np.arange(100_000)
    with wp.Flow(backend=backend) as flow:
        data = flow.logical_data(host)
        with flow.task(data.read_write()) as task, task.torch() as (x,):
            torch.cuda._sleep(200_000_000)
            x += 1
        with flow.task(data.read_write()) as task, task.cupy() as (x,):
            x *= 2
    assert host.tolist() == list(range(2, 200_001, 2))
