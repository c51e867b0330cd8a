// Shares a range of items among the threads of one call.
#pragma once

#include <algorithm>
#include <atomic>
#include <exception>

#include "backend/interrupts.hpp"
#include "cpu/thread_pool.hpp"

namespace warptally::cpu {

// One thread's handle on the items that remain.
class Share {
 public:
  Share(std::atomic<int64_t>& next, int64_t size, int64_t chunk, detail::Interrupts* interrupts)
      : next_(next), size_(size), chunk_(chunk), interrupts_(interrupts) {}

  // For an item that turns out to be long.
  void poll() const {
    if (interrupts_ != nullptr) interrupts_->poll();
  }

  // Calls visit(item) for as many items as this thread gets to first.
  template <class Visit>
  void for_each(Visit visit) {
    for (int64_t begin = next_.fetch_add(chunk_); begin < size_; begin = next_.fetch_add(chunk_)) {
      poll();
      const int64_t end = std::min(begin + chunk_, size_);
      for (int64_t item = begin; item < end; ++item) visit(item);
    }
  }

 private:
  std::atomic<int64_t>& next_;
  int64_t size_;
  int64_t chunk_;
  detail::Interrupts* interrupts_;
};

class Workers {
 public:
  // Zero threads means one for each usable core.
  Workers(int max_threads, detail::Interrupts& interrupts)
      : max_threads_(std::min(max_threads, kMostThreads)), interrupts_(interrupts) {}

  // For long work on the calling thread alone.
  void poll() { interrupts_.poll(); }

  // Asks the system only when it must, since that would be a tenth of a small call.
  int max_threads() { return max_threads_ > 0 ? max_threads_ : max_threads_ = num_usable_cores(); }

  int threads_for(int64_t num_shares) {
    return num_shares <= 1 ? 1 : static_cast<int>(std::min<int64_t>(num_shares, max_threads()));
  }

  // Calls work(share) once on each thread that takes part. The first exception, from any of them
  // or from an interrupt, stops the others and is thrown here.
  template <class Work>
  void share(int64_t size, int64_t nanoseconds_per_item, Work work) {
    const int64_t chunk = 1 + kChunkNanoseconds / std::max<int64_t>(nanoseconds_per_item, 1);
    const int num_threads = threads_for(size / chunk);
    alignas(64) std::atomic<int64_t> next = 0;
    std::atomic_flag has_failed;
    std::exception_ptr failure;
    const auto take_part = [&](bool is_caller) {
      try {
        Share mine(next, size, chunk, is_caller ? &interrupts_ : nullptr);
        work(mine);
      } catch (...) {
        next = size;
        if (!has_failed.test_and_set()) failure = std::current_exception();
      }
    };
    if (!try_run_with_helpers(num_threads - 1, std::cref(take_part))) take_part(true);
    if (failure) std::rethrow_exception(failure);
  }

  template <class Visit>
  void for_each(int64_t size, int64_t nanoseconds_per_item, Visit visit) {
    share(size, nanoseconds_per_item, [&](Share& mine) { mine.for_each(visit); });
  }

 private:
  // Long enough to hide the cost of claiming it, and of inviting a thread.
  static constexpr int64_t kChunkNanoseconds = 25'000;
  static constexpr int kMostThreads = 1024;

  int max_threads_;
  detail::Interrupts& interrupts_;
};

}  // namespace warptally::cpu
