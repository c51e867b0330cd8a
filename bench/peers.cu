// The ways to total on a GPU that a CUDA programmer would try first: CUB, and atomics. Also the
// plain way to find the nearest row of bits. cuda_peers.py compiles and loads this. Every entry
// point works on the default stream, clears its own output, and returns a cudaError_t.

#include <cstddef>
#include <cstdint>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>

namespace {

constexpr int kThreadsPerBlock = 1024;

struct Ones {
  __device__ unsigned operator[](int64_t /*row*/) const { return 1; }
};

template <typename Addends, typename Total>
__device__ void add_rows(const int* keys, Addends addends, int64_t num_rows, Total* totals) {
  const int64_t stride = int64_t{gridDim.x} * blockDim.x;
#pragma unroll 4
  for (int64_t row = blockIdx.x * blockDim.x + threadIdx.x; row < num_rows; row += stride) {
    atomicAdd(&totals[keys[row]], addends[row]);
  }
}

template <typename Addends, typename Total>
__global__ void add_in_global_memory(const int* keys, Addends addends, int64_t num_rows,
                                     Total* totals, int /*num_groups*/) {
  add_rows(keys, addends, num_rows, totals);
}

template <typename Addends, typename Total>
__global__ void add_in_shared_memory(const int* keys, Addends addends, int64_t num_rows,
                                     Total* totals, int num_groups) {
  extern __shared__ unsigned words[];
  auto* block_totals = reinterpret_cast<Total*>(words);
  for (int group = threadIdx.x; group < num_groups; group += blockDim.x) block_totals[group] = 0;
  __syncthreads();
  add_rows(keys, addends, num_rows, block_totals);
  __syncthreads();
  for (int group = threadIdx.x; group < num_groups; group += blockDim.x) {
    atomicAdd(&totals[group], block_totals[group]);
  }
}

template <typename Addends, typename Total>
cudaError_t add_atomically(const int* keys, Addends addends, int64_t num_rows, Total* totals,
                           int num_groups, bool is_shared) {
  const auto kernel =
      is_shared ? add_in_shared_memory<Addends, Total> : add_in_global_memory<Addends, Total>;
  const int shared_bytes = is_shared ? num_groups * sizeof(Total) : 0;
  int multiprocessors = 0;
  cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  cudaMemsetAsync(totals, 0, num_groups * sizeof(Total));
  kernel<<<2 * multiprocessors, kThreadsPerBlock, shared_bytes>>>(keys, addends, num_rows, totals,
                                                                  num_groups);
  return cudaGetLastError();
}

// Each thread keeps its row in registers, and the block stages the centres in shared memory.
template <int kWords>
__global__ void search_by_popcount(const uint32_t* rows, int num_rows, const uint32_t* centers,
                                   int num_centers, int* labels) {
  constexpr int kTileCenters = 128;
  __shared__ __align__(16) uint32_t tile[kTileCenters * kWords];
  const int64_t row = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  uint32_t own[kWords];
  for (int word = 0; word < kWords; ++word)
    own[word] = row < num_rows ? rows[row * kWords + word] : 0;
  int best = 0;
  int least = INT32_MAX;
  for (int first = 0; first < num_centers; first += kTileCenters) {
    const int count = min(kTileCenters, num_centers - first);
    __syncthreads();
    for (int i = threadIdx.x; i < count * kWords; i += blockDim.x)
      tile[i] = centers[first * kWords + i];
    __syncthreads();
#pragma unroll 4
    for (int center = 0; center < count; ++center) {
      int distance = 0;
#pragma unroll
      for (int word = 0; word < kWords; ++word)
        distance += __popc(own[word] ^ tile[center * kWords + word]);
      if (distance < least) best = first + center, least = distance;
    }
  }
  if (row < num_rows) labels[row] = best;
}

}  // namespace

extern "C" {

int atomic_count(const int* keys, int num_rows, unsigned* counts, int num_groups, int is_shared) {
  return add_atomically(keys, Ones{}, num_rows, counts, num_groups, is_shared != 0);
}

int atomic_sum(const int* keys, const float* values, int num_rows, float* totals, int num_groups,
               int is_shared) {
  return add_atomically(keys, values, num_rows, totals, num_groups, is_shared != 0);
}

int popcount_labels(const uint32_t* rows, int num_rows, int num_words, const uint32_t* centers,
                    int num_centers, int* labels) {
  constexpr int kThreads = 256;
  const auto kernel = num_words == 2    ? search_by_popcount<2>
                      : num_words == 6  ? search_by_popcount<6>
                      : num_words == 8  ? search_by_popcount<8>
                      : num_words == 32 ? search_by_popcount<32>
                      : num_words == 64 ? search_by_popcount<64>
                                        : nullptr;
  if (kernel == nullptr) return cudaErrorInvalidValue;
  kernel<<<(num_rows + kThreads - 1) / kThreads, kThreads>>>(rows, num_rows, centers, num_centers,
                                                             labels);
  return cudaGetLastError();
}

// As in CUB, a null `scratch` asks how many bytes the call needs.

int cub_sum_float32(void* scratch, size_t* bytes, const float* values, int num_rows, float* total) {
  return cub::DeviceReduce::Sum(scratch, *bytes, values, total, num_rows);
}

int cub_sum_float64(void* scratch, size_t* bytes, const double* values, int num_rows,
                    double* total) {
  return cub::DeviceReduce::Sum(scratch, *bytes, values, total, num_rows);
}

int cub_count(void* scratch, size_t* bytes, const int* keys, int num_rows, unsigned* counts,
              int num_groups) {
  return cub::DeviceHistogram::HistogramEven(scratch, *bytes, keys, counts, num_groups + 1, 0,
                                             num_groups, num_rows);
}

}  // extern "C"
