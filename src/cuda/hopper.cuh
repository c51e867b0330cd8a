// The instructions of sm_90a that CUDA C++ has no plain spelling for. Names follow the PTX manual.
#pragma once

#include <cstdint>

namespace warptally::cuda::hopper {

constexpr int kWarpgroupThreads = 128;

__device__ inline uint32_t shared_address(const void* place) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(place));
}

// A phase ends when its arrivals have come, and the bytes that they said to expect.
class Barrier {
 public:
  __device__ void init(int num_arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(num_arrivals));
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()),
                 "r"(bytes)
                 : "memory");
  }

  // A new barrier counts as having ended a phase of parity 1.
  __device__ void wait(uint32_t parity) {
    asm volatile(
        "{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; "
        "@!ended bra again; }" ::"r"(address()),
        "r"(parity)
        : "memory");
  }

  // From global to shared memory, in multiples of 16 bytes.
  __device__ void copy(void* to, const void* from, uint32_t bytes) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(address())
        : "memory");
  }

 private:
  [[nodiscard]] __device__ uint32_t address() const { return shared_address(&state_); }

  uint64_t state_;
};

// In units of 16 bytes.
__device__ inline uint32_t place_of(const void* shared) {
  return shared_address(shared) >> 4 & 0x3fff;
}

// Describes 16 columns of a tile of points: two chunks, each with 16 bytes of every point.
__device__ inline uint64_t describe(uint32_t place, uint32_t points_per_tile) {
  constexpr uint64_t kEightPoints = 8;
  return (place + (points_per_tile << 16)) | kEightPoints << 32;
}

#define WARPTALLY_4(i) "+f"(dots[i]), "+f"(dots[(i) + 1]), "+f"(dots[(i) + 2]), "+f"(dots[(i) + 3])
#define WARPTALLY_16(i) \
  WARPTALLY_4(i), WARPTALLY_4((i) + 4), WARPTALLY_4((i) + 8), WARPTALLY_4((i) + 12)
#define WARPTALLY_64(i) \
  WARPTALLY_16(i), WARPTALLY_16((i) + 16), WARPTALLY_16((i) + 32), WARPTALLY_16((i) + 48)

// Starts the products of 64 rows and 256 centres over 16 columns. The whole warpgroup calls it.
__device__ inline void multiply(float (&dots)[128], uint64_t rows, uint64_t centers, bool adds) {
  asm volatile(
      "{ .reg .pred adds; setp.ne.b32 adds, %130, 0; "
      "wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {"
      "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, "
      "%19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, "
      "%36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, "
      "%53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, "
      "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86, "
      "%87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102, %103, "
      "%104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, "
      "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127 "
      "}, %128, %129, adds, 1, 1, 0, 0; }"
      : WARPTALLY_64(0), WARPTALLY_64(64)
      : "l"(rows), "l"(centers), "r"(static_cast<int>(adds)));
}

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
__device__ inline void await_all_but_last_commit() {
  asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
// The operands keep the compiler from reading the accumulators any sooner.
__device__ inline void await_products(float (&dots)[128]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : WARPTALLY_64(0), WARPTALLY_64(64)::"memory");
}

#undef WARPTALLY_4
#undef WARPTALLY_16
#undef WARPTALLY_64

}  // namespace warptally::cuda::hopper
