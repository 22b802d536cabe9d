// The peers of the `core` suite: CUB, through its public API, behind one C signature.

#include <cub/device/device_reduce.cuh>
#include <cub/device/device_transform.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/zip_iterator.h>

#include <cstdint>

static_assert(CCCL_MAJOR_VERSION == 3 && CCCL_MINOR_VERSION >= 6, "use the headers of cuda-cccl 1.2.1");

using u8 = std::uint8_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;
using Reduce = cub::DeviceReduce;
using Transform = cub::DeviceTransform;
using Plus = cuda::std::plus<>;

struct alignas(16) Quad {
  u32 a, b, c, d;
};

#define FUNCTOR(name, result, arguments, ...) \
  struct name {                               \
    f32 k;                                    \
    __device__ result operator() arguments const { return __VA_ARGS__; } \
  }

FUNCTOR(QuadSum, Quad, (Quad x, Quad y), {x.a + y.a, x.b + y.b, x.c + y.c, x.d + y.d});
FUNCTOR(QuadMin, Quad, (Quad x, Quad y), {min(x.a, y.a), min(x.b, y.b), min(x.c, y.c), min(x.d, y.d)});
FUNCTOR(QuadMixed, Quad, (Quad x, Quad y), {x.a + y.a, min(x.b, y.b), max(x.c, y.c), x.d ^ y.d});
FUNCTOR(Square, f32, (f32 v), v * v);
FUNCTOR(WideSquare, u32, (u8 v), u32{v} * v);
FUNCTOR(CountSquare, u64, (u64 v), v * v);
FUNCTOR(PairProduct, f32, (cuda::std::tuple<f32, f32> v), cuda::std::get<0>(v) * cuda::std::get<1>(v));
FUNCTOR(Scale, f32, (f32 v), k * v);
FUNCTOR(Triad, f32, (f32 x, f32 y), x + k * y);
FUNCTOR(Widen, f32, (u8 v), k * v);

template <typename T>
struct Greater {
  __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

// The caller allocates `scratch` once, so a call costs what a warm call to CUB does.
#define PEER(name, In, Out, ...)                                                              \
  extern "C" int name(void* scratch, size_t bytes, const In* x, const In* y, Out* out, int n, \
                      f32 k, cudaStream_t stream) {                                           \
    return __VA_ARGS__;                                                                       \
  }

#define REDUCTIONS(T)                                                        \
  PEER(reduce_##T##_sum, T, T, Reduce::Sum(scratch, bytes, x, out, n, stream)) \
  PEER(reduce_##T##_min, T, T, Reduce::Min(scratch, bytes, x, out, n, stream)) \
  PEER(reduce_##T##_closure, T, T, Reduce::Reduce(scratch, bytes, x, out, n, Greater<T>{}, T{0}, stream))

REDUCTIONS(u8)
REDUCTIONS(i32)
REDUCTIONS(f32)
REDUCTIONS(f64)
PEER(reduce_quad_sum, Quad, Quad, Reduce::Reduce(scratch, bytes, x, out, n, QuadSum{}, Quad{}, stream))
PEER(reduce_quad_min, Quad, Quad, Reduce::Reduce(scratch, bytes, x, out, n, QuadMin{}, Quad{~0u, ~0u, ~0u, ~0u}, stream))
PEER(reduce_quad_closure, Quad, Quad, Reduce::Reduce(scratch, bytes, x, out, n, QuadMixed{}, Quad{0, ~0u, 0, 0}, stream))

PEER(fused_map_f32, f32, f32, Reduce::TransformReduce(scratch, bytes, x, out, n, Plus{}, Square{}, 0.0f, stream))
PEER(fused_map_u8, u8, u32, Reduce::TransformReduce(scratch, bytes, x, out, n, Plus{}, WideSquare{}, 0u, stream))
PEER(fused_dot, f32, f32,
     Reduce::TransformReduce(scratch, bytes, thrust::make_zip_iterator(x, y), out, n, Plus{}, PairProduct{}, 0.0f, stream))
PEER(fused_counting, u8, u64,
     Reduce::TransformReduce(scratch, bytes, thrust::counting_iterator<u64>(0), out, n, Plus{}, CountSquare{}, u64{0}, stream))

PEER(transform_scale, f32, f32, Transform::Transform(x, out, n, Scale{k}, stream))
PEER(transform_triad, f32, f32, Transform::Transform(cuda::std::make_tuple(x, y), out, n, Triad{k}, stream))
PEER(transform_u8_to_f32, u8, f32, Transform::Transform(x, out, n, Widen{k}, stream))
