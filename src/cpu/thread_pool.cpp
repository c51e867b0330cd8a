#include "cpu/thread_pool.hpp"

#include <hwy/cache_control.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace warptally::cpu {
namespace {

// The steps of a run follow each other within microseconds, and waking a thread takes tens.
template <class Condition>
void spin_briefly_until(Condition is_met) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!is_met() && std::chrono::steady_clock::now() < deadline) hwy::Pause();
}

// Serves one caller at a time. Never destroyed: neither exit nor a forked child may join it.
class ThreadPool {
 public:
  void run(int num_helpers, const std::function<void(bool)>& job) {
    while (std::ssize(helpers_) < num_helpers) {
      helpers_.emplace_back([this, index = std::ssize(helpers_)] { serve(index); });
    }
    {
      const std::scoped_lock lock(mutex_);
      job_ = &job;
      num_invited_ = num_helpers;
      ++generation_;
    }
    job_posted_.notify_all();
    job(true);
    {
      const std::scoped_lock lock(mutex_);
      num_invited_ = 0;
    }
    spin_briefly_until([&] { return num_busy_ == 0; });
    for (int busy = num_busy_; busy != 0; busy = num_busy_) num_busy_.wait(busy);
  }

 private:
  [[noreturn]] void serve(int64_t index) {
    for (uint64_t served = 0;;) {
      spin_briefly_until([&] { return generation_ != served; });
      std::unique_lock lock(mutex_);
      job_posted_.wait(lock, [&] { return generation_ != served; });
      served = generation_;
      if (index >= num_invited_) continue;
      ++num_busy_;
      lock.unlock();
      (*job_)(false);
      if (--num_busy_ == 0) num_busy_.notify_one();
    }
  }

  std::vector<std::jthread> helpers_;
  std::mutex mutex_;
  std::condition_variable job_posted_;
  const std::function<void(bool)>* job_ = nullptr;
  int num_invited_ = 0;
  std::atomic<uint64_t> generation_ = 0;
  std::atomic<int> num_busy_ = 0;
};

// Concurrent callers each borrow a pool of their own.
class IdlePools {
 public:
  static IdlePools& instance() {
    static auto* const pools = new IdlePools;
    return *pools;
  }

  ThreadPool* borrow() {
    const std::scoped_lock lock(mutex_);
    if (idle_.empty()) return new ThreadPool;
    ThreadPool* pool = idle_.back();
    idle_.pop_back();
    return pool;
  }

  void give_back(ThreadPool* pool) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(pool);
  }

 private:
  // A child has the pools but not their threads, so it forgets them.
  IdlePools() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().idle_.clear();
                     instance().mutex_.unlock();
                   });
  }

  std::mutex mutex_;
  std::vector<ThreadPool*> idle_;
};

}  // namespace

int num_usable_cores() {
  cpu_set_t cores;
  // It fails only on a machine with more cores than the set has bits.
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : CPU_SETSIZE;
}

void run_with_helpers(int num_helpers, const std::function<void(bool is_caller)>& job) {
  if (num_helpers == 0) return job(true);
  ThreadPool* pool = IdlePools::instance().borrow();
  pool->run(num_helpers, job);
  IdlePools::instance().give_back(pool);
}

}  // namespace warptally::cpu
