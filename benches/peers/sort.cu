// The peers of the `sort` suite: CUB, through its public API, for keys of ITEM_BYTES bytes.

#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/execution.determinism.h>
#include <cuda/execution.output_ordering.h>
#include <cuda/execution.require.h>
#include <cuda/iterator>

#include "call.cuh"

namespace {

// CUB's top-k promises neither an order nor which of equal keys it takes.
auto unordered(const Call& c) {
  using namespace cuda::execution;
  auto any = require(determinism::not_guaranteed, output_ordering::unsorted);
  return cuda::std::execution::env<cuda::stream_ref, decltype(any)>{cuda::stream_ref{c.stream}, any};
}

}  // namespace

#define ALL_BITS 0, 8 * ITEM_BYTES
#define VALUES(Type) AS(const Type, 2), AS(Type, 3)

PEER(radix_keys, DeviceRadixSort::SortKeys, IN(0), OUT(1), n, ALL_BITS)
PEER(radix_low_bits, DeviceRadixSort::SortKeys, IN(0), OUT(1), n, 0, int(a))
PEER(radix_floats, DeviceRadixSort::SortKeys, AS(const Real, 0), AS(Real, 1), n, ALL_BITS)
PEER(radix_pairs_4, DeviceRadixSort::SortPairs, IN(0), OUT(1), VALUES(std::uint32_t), n, ALL_BITS)
PEER(radix_pairs_8, DeviceRadixSort::SortPairs, IN(0), OUT(1), VALUES(std::uint64_t), n, ALL_BITS)

PEER(merge_keys, DeviceMergeSort::StableSortKeysCopy, IN(0), OUT(1), n, cuda::std::less<>{})
PEER(merge_pairs, DeviceMergeSort::SortPairsCopy, IN(0), IN(2), OUT(1), OUT(3), n, cuda::std::less<>{})

PEER(segmented_keys, DeviceSegmentedSort::StableSortKeys, IN(0), OUT(1), n, a, OFFSETS(4))
PEER(segmented_pairs, DeviceSegmentedSort::StableSortPairs, IN(0), OUT(1), VALUES(T), n, a, OFFSETS(4))

RAW_PEER(top_keys, cub::DeviceTopK::MaxKeys(c.scratch, c.bytes, IN(0), OUT(1), n, int(a), unordered(c)))
RAW_PEER(top_indices, cub::DeviceTopK::MaxPairs(c.scratch, c.bytes, IN(0), OUT(1), cuda::counting_iterator<std::uint32_t>(0),
                                                AS(std::uint32_t, 2), n, int(a), unordered(c)))
