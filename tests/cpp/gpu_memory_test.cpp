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

TEST_F(GpuMemory, HostMemoryIsNotMistakenForIt) {
  EXPECT_THROW(kmeans(on_gpu(points_.data(), points_.size()), 2), std::invalid_argument);
}

TEST_F(GpuMemory, CallsWorkAfterAReset) {
  const KMeansFit before = kmeans(points_, 3, {.device = device()});
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
  expect_same(kmeans(points_, 3, {.device = device()}), before);
}

}  // namespace
}  // namespace warptally::test
