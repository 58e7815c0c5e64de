// The hand-written CUDA and CUB that warpweft is measured against. Each peer works on the benchmark's own buffers.
#include <cuda_runtime.h>

#include <cub/cub.cuh>

template <auto Kernel, typename... Values> static void launch(dim3 blocks, dim3 threads, Values... values) {
  Kernel<<<blocks, threads>>>(values...);
}

static unsigned blocks_for(size_t count, unsigned each) { return (count + each - 1) / each; }

// The first run is not timed. It keeps the GPU busy while the others are enqueued.
template <typename Run> static const char *timed(int repeats, float *milliseconds, Run run) {
  cudaEvent_t start, end;
  cudaEventCreate(&start);
  cudaEventCreate(&end);
  run();
  cudaEventRecord(start);
  for (int n = 0; n < repeats; n++) run();
  cudaEventRecord(end);
  cudaEventSynchronize(end);
  cudaEventElapsedTime(milliseconds, start, end);
  cudaEventDestroy(start);
  cudaEventDestroy(end);
  cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

// `views` has the output first. It gives an error's text, or null.
#define PEER(name) extern "C" const char *name(void **views, const double *numbers, int repeats, float *milliseconds)
#define TIMED(...) return timed(repeats, milliseconds, [&] { __VA_ARGS__; })

extern "C" const char *use_device(int index) {
  cudaError_t status = cudaSetDevice(index);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

PEER(copy_bytes) { TIMED(cudaMemcpyAsync(views[0], views[1], (size_t)numbers[0], cudaMemcpyDefault)); }

// BabelStream, with 16 bytes to a thread, which is faster than its usual one element.
enum Operation { COPY, MUL, ADD, TRIAD };

template <typename T> struct alignas(16) Pack {
  T items[16 / sizeof(T)];
};

template <Operation operation, typename T>
__global__ void stream(Pack<T> *__restrict__ a, const Pack<T> *__restrict__ b, const Pack<T> *__restrict__ c, T scalar,
                       unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Pack<T> x = b[i], y = {};
  if (operation == ADD || operation == TRIAD) y = c[i];
  for (unsigned n = 0; n < 16 / sizeof(T); n++) {
    if (operation == MUL) x.items[n] *= scalar;
    if (operation == ADD) x.items[n] += y.items[n];
    if (operation == TRIAD) x.items[n] += scalar * y.items[n];
  }
  a[i] = x;
}

#define STREAM(name, operation, T)                                                                          \
  PEER(name) {                                                                                              \
    unsigned count = numbers[0] * sizeof(T) / 16;                                                           \
    TIMED(launch<stream<operation, T>>(blocks_for(count, 256), 256, (Pack<T> *)views[0], (Pack<T> *)views[1], \
                                       (Pack<T> *)views[2], (T)numbers[1], count));                         \
  }
STREAM(copy_f32, COPY, float)
STREAM(mul_f32, MUL, float)
STREAM(add_f32, ADD, float)
STREAM(triad_f32, TRIAD, float)
STREAM(copy_f64, COPY, double)
STREAM(mul_f64, MUL, double)
STREAM(add_f64, ADD, double)
STREAM(triad_f64, TRIAD, double)

PEER(triad_f32_awaited) {
  unsigned count = numbers[0] / 4;
  TIMED(launch<stream<TRIAD, float>>(blocks_for(count, 256), 256, (Pack<float> *)views[0], (Pack<float> *)views[1],
                                     (Pack<float> *)views[2], (float)numbers[1], count);
        cudaDeviceSynchronize());
}

__global__ void powers(Pack<float> *__restrict__ out, const Pack<float> *__restrict__ x, const Pack<float> *__restrict__ y,
                       unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  Pack<float> bases = x[i], exponents = y[i];
  for (int n = 0; n < 4; n++) bases.items[n] = powf(bases.items[n], exponents.items[n]);
  out[i] = bases;
}

PEER(power) {
  unsigned count = numbers[0] / 4;
  TIMED(launch<powers>(blocks_for(count, 256), 256, (Pack<float> *)views[0], (Pack<float> *)views[1],
                       (Pack<float> *)views[2], count));
}

__global__ void tiled_transpose(float *__restrict__ out, const float *__restrict__ in, int size) {
  __shared__ float tile[32][33];
  int left = blockIdx.x * 32, top = blockIdx.y * 32, x = threadIdx.x;
#pragma unroll
  for (int k = 0; k < 32; k += 8) {
    int y = threadIdx.y + k;
    if (top + y < size && left + x < size) tile[y][x] = in[(top + y) * size + left + x];
  }
  __syncthreads();
#pragma unroll
  for (int k = 0; k < 32; k += 8) {
    int y = threadIdx.y + k;
    if (left + y < size && top + x < size) out[(left + y) * size + top + x] = tile[x][y];
  }
}

PEER(transpose) {
  int size = numbers[0];
  TIMED(launch<tiled_transpose>(dim3(blocks_for(size, 32), blocks_for(size, 32)), dim3(32, 8), (float *)views[0],
                                (float *)views[1], size));
}

struct alignas(16) Body {
  float x, y, z, mass;
};
struct Vector {
  float x, y, z;
};
constexpr int BODY_TILE = 256;

template <bool by_rsqrt>
__global__ void tiled_gravity(Vector *__restrict__ accelerations, const Body *__restrict__ bodies, int count,
                              float softening) {
  __shared__ Body tile[BODY_TILE];
  int thread = threadIdx.x, i = blockIdx.x * BODY_TILE + thread;
  Body body = bodies[min(i, count - 1)];
  Vector total = {0, 0, 0};
  for (int start = 0; start < count; start += BODY_TILE) {
    int loaded = min(BODY_TILE, count - start);
    if (thread < loaded) tile[thread] = bodies[start + thread];
    __syncthreads();
    for (int j = 0; j < loaded; j++) {
      Body other = tile[j];
      float dx = other.x - body.x, dy = other.y - body.y, dz = other.z - body.z;
      float squared = dx * dx + dy * dy + dz * dz + softening;
      float inverse = rsqrtf(squared);
      float strength = by_rsqrt ? other.mass * inverse * inverse * inverse : other.mass / (squared * sqrtf(squared));
      total = {total.x + dx * strength, total.y + dy * strength, total.z + dz * strength};
    }
    __syncthreads();
  }
  if (i < count) accelerations[i] = total;
}

#define NBODY(name, by_rsqrt)                                                                          \
  PEER(name) {                                                                                         \
    int count = numbers[0];                                                                            \
    TIMED(launch<tiled_gravity<by_rsqrt>>(blocks_for(count, BODY_TILE), BODY_TILE, (Vector *)views[0], \
                                          (Body *)views[1], count, (float)numbers[1]));                \
  }
NBODY(nbody, false)
NBODY(nbody_rsqrt, true)

__global__ void heat_step(double *__restrict__ next, const double *__restrict__ u, int size, double rate) {
  int x = blockIdx.x * blockDim.x + threadIdx.x + 1, y = blockIdx.y * blockDim.y + threadIdx.y + 1;
  if (x >= size - 1 || y >= size - 1) return;
  int i = y * size + x;
  next[i] = u[i] + rate * (u[i - size] + u[i - 1] + u[i + 1] + u[i + size] - 4 * u[i]);
}

PEER(heat) {
  int size = numbers[0];
  TIMED(launch<heat_step>(dim3(blocks_for(size - 2, 64), blocks_for(size - 2, 4)), dim3(64, 4), (double *)views[0],
                          (double *)views[1], size, numbers[1]));
}

__global__ void escape_times(int *counts, int size, int limit, float left, float top, float step) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= size || y >= size) return;
  float cr = left + x * step, ci = top + y * step, re = 0, im = 0;
  int count = 0;
  for (; count < limit && re * re + im * im <= 4; count++) {
    float next = re * re - im * im + cr;
    im = 2 * re * im + ci;
    re = next;
  }
  counts[y * size + x] = count;
}

