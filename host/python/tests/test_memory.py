"""Sharing a GPU's memory with PyTorch and CuPy."""

import time

import pytest
from support import CYCLES

import warpiter as wp

MIB = 1 << 20


@pytest.mark.parametrize("size", [1 << 10, 1 << 24])
@pytest.mark.parametrize("is_side", [False, True])
def test_pytorch_reuses_temporaries_at_once(torch, x, size, is_side):
    def peak(copy):
        torch.cuda.synchronize()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda._sleep(CYCLES)
        for _ in range(40):
            copy(source.clone(), torch.empty_like(source))
        return torch.cuda.max_memory_allocated(), torch.cuda.current_stream().query()

    with torch.cuda.stream(torch.cuda.Stream() if is_side else None):
        source = x.new_ones(size)
        wp.copy(source, source.clone())
        time.sleep(0.05)
        (theirs, _), (ours, has_waited) = peak(lambda a, b: b.copy_(a)), peak(wp.copy)
    assert ours <= theirs
    assert not has_waited


@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_an_input_from_another_stream_is_not_reused_early(torch, cupy, x, library):
    xp, out = (torch, x) if library == "torch" else (cupy, cupy.from_dlpack(x))
    stream, ones = torch.cuda.Stream(), xp.ones_like(out)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream), cupy.cuda.Stream.from_external(stream):
        torch.cuda._sleep(CYCLES)
        wp.copy(ones, out)
    del ones
    others = [xp.zeros_like(out) for _ in range(8)]
    torch.cuda.synchronize()
    assert x.all()
    assert not any(other.any() for other in others)


@pytest.mark.parametrize("whose", ["cupy", "another stream", "ours", "ours on cupy's stream"])
def test_other_temporaries_do_not_pile_up(torch, cupy, device, x, whose):
    size, stream = 1 << 25, cupy.cuda.Stream(non_blocking=True)
    source = cupy.ones(size, "int32")
    step = {
        "cupy": lambda: wp.copy(source, cupy.empty_like(source)),
        "another stream": lambda: wp.copy(source, x.new_empty(size), stream),
        "ours": lambda: wp.copy(source, wp.StridedView.empty(size, "int32")),
        "ours on cupy's stream": lambda: wp.StridedView.zeros(size, "int32", stream=stream),
    }[whose]
    torch.cuda.synchronize()
    torch.cuda.empty_cache(), cupy.get_default_memory_pool().free_all_blocks(), device.trim()
    before = torch.cuda.mem_get_info()[0]
    torch.cuda._sleep(CYCLES)
    with torch.cuda.stream(torch.cuda.ExternalStream(stream.ptr)):
        torch.cuda._sleep(CYCLES)
    for _ in range(40):
        step()
    assert before - torch.cuda.mem_get_info()[0] <= 2 * source.nbytes + 40 * MIB


def test_the_pool_gives_back_what_it_has_not_needed(torch, device, x):
    keys = x.new_ones(1 << 27)
    wp.radix_sort(x, x)
    torch.cuda.synchronize(), device.trim()
    before, deadline = torch.cuda.mem_get_info()[0], time.monotonic() + 10
    wp.radix_sort(keys, keys)
    assert torch.cuda.mem_get_info()[0] < before - 400 * MIB
    while torch.cuda.mem_get_info()[0] < before - 40 * MIB:
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("is_fragmented", [False, True])
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_a_sort_finds_its_scratch_in_a_cache(torch, cupy, device, x, library, is_fragmented):
    def release():
        torch.cuda.synchronize()
        torch.cuda.empty_cache(), cupy.get_default_memory_pool().free_all_blocks(), device.trim()

    def take(size):
        return x.new_empty(size // 4) if library == "torch" else cupy.empty(size, "uint8")

    keys = torch.arange(1 << 27, 0, -1, dtype=torch.int32, device="cuda")
    out = torch.zeros_like(keys)
    wp.radix_sort(x, x)
    release()
    take(torch.cuda.mem_get_info()[0] - 128 * MIB)
    piece = take(256 * MIB) if is_fragmented else None
    try:
        wp.radix_sort(keys, out)
    finally:
        del piece
        release()
    assert torch.equal(out, keys.flip(0))
