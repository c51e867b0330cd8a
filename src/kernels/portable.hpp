// The code in this folder is compiled for both back ends. These are the few things that differ.
//
// A task is a struct of pointers into one device's memory, with size() items, a rough
// nanoseconds_per_item() on one CPU core, and one of three call operators:
//
//   (item)        items are independent
//   (item, team)  a warp shares each item on a GPU, and one thread takes it on a CPU
//   (item, sink)  items add into the task's `limbs`, with sink.add(first limb of a total, pieces)
//                 or sink.count(limb, 1 or -1) for a limb that is only counted in; a team
//                 may follow the sink
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <limits>
#include <warptally/exact/floats.hpp>
#include <warptally/exact/portable.hpp>

#define HOST_DEVICE WARPTALLY_HOST_DEVICE
#define UNROLL WARPTALLY_UNROLL
// Keeps several loads in flight in a GPU loop of unknown length.
#ifdef __CUDA_ARCH__
#define UNROLL_BY_8 _Pragma("unroll 8")
#define UNROLL_ON_GPU _Pragma("unroll")
#else
#define UNROLL_BY_8
#define UNROLL_ON_GPU
#endif
// Keeps a rare path's registers and code out of the hot loop that calls it.
#define OUT_OF_LINE __attribute__((noinline))

// Lets a kernel take its argument's address without copying it, where the GPU can.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#define GRID_CONSTANT
#else
#define GRID_CONSTANT __grid_constant__
#endif

// Lets a host-and-device template call whichever kind of function it is handed.
#ifdef __CUDACC__
#define CALLS_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define CALLS_EITHER_SIDE
#endif

namespace warptally::kernels {

using exact::bit_cast;
using exact::greater;
using exact::lesser;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Requires that it is a normal number.
template <class Float = double>
HOST_DEVICE Float power_of_two(int exponent) {
  using Format = exact::Format<Float>;
  return bit_cast<Float>(static_cast<Format::Bits>(exponent + Format::kMaxExponent)
                         << Format::kFractionBits);
}

// Calls visit(i) for each set bit i, from the lowest.
CALLS_EITHER_SIDE
template <class Visit>
HOST_DEVICE void for_each_bit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(exact::trailing_zeros(bits));
}

// GCC would otherwise use a string instruction, which takes longer to start than a short row does.
template <class T, int kCount>
HOST_DEVICE void set_to_zero(T (&values)[kCount]) {
#ifndef __CUDACC__
#pragma GCC unroll 32
#endif
  for (int i = 0; i < kCount; ++i) values[i] = 0;
}

// Adds the second half to the first until one value is left, as a warp does.
template <class T, int kCount>
HOST_DEVICE T sum_in_pairs(T (&values)[kCount]) {
  UNROLL
  for (int half = kCount / 2; half > 0; half /= 2) {
    UNROLL
    for (int i = 0; i < half; ++i) values[i] += values[i + half];
  }
  return values[0];
}

constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

// SplitMix64's output function: a hash, and on multiples of kGoldenRatio a random generator.
HOST_DEVICE constexpr uint64_t scramble(uint64_t word) {
  word += kGoldenRatio;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
  word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
  return word ^ (word >> 31);
}

// A team of one. The GPU's WarpTeam has the same members.
struct SoloTeam {
  static constexpr int kSize = 1;
  [[nodiscard]] HOST_DEVICE int rank() const { return 0; }
  // Bit r of the result is rank r's vote.
  [[nodiscard]] HOST_DEVICE uint32_t ballot(bool vote) const { return vote ? 1 : 0; }
  template <class T>
  [[nodiscard]] HOST_DEVICE T min(T value) const {
    return value;
  }
  // Over each run of kMembers ranks.
  template <int kMembers = kSize, class T>
  [[nodiscard]] HOST_DEVICE T sum(T value) const {
    return value;
  }
  // Over the lower ranks.
  [[nodiscard]] HOST_DEVICE uint32_t sum_before(uint32_t /*value*/) const { return 0; }
  template <class T>
  [[nodiscard]] HOST_DEVICE T from(int /*rank*/, T value) const {
    return value;
  }
};

// A run of exact totals (exact/total.hpp), or of plain counters.
struct Limbs {
  int64_t* data = nullptr;
  int64_t size = 0;
};

template <class Task>
concept TallyTask = std::same_as<decltype(Task::limbs), Limbs>;

template <class Task>
concept TeamTask = !TallyTask<Task> && std::invocable<Task, int64_t, SoloTeam>;

template <class Task, class Sink>
concept TeamTallyTask = TallyTask<Task> && std::invocable<Task, int64_t, Sink&, SoloTeam>;

}  // namespace warptally::kernels
