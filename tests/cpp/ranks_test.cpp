// Collective calls, with threads for ranks.

#include <gtest/gtest.h>

#include <barrier>
#include <cmath>
#include <thread>
#include <warptally/warptally.hpp>

namespace warptally {
namespace {

constexpr int kRanks = 3;
using Comm = std::shared_ptr<Communicator>;

struct Meeting {
  std::barrier<> barrier{kRanks};
  std::array<Communicator::Message, kRanks> messages;
};

class ThreadRank final : public Communicator {
 public:
  ThreadRank(Meeting& meeting, int rank) : meeting_(meeting), rank_(rank) {}

  [[nodiscard]] int rank() const override { return rank_; }

  Message all_reduce(Message mine) override {
    auto& messages = meeting_.messages;
    messages.at(rank_) = std::move(mine);
    meeting_.barrier.arrive_and_wait();
    Message all = combine(messages[0], combine(messages[1], messages[2]));
    meeting_.barrier.arrive_and_wait();
    return all;
  }

 private:
  Meeting& meeting_;
  int rank_;
};

template <class Work>
void on_each_rank(Work work) {
  Meeting meeting;
  std::array<std::jthread, kRanks> threads;
  for (int rank = 0; rank < kRanks; ++rank)
    threads.at(rank) =
        std::jthread([&, rank] { work(rank, std::make_shared<ThreadRank>(meeting, rank)); });
}

// The middle rank has none.
template <class T>
std::span<const T> share_of(int rank, const std::vector<T>& all) {
  const std::array<size_t, kRanks + 1> starts{0, 2, 2, all.size()};
  return std::span(all).subspan(starts.at(rank), starts.at(rank + 1) - starts.at(rank));
}

TEST(Ranks, MergeTotalsThatNoDoubleHolds) {
  const std::vector<double> x{1e300, 3e-300, -1e300, 0};
  const std::vector<double> y{1e300, 1, 1e300, 5};
  const std::vector<int> keys{1, 1, 1, 4};
  on_each_rank([&](int rank, const Comm& comm) {
    EXPECT_EQ(dot(share_of(rank, x), share_of(rank, y), {.comm = comm}), 3e-300);
    EXPECT_EQ(bincount(share_of(rank, keys), {.comm = comm}),
              (std::vector<int64_t>{0, 3, 0, 0, 1}));
    EXPECT_EQ(group_mean(share_of(rank, x), share_of(rank, keys), {.empty = -1, .comm = comm}),
              group_mean(x, keys, {.empty = -1}));
  });
}

TEST(Ranks, GetTheClustersOfOneProcess) {
  std::vector<float> x(9'000);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(std::sin(i * i));
  const KMeansFit expected = kmeans(x, 7);
  on_each_rank([&](int rank, const Comm& comm) {
    const KMeansFit fit = kmeans(share_of(rank, x), 7, {.comm = comm});
    EXPECT_EQ(fit.centers, expected.centers);
    EXPECT_EQ(fit.moved, expected.moved);
    EXPECT_TRUE(std::ranges::equal(fit.labels, share_of(rank, expected.labels)));
  });
}

template <class Error, class Work>
std::string text_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Ranks, AllHearOfAFailureOnOne) {
  const std::vector<int> keys{0, 1, 2, -7};
  on_each_rank([&](int rank, const Comm& comm) {
    const auto own = share_of(rank, keys);
    EXPECT_EQ(text_of<std::invalid_argument>([&] { bincount(own, {.comm = comm}); }),
              "bincount: x must be at least 0, got -7 in row 3");
    EXPECT_EQ(
        text_of<std::invalid_argument>([&] { kmeans(own, rank == 2 ? 2 : 1, {.comm = comm}); }),
        "kmeans: k must be alike on every rank, got a difference between ranks 0 and 2");
    const auto metric = rank == 1 ? Metric::hamming : Metric::euclidean;
    EXPECT_NE(text_of<WrongType>([&] { kmeans(own, 1, {.metric = metric, .comm = comm}); }),
              "no error");

    KMeansOptions options{.comm = comm};
    if (rank == 1)
      options.callback = [](int64_t, int64_t) -> bool { throw std::overflow_error("mine"); };
    EXPECT_EQ(text_of<std::overflow_error>([&] { kmeans(own, 2, options); }), "mine");
    EXPECT_THROW(Sum().add(own, {.comm = comm}), std::invalid_argument);
    EXPECT_EQ(sum<int64_t>(own, {.comm = comm}), -4);
  });
}

}  // namespace
}  // namespace warptally
