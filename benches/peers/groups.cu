// The peer of the `groups` suite: CUB's batched top-k with positions, for floats of ITEM_BYTES bytes.

#include <cub/device/device_batched_topk.cuh>
#include <cuda/execution.determinism.h>
#include <cuda/execution.output_ordering.h>
#include <cuda/execution.require.h>
#include <cuda/execution.tie_break.h>
#include <cuda/iterator>
#include <cuda_bf16.h>

#include "call.cuh"

namespace {

using Key = cuda::std::conditional_t<ITEM_BYTES == 2, __nv_bfloat16, float>;

template <typename Item>
auto rows(void* first, Size width) {
  return cuda::make_strided_iterator(cuda::make_counting_iterator(static_cast<Item*>(first)), int(width));
}

// CUB chooses its kernel by bounds that are known when it is compiled. It may take any of equal keys.
template <int most_width, int most_k>
int top_within(Call c) {
  using namespace cuda::execution;
  auto [count, width, k] = c.numbers;
  auto sorted = require(determinism::not_guaranteed, tie_break::unspecified, output_ordering::sorted);
  return cub::DeviceBatchedTopK::MaxPairs(
      c.scratch, c.bytes, rows<Key>(c.arrays[0], width), rows<Key>(c.arrays[1], k),
      cuda::make_constant_iterator(cuda::counting_iterator<std::uint32_t>(0)), rows<std::uint32_t>(c.arrays[2], k),
      cuda::args::immediate{int(width), cuda::args::bounds<1, most_width>()},
      cuda::args::immediate{int(k), cuda::args::bounds<1, most_k>()}, int(count),
      cuda::std::execution::env{cuda::stream_ref{c.stream}, sorted});
}

template <int most_width, int... wider>
int top(Call c) {
  if constexpr (sizeof...(wider) > 0) {
    if (c.numbers[1] > most_width) return top<wider...>(c);
  }
  if constexpr (most_width > 1024) {
    if (c.numbers[2] > 64) return top_within<most_width, 1024>(c);
  }
  return top_within<most_width, 64>(c);
}

}  // namespace

RAW_PEER(batched_top, top<256, 1024, 4096, 8192, 32768, 262144>(c))
