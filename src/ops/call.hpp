// What every public call needs: a place to work, and its arrays brought there and back.
#pragma once

#include <cfenv>
#include <map>
#include <memory>
#include <vector>
#include <warptally/options.hpp>

#include "backend/buffer.hpp"
#include "cpu/workers.hpp"

namespace warptally::detail {

// A caller may have flush-to-zero on, or another rounding mode. Threads that we start inherit this.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    fegetmode(&callers_);
    fesetmode(FE_DFL_MODE);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { fesetmode(&callers_); }

 private:
  femode_t callers_{};
};

inline kernels::Operand operand_of(const ArrayView& array) {
  return {static_cast<const std::byte*>(array.data), array.type, array.byte_swapped};
}

// The same shape and type, with the last axis varying fastest and no gaps.
ArrayView dense_like(ArrayView array, const void* memory, Device device);

class Call {
 public:
  // Works on options.device, or where `first` is. The stream and the allocator belong to the
  // first GPU involved.
  Call(const RunOptions& options, const ArrayView& first);

  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] Backend& host() { return backend_on(Device::cpu()); }
  [[nodiscard]] cpu::Workers& workers() { return workers_; }

  // The array where `target` can read it: itself, or a copy that lasts as long as the call.
  ArrayView bring(ArrayView array, Backend& target);

  // A dense_like() copy for `target`. Both require some elements.
  ArrayView pack(const ArrayView& array, Backend& target);
  void pack_into(const ArrayView& array, Backend& target, void* memory);

  // Where the work should write `output`: itself, or a stand-in that finish() copies to it.
  void* place(const OutputView& output, bool needs_stand_in = false,
              Place stand_in = Place::device);

  // For copies that need not last as long as the call.
  [[nodiscard]] size_t num_copies() const { return scratch_.size(); }
  void drop_copies_after(size_t count) { scratch_.resize(count); }

  // Delivers the outputs, and waits for all the work.
  void finish();
  // The same, but it does not wait if every array is on the GPU that does the work.
  void finish_or_detach();

 private:
  struct Delivery {
    const void* from;
    Backend* owner;
    void* to;
    size_t bytes;
  };

  // Names the GPU, if `device` leaves that open.
  static Device locate(Device device, const void* memory);
  Backend& backend_on(Device device);
  void deliver();
  void* scratch(Backend& backend, int64_t bytes, Place place = Place::device);
  static void move_bytes(Backend& target, void* to, Backend& source, const void* from,
                         size_t bytes);

  DefaultFloatEnvironment float_environment_;
  Interrupts interrupts_;
  cpu::Workers workers_;
  Stream unclaimed_stream_;
  GpuAllocator unclaimed_allocator_;
  std::map<int, std::unique_ptr<Backend>> backends_;  // by GPU index, with the CPU at -1
  Backend* backend_ = nullptr;
  std::vector<Buffer<std::byte>> scratch_;
  std::vector<Delivery> deliveries_;
};

}  // namespace warptally::detail
