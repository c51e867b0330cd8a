// Where and how a call runs. Every operation takes these, as the last of its options.
#pragma once

#include <functional>
#include <memory>
#include <warptally/communicator.hpp>
#include <warptally/devices.hpp>

namespace warptally {

// Lends a call GPU memory for its larger scratch arrays, aligned to 256 bytes and ready for use on
// the call's stream. It may be given back while work on that stream still uses it.
using GpuAllocator = std::function<std::shared_ptr<void>(size_t bytes)>;

// A macro, because designated initialisers cannot name the members of a base class.
#define WARPTALLY_RUN_OPTIONS                                                                 \
  Device device{};                                                                            \
  /* The most CPU threads to use. Zero means the cores that the process may use. */           \
  int threads = 0;                                                                            \
  /* GPU work is ordered on this stream. */                                                   \
  Stream stream = nullptr;                                                                    \
  /* Runs on the calling thread several times a second. Throw from it to abandon the call. */ \
  std::function<void()> check_interrupt{};                                                    \
  /* By default, all scratch comes from a private pool. */                                    \
  GpuAllocator allocator{};                                                                   \
  /* Makes the call collective. */                                                            \
  std::shared_ptr<Communicator> comm{};

struct RunOptions {
  WARPTALLY_RUN_OPTIONS
};

}  // namespace warptally
