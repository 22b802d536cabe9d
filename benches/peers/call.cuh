// How the `algorithms` and `sort` suites call CUB, for items of ITEM_BYTES bytes.

#pragma once

#include <cstdint>

#if ITEM_BYTES == 1
using T = std::uint8_t;
using Level = int;
#elif ITEM_BYTES == 4
using T = std::uint32_t;
using Level = T;
using Real = float;
#else
using T = std::uint64_t;
using Level = T;
using Real = double;
#endif
using Size = std::uint64_t;

// The caller allocates `scratch` once, so a call costs what a warm call to CUB does.
struct Call {
  void* scratch;
  size_t bytes;
  cudaStream_t stream;
  void* arrays[5];
  Size numbers[3];
};

#define JOIN(name, bytes) name##_##bytes
#define NAME(name, bytes) JOIN(name, bytes)
#define RAW_PEER(name, ...)                       \
  extern "C" int NAME(name, ITEM_BYTES)(Call c) { \
    [[maybe_unused]] int n = c.numbers[0];        \
    [[maybe_unused]] Size a = c.numbers[1], b = c.numbers[2]; \
    return __VA_ARGS__;                           \
  }
#define PEER(name, function, ...) RAW_PEER(name, cub::function(c.scratch, c.bytes, __VA_ARGS__, c.stream))
#define AS(Type, index) static_cast<Type*>(c.arrays[index])
#define IN(index) AS(const T, index)
#define OUT(index) AS(T, index)
#define COUNT(index) AS(Size, index)
#define OFFSETS(index) AS(const int, index), AS(const int, index) + 1
