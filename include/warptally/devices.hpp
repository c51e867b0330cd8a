// Where data lives, and where work runs.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include <warptally/export.hpp>

struct CUstream_st;

namespace warptally {

// The same type as cudaStream_t, without CUDA's headers.
using Stream = CUstream_st*;

struct WARPTALLY_API Device {
  enum class Kind { automatic, cpu, cuda };

  // As a place to work, `automatic` is wherever the rows are.
  Kind kind = Kind::automatic;
  // Which GPU. The default is the one that holds the data, or else the thread's current one.
  int index = -1;

  static constexpr Device cpu() { return {Kind::cpu}; }
  static constexpr Device cuda(int index = -1) { return {Kind::cuda, index}; }
  // "auto", "cpu", "cuda" or "cuda:1". Throws std::invalid_argument for anything else.
  static Device parse(std::string_view name);

  [[nodiscard]] constexpr bool is_cuda() const { return kind == Kind::cuda; }
  [[nodiscard]] std::string name() const;
  bool operator==(const Device&) const = default;
};

// The CPU, then each usable GPU.
WARPTALLY_API std::vector<Device> devices();

// The instruction set that the CPU kernels use on this machine, such as "AVX2".
WARPTALLY_API std::string vector_target();

WARPTALLY_API std::string version();

}  // namespace warptally
