// The peers of the `keys` suite: CUB and Thrust, for keys of ITEM_BYTES bytes.

#include <cub/device/device_find.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/execution_policy.h>
#include <thrust/set_operations.h>

#include "call.cuh"

namespace {

// Gives Thrust pieces of the caller's scratch, so that it allocates nothing.
struct Pieces {
  using value_type = char;
  char* next;
  char* allocate(std::ptrdiff_t bytes) { return cuda::std::exchange(next, next + (bytes + 255) / 256 * 256); }
  void deallocate(char*, size_t) {}
};

// Thrust waits for the length of its result, which goes to a number on the host.
template <typename Operation>
int combine(Call c, Operation operation) {
  Pieces pieces{static_cast<char*>(c.scratch)};
  T* end = operation(thrust::cuda::par_nosync(pieces).on(c.stream), IN(0), IN(0) + c.numbers[0], IN(1),
                     IN(1) + c.numbers[1], OUT(2));
  *COUNT(3) = end - OUT(2);
  return cudaGetLastError();
}

// Sorts floats by keys of so many bits, and sums each key's.
int sort_and_sum(Call c, int n, int bits) {
  Pieces pieces{static_cast<char*>(c.scratch)};
  T* keys = reinterpret_cast<T*>(pieces.allocate(n * sizeof(T)));
  float* values = reinterpret_cast<float*>(pieces.allocate(n * sizeof(float)));
  size_t bytes = c.bytes - (pieces.next - static_cast<char*>(c.scratch));
  int status = cub::DeviceRadixSort::SortPairs(pieces.next, bytes, IN(0), keys, AS(const float, 1), values, n, 0, bits, c.stream);
  return status ? status
                : cub::DeviceReduce::ReduceByKey(pieces.next, bytes, keys, OUT(2), values, AS(float, 3), COUNT(4),
                                                 cuda::std::plus<>{}, n, c.stream);
}

// Sorts keys of so many bits, and keeps one of each.
int sort_and_unique(Call c, int n, int bits) {
  Pieces pieces{static_cast<char*>(c.scratch)};
  T* keys = reinterpret_cast<T*>(pieces.allocate(n * sizeof(T)));
  size_t bytes = c.bytes - (pieces.next - static_cast<char*>(c.scratch));
  int status = cub::DeviceRadixSort::SortKeys(pieces.next, bytes, IN(0), keys, n, 0, bits, c.stream);
  return status ? status : cub::DeviceSelect::Unique(pieces.next, bytes, keys, OUT(2), COUNT(4), n, c.stream);
}

// The first half of a join: sorts the right keys with their rows, and finds both bounds of each left key.
int sort_and_search(Call c, int right, int left, int bits) {
  Pieces pieces{static_cast<char*>(c.scratch)};
  T* keys = reinterpret_cast<T*>(pieces.allocate(right * sizeof(T)));
  int* rows = reinterpret_cast<int*>(pieces.allocate(right * sizeof(int)));
  size_t bytes = c.bytes - (pieces.next - static_cast<char*>(c.scratch));
  int status = cub::DeviceRadixSort::SortPairs(pieces.next, bytes, IN(0), keys, AS(const int, 2), rows, right, 0, bits, c.stream);
  if (!status) status = cub::DeviceFind::LowerBound(pieces.next, bytes, keys, right, IN(1), left, AS(int, 3), cuda::std::less<>{}, c.stream);
  if (!status) status = cub::DeviceFind::UpperBound(pieces.next, bytes, keys, right, IN(1), left, AS(int, 4), cuda::std::less<>{}, c.stream);
  return status;
}

}  // namespace

#define SET_PEER(name) RAW_PEER(name, combine(c, [](auto... arguments) { return thrust::name(arguments...); }))
SET_PEER(set_union)
SET_PEER(set_intersection)
SET_PEER(set_difference)
SET_PEER(set_symmetric_difference)
PEER(sorted_bounds, DeviceFind::LowerBoundSortedValues, IN(0), n, IN(1), int(a), COUNT(2), cuda::std::less<>{})
RAW_PEER(sort_and_search, sort_and_search(c, n, int(a), int(b)))
RAW_PEER(sort_and_sum, sort_and_sum(c, n, int(a)))
RAW_PEER(sort_and_unique, sort_and_unique(c, n, int(a)))
