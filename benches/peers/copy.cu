// For the `copy` suite: `cuda::copy` through its public API, and a naive check of any copy.
// It is compiled once for each value of ITEM_BYTES, and once without for the check.

#include <cuda/mdspan>
#include <cuda/stream>

#include <cstdint>

// Strides and offsets count items.
struct Case {
  std::int64_t item_bytes, rank, shape[32], strides[2][32], offsets[2], lengths[2];
};

#ifdef ITEM_BYTES

// Each size must be a type of its own, or the linker would merge the objects' kernels.
template <int BYTES>
struct alignas(BYTES) Bytes {
  unsigned char bytes[BYTES];
};
using Item = Bytes<ITEM_BYTES>;

// Axes of one item come first, up to the rank that was compiled.
template <typename T, typename Index, std::size_t RANK>
static auto view(T* base, const Case& c, int side) {
  using Extents = cuda::std::dextents<Index, RANK>;
  using Mapping = cuda::layout_stride_relaxed::mapping<Extents>;
  using Strides = typename Mapping::strides_type;
  cuda::std::array<Index, RANK> shape;
  cuda::std::array<typename Strides::offset_type, RANK> strides;
  for (std::int64_t axis = 0, own = c.rank - std::int64_t{RANK}; own < c.rank; ++axis, ++own) {
    shape[axis] = own < 0 ? 1 : c.shape[own];
    strides[axis] = own < 0 ? 0 : c.strides[side][own];
  }
  Mapping mapping(Extents(shape), Strides(strides), c.offsets[side]);
  return cuda::device_mdspan<T, Extents, cuda::layout_stride_relaxed>(base, mapping);
}

template <typename Index, std::size_t RANK, std::size_t... HIGHER>
static void copy(const Case& c, const Item* from, Item* to, cudaStream_t stream) {
  if (c.rank <= std::int64_t{RANK}) {
    cuda::copy(view<const Item, Index, RANK>(from, c, 0), view<Item, Index, RANK>(to, c, 1), cuda::stream_ref(stream));
  } else if constexpr (sizeof...(HIGHER) > 0) {
    copy<Index, HIGHER...>(c, from, to, stream);
  } else {
    throw c.rank;
  }
}

#define NAME(bytes) copy_##bytes
#define NAMED(bytes) NAME(bytes)

// Returns whether `cuda::copy` took the case. It gets 32-bit indices wherever they fit.
extern "C" bool NAMED(ITEM_BYTES)(const Case* c, const void* from, void* to, cudaStream_t stream) {
  auto run = c->lengths[0] <= INT32_MAX && c->lengths[1] <= INT32_MAX ? copy<std::int32_t, 1, 2, 3, 4, 5, 6, 7, 13>
                                                                      : copy<std::int64_t, 2, 5>;
  try {
    run(*c, static_cast<const Item*>(from), static_cast<Item*>(to), stream);
    return true;
  } catch (...) {
    return false;
  }
}

#else

static __global__ void check_items(Case c, std::int64_t len, const unsigned char* from, unsigned char* to,
                                   unsigned char poison, unsigned* wrong) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < len; i += gridDim.x * blockDim.x) {
    std::int64_t rest = i, source = c.offsets[0], target = c.offsets[1];
    for (int axis = c.rank - 1; axis >= 0; rest /= c.shape[axis--]) {
      source += rest % c.shape[axis] * c.strides[0][axis];
      target += rest % c.shape[axis] * c.strides[1][axis];
    }
    for (int k = 0; k < c.item_bytes; ++k) {
      if (to[target * c.item_bytes + k] != from[source * c.item_bytes + k]) *wrong = 1;
      to[target * c.item_bytes + k] = poison;
    }
  }
}

// Sets `wrong` if any item was not copied, and overwrites each with `poison`.
extern "C" int check_copy(const Case* c, const unsigned char* from, unsigned char* to, unsigned char poison,
                          unsigned* wrong, cudaStream_t stream) {
  std::int64_t len = 1;
  for (int axis = 0; axis < c->rank; ++axis) len *= c->shape[axis];
  check_items<<<1 << 14, 256, 0, stream>>>(*c, len, from, to, poison, wrong);
  return cudaGetLastError();
}

#endif
