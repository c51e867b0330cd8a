// Collective calls over MPI: pass `{.comm = warptally::mpi(MPI_COMM_WORLD)}`. The library itself
// does not link MPI; the program that includes this does.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>
#include <warptally/communicator.hpp>

namespace warptally {
namespace detail {

class MpiCommunicator final : public Communicator {
 public:
  // A duplicate keeps our messages apart from the program's.
  explicit MpiCommunicator(MPI_Comm comm) {
    int is_between_groups = 0;
    check(MPI_Comm_test_inter(comm, &is_between_groups));
    if (is_between_groups != 0)
      throw std::invalid_argument("mpi: comm must be an intracommunicator");
    check(MPI_Comm_dup(comm, &comm_));
    check(MPI_Comm_rank(comm_, &rank_));
    check(MPI_Comm_size(comm_, &size_));
  }

  ~MpiCommunicator() override {
    int is_over = 0;
    MPI_Finalized(&is_over);
    if (is_over == 0) MPI_Comm_free(&comm_);
  }

  [[nodiscard]] int rank() const override { return rank_; }

  // MPI's own reductions need messages of one length, so this goes up a tree.
  Message all_reduce(Message mine) override {
    for (int gap = 1; gap < size_; gap *= 2) {
      if ((rank_ & gap) != 0) {
        move(mine, [&](int64_t* words, int count) {
          return MPI_Send(words, count, MPI_INT64_T, rank_ - gap, 0, comm_);
        });
        break;
      }
      if (rank_ + gap >= size_) continue;
      Message higher;
      move(higher, [&](int64_t* words, int count) {
        return MPI_Recv(words, count, MPI_INT64_T, rank_ + gap, 0, comm_, MPI_STATUS_IGNORE);
      });
      mine = combine(std::move(mine), higher);
    }
    move(mine,
         [&](int64_t* words, int count) { return MPI_Bcast(words, count, MPI_INT64_T, 0, comm_); });
    return mine;
  }

  [[nodiscard]] bool can_add() const override { return true; }
  void add(std::span<int64_t> sums) override {
    in_parts(sums, [&](int64_t* words, int count) {
      return MPI_Allreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T, MPI_SUM, comm_);
    });
  }

 private:
  static void check(int status) {
    if (status != MPI_SUCCESS) throw std::runtime_error("MPI error " + std::to_string(status));
  }

  // MPI counts with an int.
  template <class Transfer>
  static void in_parts(std::span<int64_t> words, Transfer transfer) {
    constexpr size_t kMostWords = size_t{1} << 27;
    for (size_t done = 0; done < words.size(); done += kMostWords)
      check(transfer(&words[done], static_cast<int>(std::min(kMostWords, words.size() - done))));
  }

  // Its length, and then its words.
  template <class Transfer>
  static void move(Message& message, Transfer transfer) {
    auto length = static_cast<int64_t>(message.size());
    check(transfer(&length, 1));
    message.resize(length);
    in_parts(message, transfer);
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace detail

// Every rank calls this together. The result serves any number of calls, one at a time.
inline std::shared_ptr<Communicator> mpi(MPI_Comm comm) {
  return std::make_shared<detail::MpiCommunicator>(comm);
}

}  // namespace warptally