PEER(mandelbrot) {
  int size = numbers[0];
  TIMED(launch<escape_times>(dim3(blocks_for(size, 32), blocks_for(size, 8)), dim3(32, 8), (int *)views[0], size,
                             (int)numbers[1], (float)numbers[2], (float)numbers[3], (float)numbers[4]));
}

constexpr int TILE = 16;

__global__ void tiled_product(float *__restrict__ c, const float *__restrict__ a, const float *__restrict__ b, int size) {
  __shared__ float tile_of_a[TILE][TILE], tile_of_b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, column = blockIdx.x * TILE + x, row = blockIdx.y * TILE + y;
  float sum = 0;
  for (int start = 0; start < size; start += TILE) {
    tile_of_a[y][x] = row < size && start + x < size ? a[row * size + start + x] : 0;
    tile_of_b[y][x] = start + y < size && column < size ? b[(start + y) * size + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += tile_of_a[y][k] * tile_of_b[k][x];
    __syncthreads();
  }
  if (row < size && column < size) c[row * size + column] = sum;
}

PEER(matmul) {
  int size = numbers[0];
  TIMED(launch<tiled_product>(dim3(blocks_for(size, TILE), blocks_for(size, TILE)), dim3(TILE, TILE), (float *)views[0],
                              (float *)views[1], (float *)views[2], size));
}

// CUB first tells how much scratch it needs, which is allocated outside the timing.
template <typename Algorithm> static const char *timed_with_scratch(int repeats, float *milliseconds, Algorithm run) {
  size_t bytes = 0;
  void *scratch = nullptr;
  cudaError_t status = run(scratch, bytes);
  if (status == cudaSuccess) status = cudaMalloc(&scratch, bytes);
  if (status != cudaSuccess) return cudaGetErrorString(status);
  const char *error = timed(repeats, milliseconds, [&] { status = status ? status : run(scratch, bytes); });
  cudaFree(scratch);
  return status == cudaSuccess ? error : cudaGetErrorString(status);
}

#define CUB(name, algorithm, T)                                                          \
  PEER(name) {                                                                           \
    return timed_with_scratch(repeats, milliseconds, [&](void *scratch, size_t &bytes) { \
      return algorithm(scratch, bytes, (const T *)views[1], (T *)views[0], (int)numbers[0]); \
    });                                                                                  \
  }
CUB(cub_reduce, cub::DeviceReduce::Sum, float)
CUB(cub_scan, cub::DeviceScan::InclusiveSum, int)
CUB(cub_sort, cub::DeviceRadixSort::SortKeys, float)
