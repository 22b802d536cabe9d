// The peers of the `text` cases of the `algorithms` suite.

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cuda/iterator>

#include "call.cuh"

namespace {

struct EndsLine {
  __device__ bool operator()(T byte) const { return byte == '\n'; }
};

struct StartsWord {
  const T* text;
  __device__ Size operator()(int index) const { return text[index] <= ' ' && text[index + 1] > ' '; }
};

}  // namespace

PEER(line_ends, DeviceSelect::FlaggedIf, cuda::counting_iterator<Size>(0), IN(0), COUNT(1), COUNT(2), n, EndsLine{})
PEER(words, DeviceReduce::TransformReduce, cuda::counting_iterator<int>(0), COUNT(1), n - 1, cuda::std::plus<>{},
     StartsWord{IN(0)}, Size{0})
