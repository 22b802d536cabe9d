// The peers of the `algorithms` suite: CUB, for items of ITEM_BYTES bytes.

#include <cub/device/device_adjacent_difference.cuh>
#include <cub/device/device_find.cuh>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_scan.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/execution.determinism.h>
#include <cuda/execution.require.h>
#include <cuda/memory_resource>

#include "call.cuh"

namespace {

struct Below {
  T bound;
  __device__ bool operator()(T v) const { return v < bound; }
};

struct Equals {
  T wanted;
  __device__ bool operator()(T v) const { return v == wanted; }
};

struct Greater {
  __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// Gives the caller's scratch to the calls that would allocate their own.
struct Preallocated {
  void* scratch;
  void* allocate(cuda::stream_ref, size_t, size_t = 0) { return scratch; }
  void deallocate(cuda::stream_ref, void*, size_t, size_t = 0) noexcept {}
  void* allocate_sync(size_t, size_t = 0) { return scratch; }
  void deallocate_sync(void*, size_t, size_t = 0) noexcept {}
  bool operator==(const Preallocated& other) const { return scratch == other.scratch; }
  bool operator!=(const Preallocated& other) const { return scratch != other.scratch; }
  friend void get_property(const Preallocated&, cuda::mr::device_accessible) {}
};

template <typename Determinism>
auto repeatable(const Call& c, Determinism determinism) {
  using namespace cuda::std::execution;
  using Memory = prop<cuda::mr::get_memory_resource_t, Preallocated>;
  auto order = cuda::execution::require(determinism);
  return env<cuda::stream_ref, decltype(order), Memory>{cuda::stream_ref{c.stream}, order, Memory{{}, Preallocated{c.scratch}}};
}

}  // namespace

PEER(argmin, DeviceReduce::ArgMin, IN(0), OUT(1), COUNT(2), n)
PEER(position, DeviceFind::FindIf, IN(0), COUNT(1), Equals{T(a)}, n)
PEER(reduce_by_key, DeviceReduce::ReduceByKey, IN(0), OUT(2), IN(1), OUT(3), COUNT(4), cuda::std::plus<T>{}, n)
PEER(run_length_encode, DeviceRunLengthEncode::Encode, IN(0), OUT(1), COUNT(2), COUNT(3), n)
PEER(segmented_reduce, DeviceSegmentedReduce::Sum, IN(0), OUT(2), a, OFFSETS(1))
// Only CUB's dispatch layer takes the length of the longest segment as a hint.
PEER(segmented_reduce_hinted, detail::segmented_reduce::dispatch, IN(0), OUT(2), a, OFFSETS(1), cuda::std::plus<>{}, T{}, b)
PEER(segmented_reduce_fixed, DeviceSegmentedReduce::Sum, IN(0), OUT(1), a, int(b))

PEER(inclusive_sum, DeviceScan::InclusiveSum, IN(0), OUT(1), n)
PEER(exclusive_closure, DeviceScan::ExclusiveScan, IN(0), OUT(1), Greater{}, T(a), n)
PEER(scan_by_key, DeviceScan::InclusiveSumByKey, IN(0), IN(1), OUT(2), n, cuda::std::equal_to<>{})
PEER(segmented_scan, DeviceSegmentedScan::InclusiveSegmentedSum, IN(0), OUT(2), OFFSETS(1), a)
#if ITEM_BYTES > 1
RAW_PEER(float_sum, cub::DeviceScan::InclusiveSum(AS(const Real, 0), AS(Real, 1), n, repeatable(c, cuda::execution::determinism::run_to_run)))
RAW_PEER(reproducible_sum, cub::DeviceReduce::Sum(AS(const Real, 0), AS(Real, 1), n, repeatable(c, cuda::execution::determinism::gpu_to_gpu)))
#endif

PEER(select, DeviceSelect::If, IN(0), OUT(1), COUNT(2), n, Below{T(a)})
PEER(select_flagged, DeviceSelect::Flagged, IN(0), AS(const bool, 1), OUT(2), COUNT(3), n)
PEER(partition, DevicePartition::If, IN(0), OUT(1), COUNT(2), n, Below{T(a)})
PEER(three_way_partition, DevicePartition::If, IN(0), OUT(1), OUT(2), OUT(3), COUNT(4), n, Below{T(a)}, Below{T(b)})
PEER(unique, DeviceSelect::Unique, IN(0), OUT(1), COUNT(2), n)
PEER(unique_by_key, DeviceSelect::UniqueByKey, IN(0), IN(1), OUT(2), OUT(3), COUNT(4), n)
PEER(adjacent_difference, DeviceAdjacentDifference::SubtractLeftCopy, IN(0), OUT(1), n, cuda::std::minus<T>{})

PEER(histogram_even, DeviceHistogram::HistogramEven, IN(0), AS(unsigned, 1), int(a + 1), Level(0), Level(b), n)
PEER(histogram_range, DeviceHistogram::HistogramRange, IN(0), AS(unsigned, 2), int(a + 1), IN(1), n)

PEER(lower_bound, DeviceFind::LowerBound, IN(0), int(a), IN(1), n, COUNT(2), cuda::std::less<>{})
PEER(merge, DeviceMerge::MergeKeys, IN(0), n, IN(1), a, OUT(2), cuda::std::less<>{})
