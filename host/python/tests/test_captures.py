"""Jobs in PyTorch's and CuPy's CUDA graphs."""

import subprocess
import sys

import numpy as np
import pytest
from support import CYCLES, SIZE, same

import warpiter as wp
from warpiter import OpKind

NOTHING = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry nothing() { ret; }\n"


def test_graphs_of_one_stream_replay_together(torch, x):
    side, size, count, sets = torch.cuda.Stream(), 1 << 18, 100, []
    for value in 1, 2:
        items, sums, scanned = x.new_full([size], value), x.new_zeros(count), x.new_zeros(size)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
            for k in range(count):
                wp.reduce_into(items, sums[k : k + 1], OpKind.PLUS)
                wp.inclusive_scan(items, scanned, OpKind.PLUS)
        sets.append((graph, items, sums, scanned))
    for _ in range(5):
        torch.cuda._sleep(CYCLES // 10)
        for graph, _, sums, scanned in sets:
            (stream := torch.cuda.Stream()).wait_stream(torch.cuda.default_stream())
            with torch.cuda.stream(stream):
                sums.zero_(), scanned.zero_(), graph.replay()
        torch.cuda.synchronize()
        for _, items, sums, scanned in sets:
            assert (sums == items.sum()).all()
            assert torch.equal(scanned, items.cumsum(0).int())


def test_a_replay_touches_nothing_else_after_its_stream_is_forgotten(torch, cupy, device, x):
    ones, total = x.new_ones(1 << 22), x.new_zeros(1)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        wp.reduce_into(ones, total, OpKind.PLUS)
    for stream in [cupy.cuda.Stream(non_blocking=True) for _ in range(80)]:
        wp.copy(ones[:4], x[:4], stream)
    torch.cuda.synchronize()
    device.trim()
    views = [wp.StridedView.empty(1 << 18, "int32") for _ in range(96)]
    for view in views:
        view.fill(7)
    graph.replay()
    assert total.item() == 1 << 22
    assert all((torch.from_dlpack(view) == 7).all() for view in views)


def test_the_first_call_of_a_process_can_be_captured(torch):
    program = """
import torch, warpiter as wp
x, y = torch.arange(100_000, 0, -1, device="cuda").int(), torch.zeros(100_000, device="cuda").int()
with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
    wp.radix_sort(x, y)
for step in 1, 2:
    x += step
    graph.replay()
    assert torch.equal(y, x.flip(0))
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_things_can_be_dropped_during_a_capture(torch, device, x):
    side, size = torch.cuda.Stream(), 1 << 23
    streams = None, side, device.stream()
    doomed = [wp.StridedView.zeros(size, "int32", stream=stream) for stream in streams]
    doomed += [wp.Module(NOTHING, device), torch.from_dlpack(wp.StridedView.zeros(size, "int32"))]
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
        x.add_(1)
        doomed.clear()
        x.add_(1)
    graph.replay()
    assert (x == 2).all()


def test_a_graph_keeps_our_views_and_modules(torch, device, x):
    before = wp.StridedView.zeros(SIZE, "int32")
    before.fill(2)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        stream = torch.cuda.current_stream()
        during = wp.StridedView.empty(SIZE, "int32", stream=stream)
        wp.inclusive_scan(before, during, OpKind.PLUS, stream=stream)
        wp.Module(NOTHING, device).kernel("nothing").launch(1, 1, stream=stream)
        x.add_(torch.from_dlpack(during))
    del before, during
    device.trim()
    others = [wp.StridedView.zeros(SIZE, "int32") for _ in range(8)]
    graph.replay()
    same(x.cpu().numpy(), 2 * (np.arange(SIZE) + 1))
    assert not any(torch.from_dlpack(other).any() for other in others)


def test_a_capture_takes_arrays_whose_stream_is_not_in_it(torch, cupy, x):
    theirs = cupy.zeros(SIZE, "int32")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        wp.copy(x, theirs)
        with pytest.raises(wp.Error, match="capture"):
            wp.copy(x, np.zeros(SIZE, "int32"))
        with pytest.raises(wp.Error, match="capture"):
            wp.synchronize(torch.cuda.current_stream())
    x.fill_(3)
    graph.replay()
    assert (theirs == 3).all()


@pytest.mark.parametrize("non_blocking", [False, True])
def test_cupy_captures_a_sort(cupy, non_blocking):
    keys, out = cupy.zeros(SIZE, "int32"), cupy.zeros(SIZE, "int32")
    view = wp.StridedView.zeros(SIZE, "int32")
    with cupy.cuda.Stream(non_blocking=non_blocking) as stream:
        stream.begin_capture()
        wp.radix_sort(keys, view)
        wp.copy(view, out)
        graph = stream.end_capture()
    del stream, view
    for seed in range(2):
        keys.set(items := np.random.default_rng(seed).integers(0, 1 << 30, SIZE, "int32"))
        graph.launch()
        same(out.get(), np.sort(items))


def test_a_flow_can_be_captured(torch, x):
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        x.add_(1)
        with wp.Flow(stream=torch.cuda.current_stream()) as flow:
            data = flow.logical_data(x)
            with flow.repeat(3), flow.task(data.read_write()) as (own,):
                wp.binary_transform(own, own, own, OpKind.PLUS)
    for expected in 8, 72:
        graph.replay()
        assert (x == expected).all()
