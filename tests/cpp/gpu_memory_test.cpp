// The caller's own GPU memory, streams and context.

#include <cuda_runtime_api.h>

#include <memory>

#include "support.hpp"

namespace warptally::test {
namespace {

template <class T>
auto allocate(size_t size) {
  void* memory = nullptr;
  EXPECT_EQ(cudaMalloc(&memory, size * sizeof(T)), cudaSuccess);
  return std::unique_ptr<T, decltype(&cudaFree)>(static_cast<T*>(memory), cudaFree);
}

class GpuMemory : public testing::Test {
 protected:
  void SetUp() override {
    if (!device().is_cuda()) GTEST_SKIP() << "needs WARPTALLY_TEST_DEVICE=cuda";
  }

  std::vector<float> points_ = Random{}.clumps<float>(6'000);
};

TEST_F(GpuMemory, IsUsedInPlaceOnTheCallersStream) {
  const size_t num_rows = points_.size() / 2;
  const auto points = allocate<float>(points_.size());
  const auto labels = allocate<int32_t>(num_rows);
  cudaStream_t stream = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  cudaMemcpyAsync(points.get(), points_.data(), points_.size() * sizeof(float), cudaMemcpyDefault,
                  stream);

  for (const Device work : {Device{}, Device::cpu()}) {
    cudaMemsetAsync(labels.get(), 0, num_rows * sizeof(int32_t), stream);
    KMeansFit fit{kmeans(rows(on_gpu(points.get(), points_.size()), 2), 7,
                         on_gpu(labels.get(), num_rows), {.device = work, .stream = stream}),
                  std::vector<int32_t>(num_rows)};
    cudaMemcpy(fit.labels.data(), labels.get(), num_rows * sizeof(int32_t), cudaMemcpyDefault);
    expect_same(fit, kmeans(rows(points_, 2), 7));
  }
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(GpuMemory, ACapturedGroupSumReplaysOnNewData) {
  constexpr size_t kGroups = 3'000;
  const size_t size = points_.size();
  std::vector<int32_t> host_keys(size);
  for (size_t i = 0; i < size; ++i) host_keys[i] = static_cast<int32_t>(i * i % kGroups);
  const auto keys = allocate<int32_t>(size);
  const auto values = allocate<float>(size);
  const auto sums = allocate<float>(kGroups);
  cudaMemcpy(keys.get(), host_keys.data(), size * sizeof(int32_t), cudaMemcpyDefault);

  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  group_sum(on_gpu(values.get(), size), on_gpu(keys.get(), size), on_gpu(sums.get(), kGroups),
            {.invalid = Invalid::drop, .stream = stream});
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);
  for (const float scale : {1e-30F, 1e35F}) {
    for (float& value : points_) value *= scale;
    std::vector<float> found(kGroups);
    cudaMemcpy(values.get(), points_.data(), size * sizeof(float), cudaMemcpyDefault);
    ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
    cudaMemcpy(found.data(), sums.get(), kGroups * sizeof(float), cudaMemcpyDefault);
    EXPECT_TRUE(found == group_sum<float>(points_, host_keys, {.length = kGroups}));
  }
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(GpuMemory, CapturedCallsThatReadHostMemoryFailInCuda) {
  const auto samples = allocate<float>(100);
  const auto counts = allocate<int64_t>(4);
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  EXPECT_THROW(histogram(on_gpu(samples.get(), 100), {4, {0, 1}}, on_gpu(counts.get(), 4),
                         {.stream = stream}),
               std::runtime_error);
  if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
  cudaGetLastError();
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(GpuMemory, HostMemoryIsNotMistakenForIt) {
  EXPECT_THROW(kmeans(on_gpu(points_.data(), points_.size()), 2), std::invalid_argument);
}

TEST_F(GpuMemory, CallsWorkAfterAReset) {
  const KMeansFit before = kmeans(points_, 3, {.device = device()});
  const std::vector<int> keys{0, 5};
  EXPECT_THROW(bincount(keys, {.length = 2, .device = device()}), std::invalid_argument);
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
  EXPECT_THROW(bincount(keys, {.length = 2, .device = device()}), std::invalid_argument);
  expect_same(kmeans(points_, 3, {.device = device()}), before);
}

}  // namespace
}  // namespace warptally::test
