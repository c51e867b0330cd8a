// <warptally/device.cuh>, against the library's own totals on the CPU.

#include <thrust/device_vector.h>

#include <warptally/device.cuh>

#include "support.hpp"

namespace warptally::test {
namespace {

namespace wd = warptally::device;

template <class T>
struct OnGpu {
  explicit OnGpu(const std::vector<T>& values) : memory(values) {}
  T* data() { return memory.data().get(); }

  thrust::device_vector<T> memory;
};

template <class T>
std::vector<T> on_host(const OnGpu<T>& array) {
  std::vector<T> values(array.memory.size());
  thrust::copy(array.memory.begin(), array.memory.end(), values.begin());
  return values;
}

template <class T>
void expect_same_bits(const std::vector<T>& actual, const std::vector<T>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i)
    ASSERT_EQ(bits_of(actual[i]), bits_of(expected[i])) << i;
}

// Column 0 gets the first of each pair, column 1 the second, and column 2 their product.
template <class Float, class Target>
__device__ void add_row(const Target& totals, int key, Float a, Float b) {
  totals.count(key);
  if (key % 2 == 0) {  // so that neighbours diverge
    totals.add(key, {a, b, 0});
  } else {
    totals.add_to_column(key, 1, b);
    totals.add_to_column(key, 0, a);
  }
  totals.add_product_to_column(key, 2, a, b);
}

// With no slots there is no scope. Blocks have three dimensions, and end in part of a warp.
template <int kSlots, class Float>
__global__ void add_rows(const int* keys, const Float* pairs, int size, wd::Handle<Float> handle) {
  const int row =
      static_cast<int>(blockIdx.x * wd::detail::block_size() + wd::detail::rank_in_block());
  if constexpr (kSlots == 0) {
    if (row < size) add_row(handle, keys[row], pairs[2 * row], pairs[2 * row + 1]);
  } else {
    __shared__ wd::BlockStorage<kSlots> storage;
    for (int half = 0; half < 2; ++half) {
      const wd::BlockScope totals(handle, storage);
      if (row >= size && half == 1) return;
      if (row < size && row % 2 == half)
        add_row(totals, keys[row], pairs[2 * row], pairs[2 * row + 1]);
    }
  }
}

class OwnKernel : public testing::Test {
 protected:
  void SetUp() override {
    if (!test::device().is_cuda()) GTEST_SKIP() << "needs WARPTALLY_TEST_DEVICE=cuda";
  }

  template <class Float>
  void expect_exact(int num_groups, const std::vector<Float>& pairs) {
    const int size = static_cast<int>(pairs.size() / 2);
    std::vector<int> keys(size);
    for (int& key : keys) key = static_cast<int>(random_.bits() % std::max(num_groups - 1, 1));
    std::vector<Float> triples;
    std::vector<Float> factors;
    std::vector<int> cells;
    for (int row = 0; row < size; ++row) {
      triples.insert(triples.end(), {pairs[2 * row], pairs[2 * row + 1], pairs[2 * row]});
      factors.insert(factors.end(), {1, 1, pairs[2 * row + 1]});
      cells.insert(cells.end(), {3 * keys[row], 3 * keys[row] + 1, 3 * keys[row] + 2});
    }
    const GroupOptions options{.length = 3 * num_groups, .weights = ArrayView(factors)};
    const GroupOptions by_group{.length = num_groups};
    const std::vector<Float> means = group_mean<Float>(rows(pairs, 2), keys, by_group);

    OnGpu device_keys(keys);
    OnGpu device_pairs(pairs);
    wd::Totals<Float> totals(num_groups, 3);
    for (const auto kernel : {add_rows<0, Float>, add_rows<3, Float>, add_rows<1024, Float>}) {
      totals.reset();
      kernel<<<size / 210 + 1, dim3(7, 6, 5)>>>(device_keys.data(), device_pairs.data(), size,
                                                totals.handle());
      expect_same_bits(totals.sums(), group_sum<Float>(triples, cells, options));
      expect_same_bits(totals.template sums<double>(), group_sum<double>(triples, cells, options));
      EXPECT_EQ(totals.counts(), bincount(keys, {.length = num_groups}));
      std::vector<Float> found = totals.means();
      std::erase_if(found, [i = 0](Float) mutable { return i++ % 3 == 2; });
      expect_same_bits(found, means);
    }
  }

