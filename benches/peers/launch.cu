// The peers of the `launch` suite: the kernel of `examples/stencil` and the plain loop, in CUDA C++ and without checks.

#include <cstddef>

namespace {

constexpr int WIDTH = 64, HEIGHT = 32, ROWS = 4, LOADS = (HEIGHT + 2 + ROWS - 1) / ROWS;

__global__ void diffuse(const float* __restrict__ input, float* __restrict__ output, int height, int width, float rate) {
  __shared__ float tile[LOADS * ROWS][WIDTH + 2];
  const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * HEIGHT, left = blockIdx.x * WIDTH;
  auto cell = [&](int row, int column) {
    return input[size_t(min(max(top + row - 1, 0), height - 1)) * width + min(max(left + column - 1, 0), width - 1)];
  };

  float loaded[LOADS];
#pragma unroll
  for (int k = 0; k < LOADS; ++k) loaded[k] = cell(min(y + k * ROWS, HEIGHT + 1), x + 1);
  if (y == 0) {
    const int row = 1 + x / 2, column = x % 2 * (WIDTH + 1);
    tile[row][column] = cell(row, column);
  }
#pragma unroll
  for (int k = 0; k < LOADS; ++k) tile[y + k * ROWS][x + 1] = loaded[k];
  __syncthreads();

#pragma unroll
  for (int k = 0; k < HEIGHT / ROWS; ++k) {
    const int row = y + k * ROWS;
    const float own = tile[row + 1][x + 1];
    const float around = tile[row][x + 1] + tile[row + 2][x + 1] + tile[row + 1][x] + tile[row + 1][x + 2];
    if (top + row < height && left + x < width) output[size_t(top + row) * width + left + x] = own + rate * (around - 4.0f * own);
  }
}

// The loop that `for_each` is given, with a thread for each cell.
__global__ void diffuse_untiled(const float* __restrict__ input, float* __restrict__ output, int height, int width, float rate) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  if (x >= width) return;
  for (int y = blockIdx.y * blockDim.y + threadIdx.y; y < height; y += gridDim.y * blockDim.y) {
    auto cell = [&](int row, int column) { return input[size_t(row) * width + column]; };
    const float own = cell(y, x);
    const float around = cell(max(y - 1, 0), x) + cell(min(y + 1, height - 1), x) + cell(y, max(x - 1, 0)) + cell(y, min(x + 1, width - 1));
    output[size_t(y) * width + x] = own + rate * (around - 4.0f * own);
  }
}

}  // namespace

extern "C" int stencil(const float* input, float* output, int height, int width, float rate, cudaStream_t stream) {
  const dim3 grid((width + WIDTH - 1) / WIDTH, (height + HEIGHT - 1) / HEIGHT);
  diffuse<<<grid, dim3(WIDTH, ROWS), 0, stream>>>(input, output, height, width, rate);
  return cudaPeekAtLastError();
}

extern "C" int stencil_untiled(const float* input, float* output, int height, int width, float rate, cudaStream_t stream) {
  const dim3 grid((width + WIDTH - 1) / WIDTH, min((height + ROWS - 1) / ROWS, 65535));
  diffuse_untiled<<<grid, dim3(WIDTH, ROWS), 0, stream>>>(input, output, height, width, rate);
  return cudaPeekAtLastError();
}
