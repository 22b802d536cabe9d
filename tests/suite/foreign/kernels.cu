// Kernels for the tests of foreign launches. `cargo xtask pack` builds them as PTX, a cubin and a fatbin.

#include <cooperative_groups.h>
#include <cuda/std/complex>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>

using std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
using Single = cuda::std::complex<float>;
using Double = cuda::std::complex<double>;

struct Inner {
  uint8_t tag;
  Single z;
};

struct Outer {
  bool flag;
  Double z;
  Inner inner[2];
  const int* data;
  std::int16_t last;
};

struct alignas(32) Wide {
  uint8_t byte;
};

struct Triple {
  uint16_t items[3];
};

static_assert(sizeof(Inner) == 16 && sizeof(Outer) == 80 && alignof(Outer) == 16 && sizeof(Wide) == 32);

namespace {

// Writes each value's bits to a word of its own.
template <class... Values>
__device__ void echo_all(uint64_t* out, Values... values) {
  ((*out = 0, memcpy(out++, &values, sizeof values)), ...);
}

}  // namespace

// Narrow and wide parameters take turns, so nearly each has padding before it.
extern "C" __global__ void echo(bool a, double b, std::int8_t c, Double d, uint8_t e, std::int64_t f, __half g, Single h,
                                std::int16_t i, uint64_t j, __nv_bfloat16 k, float l, uint16_t m, size_t n, std::int32_t o,
                                cudaGraphConditionalHandle p, uint32_t q, const int* r, Triple s, Outer t, bool u, Wide v,
                                void* w, uint64_t* out) {
  echo_all(out, a, b, c, d.real(), d.imag(), e, f, g, h, i, j, k, l, m, n, o, p, q, *r, s, t.flag, t.z.real(), t.z.imag(),
           t.inner[0].tag, t.inner[0].z, t.inner[1].tag, t.inner[1].z, *t.data, t.last, u, v.byte, w);
}

// Reverses `len` words through dynamic shared memory.
extern "C" __global__ void reverse(uint32_t* items, uint32_t len) {
  extern __shared__ uint32_t held[];
  for (uint32_t i = threadIdx.x; i < len; i += blockDim.x) held[i] = items[i];
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < len; i += blockDim.x) items[i] = held[len - 1 - i];
}

// Each block reads the count once all have added to it.
extern "C" __global__ void meet(uint32_t* count, uint32_t* seen) {
  atomicAdd(count, 1);
  cooperative_groups::this_grid().sync();
  seen[blockIdx.x] = *count;
}

#if __CUDA_ARCH__ >= 900
extern "C" __global__ void ranks(uint32_t* out) {
  out[blockIdx.y * gridDim.x + blockIdx.x] = cooperative_groups::this_cluster().block_rank();
}

extern "C" __global__ void __cluster_dims__(2, 1, 1) paired() {}
#endif