  template <class Float>
  void expect_exact_for_all_kinds() {
    std::vector<Float> pairs = random_.clumps<Float>(4'000);
    expect_exact(1, pairs);  // whose words overflow
    expect_exact(20, pairs);
    for (Float& value : pairs) value = random_.any_finite<Float>();
    expect_exact(700, pairs);
    using Limits = std::numeric_limits<Float>;
    const Float odd_ones[] = {
        Limits::infinity(), Limits::quiet_NaN(), Limits::max(), Limits::denorm_min(), 0, 1};
    for (Float& value : pairs)
      value = odd_ones[random_.bits() % 6] * (random_.bits() % 2 == 0 ? 1 : -1);
    expect_exact(1'500, pairs);
  }

  Random random_;
};

TEST_F(OwnKernel, FloatsAreExact) { expect_exact_for_all_kinds<float>(); }
TEST_F(OwnKernel, DoublesAreExact) { expect_exact_for_all_kinds<double>(); }

__global__ void add_once(int64_t key, double value, wd::Handle<double> totals) {
  totals.add(key, {value});
  totals.add(key, 0.0F);
  totals.add_product(key, value, 2);
  totals.count(key);
}

TEST_F(OwnKernel, MisuseWritesNowhereAndIsReported) {
  for (const int64_t key : {int64_t{-1}, int64_t{3}, int64_t{1} << 32}) {
    wd::Totals<double> totals(3);
    add_once<<<1, 1>>>(1, 5, totals.handle());
    add_once<<<2, 40>>>(key, 7, totals.handle());
    OnGpu sums(std::vector<double>(3, -1));
    totals.write_sums(sums.data());
    EXPECT_EQ(on_host(sums), (std::vector<double>{0, 15, 0}));
    try {
      std::ignore = totals.counts();
      ADD_FAILURE() << "no error";
    } catch (const std::invalid_argument& error) {
      EXPECT_TRUE(std::string(error.what()).ends_with("got " + std::to_string(key)))
          << error.what();
    }
    totals.reset();
    EXPECT_EQ(totals.sums(), std::vector<double>(3));
  }
  const wd::Totals<double> pairs(3, 2);
  add_once<<<1, 1>>>(0, 1, pairs.handle());
  EXPECT_THROW(pairs.check(), std::invalid_argument);
  EXPECT_THROW(wd::Totals<float>(0), std::invalid_argument);
  EXPECT_THROW(wd::Totals<float>(1 << 20, 1 << 11), std::invalid_argument);
}

TEST_F(OwnKernel, TooManyTotalsFailInCuda) {
  EXPECT_THROW(wd::Totals<double>(INT32_MAX), std::bad_alloc);
}

// Fills every copy of one limb many times over.
__global__ void add_to_one_limb(int64_t amount, wd::Handle<double> totals) {
  const auto& layout = totals.layout();
  constexpr int kLimb = -wd::detail::FullWidth<double>::kOrigin / exact::kDigitBits;
  wd::detail::add_to_limb(wd::detail::limbs_of_this_warp(layout) + layout.total_at(0, 0) + kLimb,
                          amount);
}

TEST_F(OwnKernel, FullLimbsCarry) {
  constexpr int kUnit = wd::detail::FullWidth<double>::kOrigin % exact::kDigitBits;
  for (const int64_t sign : {1, -1}) {
    const wd::Totals<double> totals(1);
    add_to_one_limb<<<100, 100>>>(sign * (int64_t{3} << 60), totals.handle());
    EXPECT_EQ(totals.sums()[0], std::ldexp(sign * 30'000.0, 60 + kUnit));
  }
}

TEST_F(OwnKernel, ALoopRunsInAGraphAndKeepsEmptyMeans) {
  wd::Totals<double> totals(2);
  OnGpu means(std::vector<float>{8, 9});
  cudaStream_t stream = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  ASSERT_EQ(cudaStreamCreate(&stream), cudaSuccess);
  ASSERT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
  totals.reset(stream);
  add_once<<<1, 3, 0, stream>>>(1, 0.5, totals.handle());
  totals.write_means(means.data(), stream, wd::Empty::keep);
  ASSERT_EQ(cudaStreamEndCapture(stream, &graph), cudaSuccess);
  ASSERT_EQ(cudaGraphInstantiate(&replay, graph), cudaSuccess);
  for (int i = 0; i < 2; ++i) ASSERT_EQ(cudaGraphLaunch(replay, stream), cudaSuccess);
  EXPECT_EQ(totals.counts(stream), (std::vector<int64_t>{0, 3}));
  EXPECT_EQ(on_host(means), (std::vector<float>{8, 1.5}));
  cudaGraphExecDestroy(replay);
  cudaGraphDestroy(graph);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

TEST_F(OwnKernel, NewTotalsWorkAfterAReset) {
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);  // so that both get the first address
  wd::Totals<double> totals(2);
  ASSERT_EQ(cudaDeviceReset(), cudaSuccess);
  EXPECT_THROW(totals.check(), std::runtime_error);
  totals = wd::Totals<double>(2);
  add_once<<<1, 2>>>(1, 1, totals.handle());
  EXPECT_EQ(totals.sums(), (std::vector<double>{0, 6}));
}

}  // namespace
}  // namespace warptally::test
