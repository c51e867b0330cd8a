// Exact totals for your own kernels, in place of atomicAdd(&total[key], value). Header-only C++17.
// docs/your-own-kernel.md is the guide.
//
//   __global__ void tally(const int* keys, const double* values, int n, Handle<double> totals) {
//     const int i = blockIdx.x * blockDim.x + threadIdx.x;
//     if (i < n) totals.add(keys[i], values[i]);
//   }
//
//   Totals<double> totals(num_groups);
//   tally<<<blocks, threads>>>(keys, values, n, totals.handle());
//   std::vector<double> sums = totals.sums();
#pragma once

#include <algorithm>
#include <stdexcept>
#include <vector>
#include <warptally/device/block_scope.cuh>
#include <warptally/device/reading.cuh>
#include <warptally/device/runtime.hpp>

namespace warptally::device {

// A count, and a total for each column, for each of some groups. `Float` is the type of the values.
// Results have one row for each group, and may be float, double, exact::Float16 or exact::BFloat16.
//
// The calls that take device memory only add work to the stream, and can be captured in a graph.
template <class Float = double>
class Totals {
  static_assert(std::is_same_v<Float, float> || std::is_same_v<Float, double>);

 public:
  // On the current GPU. They are zero, for any stream, when this returns.
  explicit Totals(int64_t num_groups, int64_t num_columns = 1) {
    if (num_groups < 1 || num_columns < 1 || num_groups > INT32_MAX / num_columns) {
      throw std::invalid_argument(
          "Totals: num_groups and num_columns must be at least 1, with a product below 2^31, got " +
          std::to_string(num_groups) + " and " + std::to_string(num_columns));
    }
    layout_.num_groups = static_cast<int>(num_groups);
    layout_.num_columns = static_cast<int>(num_columns);
    while (layout_.num_copies < kMostCopies &&
           2 * layout_.num_copies * layout_.limbs_per_copy() <= kMostCopiedLimbs) {
      layout_.num_copies *= 2;
    }
    memory_ = detail::allocate<detail::Word>(layout_.words_before(layout_.num_copies));
    layout_.memory = memory_.get();
    reset(cudaStreamPerThread);
    detail::check(cudaStreamSynchronize(cudaStreamPerThread), "clearing totals");
  }

  // It is valid for as long as these totals are.
  [[nodiscard]] Handle<Float> handle() const { return Handle<Float>(layout_); }

  // Also forgets any key that was out of range.
  void reset(cudaStream_t stream = nullptr) {
    const detail::CurrentDevice current(gpu());
    const size_t bytes = layout_.words_before(layout_.num_copies) * sizeof(detail::Word);
    detail::check(cudaMemsetAsync(layout_.memory, 0, bytes, stream), "clearing totals");
  }

  template <class Result>
  void write_sums(Result* device_sums, cudaStream_t stream = nullptr) const {
    round(device_sums, false, Empty::nan, stream);
  }

  // Each exact sum divided by its group's count, and rounded once.
  template <class Result>
  void write_means(Result* device_means, cudaStream_t stream = nullptr,
                   Empty empty = Empty::nan) const {
    round(device_means, true, empty, stream);
  }

  void write_counts(int64_t* device_counts, cudaStream_t stream = nullptr) const {
    constexpr int kThreads = 128;
    const detail::CurrentDevice current(gpu());
    detail::read_counts<<<(layout_.num_groups - 1) / kThreads + 1, kThreads, 0, stream>>>(
        layout_, device_counts);
    detail::check(cudaGetLastError(), "starting a kernel");
  }

  // The rest wait for the stream. They throw std::invalid_argument if, since the last reset, a
  // kernel gave a key or column out of range, or a wrong number of values.

  void check(cudaStream_t stream = nullptr) const {
    const detail::Misuse misuse = download(layout_.misuse(), 1, stream)[0];
    if (misuse.has_bad_key != 0) {
      throw std::invalid_argument("Totals: a key must be from 0 to " +
                                  std::to_string(layout_.num_groups - 1) + ", got " +
                                  std::to_string(static_cast<int64_t>(misuse.bad_key)));
    }
    if (misuse.has_bad_column != 0) {
      throw std::invalid_argument("Totals: a kernel's values must match the " +
                                  std::to_string(layout_.num_columns) + " columns of its totals");
    }
  }

  template <class Result = Float>
  [[nodiscard]] std::vector<Result> sums(cudaStream_t stream = nullptr) const {
    return read<Result>(layout_.num_totals(), stream,
                        [&](Result* out) { write_sums(out, stream); });
  }

  template <class Result = Float>
  [[nodiscard]] std::vector<Result> means(cudaStream_t stream = nullptr) const {
    return read<Result>(layout_.num_totals(), stream,
                        [&](Result* out) { write_means(out, stream); });
  }

  [[nodiscard]] std::vector<int64_t> counts(cudaStream_t stream = nullptr) const {
    return read<int64_t>(layout_.num_groups, stream,
                         [&](int64_t* out) { write_counts(out, stream); });
  }

 private:
  // Copies spare warps from queueing, and cost time in each reset and rounding.
  static constexpr int kMostCopies = 32;
  static constexpr int64_t kMostCopiedLimbs = 1 << 20;
  static constexpr int64_t kMostRoundingBlocks = 1 << 16;

  [[nodiscard]] int gpu() const {
    if (memory_ == nullptr) throw std::logic_error("Totals: these have been moved from");
    return memory_.get_deleter().device;
  }

  template <class Result>
  void round(Result* results, bool divides, Empty empty, cudaStream_t stream) const {
    static_assert(std::is_same_v<Result, float> || std::is_same_v<Result, double> ||
                      std::is_same_v<Result, exact::Float16> ||
                      std::is_same_v<Result, exact::BFloat16>,
                  "results are float or double, or through a cast pointer, exact::Float16 or "
                  "exact::BFloat16");
    const detail::CurrentDevice current(gpu());
    const auto num_blocks = static_cast<int>(std::min(layout_.num_totals(), kMostRoundingBlocks));
    detail::round_totals<<<num_blocks, detail::kRoundingThreads<Float>, 0, stream>>>(
        layout_, results, divides, empty);
    detail::check(cudaGetLastError(), "starting a kernel");
  }

  template <class T>
  std::vector<T> download(const T* from, int64_t size, cudaStream_t stream) const {
    const detail::CurrentDevice current(gpu());
    if (!memory_.get_deleter().is_alive())
      throw std::runtime_error("Totals: these were lost in a reset or failure of the GPU");
    std::vector<T> values(size);
    detail::check(
        cudaMemcpyAsync(values.data(), from, size * sizeof(T), cudaMemcpyDeviceToHost, stream),
        "reading totals");
    detail::check(cudaStreamSynchronize(stream), "running kernels");
    return values;
  }

  template <class T, class Write>
  std::vector<T> read(int64_t size, cudaStream_t stream, Write write) const {
    check(stream);
    const detail::CurrentDevice current(gpu());
    const detail::GpuMemory<T> results = detail::allocate<T>(size);
    write(results.get());
    return download(results.get(), size, stream);
  }

  detail::Layout<Float> layout_;
  detail::GpuMemory<detail::Word> memory_;
};

}  // namespace warptally::device
