// The processes that share a call, and the ways in which their findings merge. Every rank makes the
// same merges in the same order. For a call that is not collective, each changes nothing.
#pragma once

#include <array>
#include <bit>
#include <cstring>
#include <warptally/communicator.hpp>

#include "backend/buffer.hpp"

namespace warptally::detail {

using Message = Communicator::Message;

// The last word of a message. A meeting is the join with which a call starts.
enum class MessageKind : uint8_t { meeting, join, sum, greatest, totals, done, failure };

// Thrown on every rank that learns of one.
struct SharedFailure : std::exception {
  explicit SharedFailure(Message words) : message(std::make_shared<Message>(std::move(words))) {}
  std::shared_ptr<const Message> message;
};

class Ranks {
 public:
  // `comm` may be null.
  Ranks(Communicator* comm, int64_t first_row, int64_t total_rows)
      : comm_(comm), first_row_(first_row), total_rows_(total_rows) {}

  static Ranks alone(int64_t num_rows) { return {nullptr, 0, num_rows}; }
  // For work that merges nothing, but whose errors name rows.
  [[nodiscard]] Ranks apart() const { return {nullptr, first_row_, total_rows_}; }

  [[nodiscard]] bool is_alone() const { return comm_ == nullptr; }
  [[nodiscard]] int rank() const { return is_alone() ? 0 : comm_->rank(); }
  // A transport that adds in place is one whose exchanges take microseconds.
  [[nodiscard]] bool are_close() const { return !is_alone() && comm_->can_add(); }
  // Of this rank's rows, among those of all.
  [[nodiscard]] int64_t first_row() const { return first_row_; }
  [[nodiscard]] int64_t total_rows() const { return total_rows_; }

  [[nodiscard]] Message exchange(MessageKind kind, Message words) const {
    if (is_alone()) return words;
    words.push_back(static_cast<int64_t>(kind));
    words = comm_->all_reduce(std::move(words));
    if (words.back() == static_cast<int64_t>(MessageKind::failure))
      throw SharedFailure(std::move(words));
    words.pop_back();
    return words;
  }

  [[nodiscard]] Message sum(Message words) const {
    constexpr size_t kWorthASecondExchange = 4096;
    if (!are_close() || words.size() < kWorthASecondExchange)
      return exchange(MessageKind::sum, std::move(words));
    std::ignore = exchange(MessageKind::sum, {});  // in case a rank has failed
    comm_->add(words);
    return words;
  }

  // In rank order.
  template <class T>
  [[nodiscard]] std::vector<T> join(std::vector<T> items) const {
    if (is_alone()) return items;
    return recast<T>(exchange(MessageKind::join, recast<int64_t>(items)));
  }

  // For a struct of unsigned words, each on its own.
  template <class T>
  [[nodiscard]] T greatest(const T& found) const {
    if (is_alone()) return found;
    const auto words = std::bit_cast<std::array<int64_t, sizeof(T) / 8>>(found);
    const Message all = exchange(MessageKind::greatest, {words.begin(), words.end()});
    T greatest;
    std::memcpy(&greatest, all.data(), sizeof(T));
    return greatest;
  }

  [[nodiscard]] bool any(bool vote) const { return greatest(static_cast<uint64_t>(vote)) != 0; }

 private:
  template <class To, class From>
  static std::vector<To> recast(const std::vector<From>& items) {
    static_assert(sizeof(To) % 8 == 0 && sizeof(From) % 8 == 0);
    std::vector<To> others(items.size() * sizeof(From) / sizeof(To));
    if (!others.empty()) std::memcpy(others.data(), items.data(), others.size() * sizeof(To));
    return others;
  }

  Communicator* comm_;
  int64_t first_row_;
  int64_t total_rows_;
};

}  // namespace warptally::detail
