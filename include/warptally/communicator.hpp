// What makes a call collective. <warptally/mpi.hpp> has one for MPI.
//
// Every rank makes the same call, with its own rows, and gets what one process would from all the
// rows in rank order. A result that has an entry for each row covers the rank's own. If the call
// throws on one rank, it throws on all.
#pragma once

#include <cstdint>
#include <span>
#include <vector>
#include <warptally/export.hpp>

namespace warptally {

class WARPTALLY_API Communicator {
 public:
  using Message = std::vector<int64_t>;

  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] virtual int rank() const = 0;

  // Gives every rank the combination of all their messages, which may differ in length.
  virtual Message all_reduce(Message mine) = 0;

  // It is associative, but the lower ranks must come first.
  static Message combine(Message lower, const Message& higher);

  // A transport that can add arrays of one length in place gets the long ones that way.
  [[nodiscard]] virtual bool can_add() const { return false; }
  virtual void add(std::span<int64_t> /*words*/) {}

  // Whether it sees to it that a failure on one rank reaches the others, so that we need not.
  [[nodiscard]] virtual bool shares_failures() const { return false; }
};

}  // namespace warptally
