// Keyed totals for more groups than shared memory holds, in two passes.
//
// The first deals rows into buckets by their group's high bits, in any order, since exact totals
// need no stable sort. Each block fills pages of its own, so nothing has to be counted beforehand.
// The second totals one bucket at a time in shared memory. Blocks share out pages rather than
// buckets, so one that holds most of the rows is no burden.

#include <cub/block/block_scan.cuh>

#include "backend/buffer.hpp"
#include "cuda/keyed_batch.cuh"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::ceil_div;

constexpr int kMostBuckets = 256;
constexpr int kPageRows = 512;
constexpr int kDealThreads = 512;
constexpr int kDealBlocksPerMultiprocessor = 2;
constexpr int kTotalThreads = 1024;

struct alignas(8) Page {
  uint32_t
      index;  // as dealt, its rank among its block's pages of the bucket; once sorted, its place
  uint16_t bucket;
  uint16_t num_rows;
};

template <class Real>
struct Buckets {
  int shift;  // a bucket has 2^shift groups
  int num_buckets;
  uint32_t pages_per_block;
  uint16_t* groups;  // within the bucket
  Real* values;
  Page* dealt_pages;
  Page* sorted_pages;
  uint32_t* bucket_sizes;   // in pages; starts at zero
  uint32_t* bucket_starts;  // one more than there can be buckets
  // For each block: how many of each bucket's pages come before its own, and then its number of
  // pages.
  uint32_t* block_ranks;
};
constexpr int kRanksPerBlock = kMostBuckets + 1;

// Where one bucket's rows of a tile go: those before `split` finish its open page.
struct alignas(16) Route {
  uint32_t split;
  uint32_t shifts[2];  // from a place in the tile to a place in the block's pages
};

// The state of one bucket's pages in one block, kept by one thread.
struct PageCursor {
  uint32_t next_row = 0;
  uint32_t num_pages = 0;

  __device__ Route reserve(uint32_t start, uint32_t count, uint32_t& next_page, Page* pages) {
    const uint32_t room = min((0 - next_row) % kPageRows, count);
    Route route{start + room, {next_row - start, 0}};
    next_row += room;
    if (count > room) {
      const uint32_t needed = ceil_div(count - room, kPageRows);
      const uint32_t first = atomicAdd(&next_page, needed);
      for (uint32_t i = 0; i < needed; ++i)
        pages[first + i] = {num_pages++, static_cast<uint16_t>(threadIdx.x), kPageRows};
      route.shifts[1] = first * kPageRows - route.split;
      next_row = first * kPageRows + count - room;
    }
    return route;
  }
};

template <class Mode>
using Batch = KeyedBatch<Mode,
                         Mode::kCounts           ? 4
                         : Mode::kMayHaveWeights ? 2
                                                 : 3,
                         kDealThreads>;

template <class Mode>
constexpr int kTileBytes =
    Batch<Mode>::kRows * (4 + (Mode::kCounts ? 0 : sizeof(typename Mode::Real)));

template <class Mode>
__global__ void __launch_bounds__(kDealThreads, kDealBlocksPerMultiprocessor)
    deal_rows(const __grid_constant__ KeyedRows rows, Buckets<typename Mode::Real> buckets,
              uint32_t rows_per_block) {
  using Real = Mode::Real;
  constexpr int kTileRows = Batch<Mode>::kRows;
  constexpr int kRowsPerThread = kTileRows / kDealThreads;
  // Each bucket has several counters, so that lanes with the same one do not all queue.
  constexpr int kCounters = 2 * kDealThreads;
  using Scan = cub::BlockScan<uint32_t, kDealThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ uint32_t counts[kCounters];
  __shared__ uint32_t starts[kCounters + 1];
  __shared__ Route routes[kMostBuckets];
  __shared__ uint32_t next_page;
  auto* const tile_groups = dynamic_shared<uint32_t>();
  Real* const tile_values = dynamic_shared<Real>(kTileRows * sizeof(uint32_t));

  const int copy_bits = min(__clz(buckets.num_buckets - 1) - __clz(kCounters - 1), 5);
  const uint32_t copy = threadIdx.x & ((1 << copy_bits) - 1);
  const auto counter_of = [&](uint32_t group) {
    return (group >> buckets.shift << copy_bits) + copy;
  };
  const int64_t first_page = int64_t{blockIdx.x} * buckets.pages_per_block;
  Page* const pages = buckets.dealt_pages + first_page;
  const kernels::Reach reach = Mode::kCounts ? kernels::Reach{} : *rows.step.reach;
  PageCursor cursor;
  counts[threadIdx.x] = counts[threadIdx.x + kDealThreads] = 0;
  if (threadIdx.x == 0) next_page = 0;
  __syncthreads();

  const uint32_t end = min((blockIdx.x + 1) * rows_per_block, rows.num_rows);
  for (uint32_t first = blockIdx.x * rows_per_block; first < end; first += kTileRows) {
    for (int part = 0; part < (Mode::kMostParts == 1 ? 1 : rows.step.addends.num_parts); ++part) {
      Batch<Mode> batch(rows, first, end);
      batch.take_part(part, reach);
      uint32_t ranks[kRowsPerThread];
      UNROLL
      for (int i = 0; i < kRowsPerThread; ++i) {
        const uint32_t group = batch.groups[i / kQuad][i % kQuad];
        ranks[i] = group != kNoGroup ? atomicAdd(counts + counter_of(group), 1) : 0;
      }
      __syncthreads();  // also for the last tile's reads of the arrays below

      uint32_t pair[] = {counts[2 * threadIdx.x], counts[2 * threadIdx.x + 1]};
      counts[2 * threadIdx.x] = counts[2 * threadIdx.x + 1] = 0;
      uint32_t num_taken = 0;
      Scan(scan_storage).ExclusiveSum(pair, pair, num_taken);
      starts[2 * threadIdx.x] = pair[0];
      starts[2 * threadIdx.x + 1] = pair[1];
      if (threadIdx.x == 0) starts[kCounters] = num_taken;
      __syncthreads();

      if (threadIdx.x < buckets.num_buckets) {
        const uint32_t start = starts[threadIdx.x << copy_bits];
        routes[threadIdx.x] =
            cursor.reserve(start, starts[(threadIdx.x + 1) << copy_bits] - start, next_page, pages);
      }
      UNROLL
      for (int i = 0; i < kRowsPerThread; ++i) {
        const uint32_t group = batch.groups[i / kQuad][i % kQuad];
        if (group == kNoGroup) continue;
        const uint32_t place = starts[counter_of(group)] + ranks[i];
        tile_groups[place] = group;
        if constexpr (!Mode::kCounts) tile_values[place] = batch.values[i / kQuad][i % kQuad];
      }
      __syncthreads();

      uint16_t* const groups = buckets.groups + first_page * kPageRows;
      Real* const values = buckets.values + first_page * kPageRows;
      const auto send = [&](uint32_t place) {
        const uint32_t group = tile_groups[place];
        const Route route = routes[group >> buckets.shift];
        const uint32_t row = place + (place < route.split ? route.shifts[0] : route.shifts[1]);
        groups[row] = static_cast<uint16_t>(group & ((1 << buckets.shift) - 1));
        if constexpr (!Mode::kCounts) values[row] = tile_values[place];
      };
      if (num_taken == kTileRows) {
        UNROLL
        for (int i = 0; i < kRowsPerThread; ++i) send(threadIdx.x + i * kDealThreads);
      } else {
        for (uint32_t place = threadIdx.x; place < num_taken; place += kDealThreads) send(place);
      }
    }
  }

  uint32_t* const block_ranks = buckets.block_ranks + blockIdx.x * kRanksPerBlock;
  if (threadIdx.x < buckets.num_buckets) {
    if (cursor.next_row % kPageRows != 0)
      pages[cursor.next_row / kPageRows].num_rows = cursor.next_row % kPageRows;
    block_ranks[threadIdx.x] = atomicAdd(buckets.bucket_sizes + threadIdx.x, cursor.num_pages);
  }
  if (threadIdx.x == 0) block_ranks[kMostBuckets] = next_page;
}

// One block for each that dealt.
template <class Real>
__global__ void __launch_bounds__(kMostBuckets) sort_pages(Buckets<Real> buckets) {
  using Scan = cub::BlockScan<uint32_t, kMostBuckets>;
  __shared__ typename Scan::TempStorage scan_storage;
  __shared__ uint32_t starts[kMostBuckets];
  const uint32_t* block_ranks = buckets.block_ranks + blockIdx.x * kRanksPerBlock;
  const uint32_t size = buckets.bucket_sizes[threadIdx.x];
  uint32_t start = 0;
  Scan(scan_storage).ExclusiveSum(size, start);
  if (threadIdx.x < buckets.num_buckets) starts[threadIdx.x] = start + block_ranks[threadIdx.x];
  if (blockIdx.x == 0) buckets.bucket_starts[threadIdx.x + 1] = start + size;
  __syncthreads();
  for (uint32_t i = threadIdx.x; i < block_ranks[kMostBuckets]; i += kMostBuckets) {
    const uint32_t place = blockIdx.x * buckets.pages_per_block + i;
    const Page page = buckets.dealt_pages[place];
    buckets.sorted_pages[starts[page.bucket] + page.index] = {place, page.bucket, page.num_rows};
  }
}

// A warp takes a page, `kQuads` quads to a lane at a time.
template <class Mode, int kQuads>
__device__ void total_page(const Buckets<typename Mode::Real>& buckets, Page page,
                           const StagedTotals& totals, int origin) {
  using Real = Mode::Real;
  constexpr int kSpacing = kQuad * WarpTeam::kSize;
  struct alignas(8) GroupQuad {
    uint16_t groups[kQuad];
  };
  struct alignas(16) ValueQuad {
    Real values[kQuad];
  };
#pragma unroll 1
  for (int first = kQuad * WarpTeam{}.rank(); first < page.num_rows; first += kQuads * kSpacing) {
    const int64_t place = int64_t{page.index} * kPageRows + first;
    GroupQuad stored[kQuads];
    ValueQuad values[kQuads] = {};
    UNROLL
    for (int q = 0; q < kQuads; ++q) {
      stored[q] = *reinterpret_cast<const GroupQuad*>(buckets.groups + place + q * kSpacing);
      if constexpr (!Mode::kCounts)
        values[q] = *reinterpret_cast<const ValueQuad*>(buckets.values + place + q * kSpacing);
    }
    UNROLL
    for (int q = 0; q < kQuads; ++q) {
      uint32_t groups[kQuad];
      UNROLL
      for (int i = 0; i < kQuad; ++i)
        groups[i] = first + q * kSpacing + i < page.num_rows ? stored[q].groups[i] : kNoGroup;
      add_quad<Mode>(totals, groups, values[q].values, origin);
    }
  }
}

template <class Mode>
__global__ void __launch_bounds__(kTotalThreads, 1)
    total_pages(Buckets<typename Mode::Real> buckets, Staging staging, int num_limbs,
                const kernels::Reach* reach) {
  constexpr uint32_t kWarps = kTotalThreads / WarpTeam::kSize;
  const int origin = Mode::kCounts ? 0 : reach->origin;
  const uint64_t num_pages = buckets.bucket_starts[kMostBuckets];
  const auto end = static_cast<uint32_t>(num_pages * (blockIdx.x + 1) / gridDim.x);
  for (auto begin = static_cast<uint32_t>(num_pages * blockIdx.x / gridDim.x); begin < end;) {
    const int bucket = buckets.sorted_pages[begin].bucket;
    const uint32_t bucket_end = min(buckets.bucket_starts[bucket + 1], end);
    Staging window = staging;
    window.limbs += (int64_t{bucket} << buckets.shift) * num_limbs;
    const StagedTotals totals(window, num_limbs);
    totals.clear();
    uint32_t i = begin + threadIdx.x / WarpTeam::kSize;
    for (Page next = buckets.sorted_pages[min(i, bucket_end - 1)]; i < bucket_end; i += kWarps) {
      const Page page = next;
      next = buckets.sorted_pages[min(i + kWarps, bucket_end - 1)];
      total_page<Mode, Mode::kMayHaveWeights ? 2 : 4>(buckets, page, totals, origin);
    }
    totals.flush();
    __syncthreads();  // before the next bucket clears the words
    begin = bucket_end;
  }
}

template <class Mode>
bool launch(KeyedRows rows, int shift, int64_t spare_bytes, detail::Backend& memory, Queue queue) {
  using Real = Mode::Real;
  const kernels::KeyedStep& step = rows.step;
  constexpr int64_t kTileRows = Batch<Mode>::kRows;
  constexpr int64_t kPageBytes =
      kPageRows * (2 + (Mode::kCounts ? 0 : sizeof(Real))) + 2 * sizeof(Page);
  const int64_t num_buckets = ceil_div(step.keys.num_groups, int64_t{1} << shift);
  const int64_t num_parts = step.addends.num_parts;
  // Each block leaves a page of each bucket partly empty, so it should fill at least as many.
  const int64_t num_blocks =
      std::clamp<int64_t>(rows.num_rows / (num_buckets * kPageRows), 1,
                          kDealBlocksPerMultiprocessor * queue.num_multiprocessors);
  // With too little room, the rows go in several rounds.
  const int64_t affordable_rows =
      (spare_bytes / kPageBytes / num_blocks - num_buckets) * kPageRows / num_parts;
  const int64_t rows_per_block =
      kTileRows *
      std::min(ceil_div(rows.num_rows, num_blocks * kTileRows), affordable_rows / kTileRows);
  if (rows_per_block <= 0) return false;

  const int64_t pages_per_block = rows_per_block * num_parts / kPageRows + num_buckets;
  const int64_t num_pages = num_blocks * pages_per_block;
  const detail::Buffer<uint16_t> groups(memory, num_pages * kPageRows);
  const detail::Buffer<Real> values(memory, Mode::kCounts ? 0 : groups.size());
  const detail::Buffer<Page> pages(memory, 2 * num_pages);
  const detail::Buffer<uint32_t> sizes(memory, kMostBuckets + (1 + num_blocks) * kRanksPerBlock);
  const Buckets<Real> buckets{shift,
                              static_cast<int>(num_buckets),
                              static_cast<uint32_t>(pages_per_block),
                              groups.data(),
                              values.data(),
                              pages.data(),
                              pages.data() + num_pages,
                              sizes.data(),
                              sizes.data() + kMostBuckets,
                              sizes.data() + kMostBuckets + kRanksPerBlock};
  const Staging staging = Staging::plan({step.limbs, int64_t{step.num_limbs} << shift},
                                        queue.shared_bytes_per_block / 4);
  allow_shared_bytes(deal_rows<Mode>, kTileBytes<Mode>);
  allow_shared_bytes(total_pages<Mode>, queue.shared_bytes_per_block);

  for (const int64_t end = rows.first_row + rows.num_rows; rows.first_row < end;
       rows.first_row += rows.num_rows) {
    rows.num_rows = std::min(end - rows.first_row, num_blocks * rows_per_block);
    const int64_t num_dealers = ceil_div(rows.num_rows, rows_per_block);
    memory.fill(sizes.data(), 0, kMostBuckets * sizeof(uint32_t));
    deal_rows<Mode><<<num_dealers, kDealThreads, kTileBytes<Mode>, queue.stream>>>(rows, buckets,
                                                                                   rows_per_block);
    sort_pages<<<num_dealers, kMostBuckets, 0, queue.stream>>>(buckets);
    total_pages<Mode>
        <<<queue.num_multiprocessors, kTotalThreads, staging.shared_bytes(), queue.stream>>>(
            buckets, staging, step.num_limbs, step.reach);
    check(cudaGetLastError(), "starting a kernel");
  }
  return true;
}

}  // namespace

bool launch_partitioned(const KeyedRows& rows, int64_t spare_bytes, detail::Backend& memory,
                        Queue queue) {
  constexpr int64_t kLeastRows = 1 << 22;
  constexpr int64_t kLeastRowsPerGroup = 4;
  const int64_t num_groups = rows.step.keys.num_groups;
  const bool is_forced = detail::tuning().totals_strategy == "partitioned";
  // The widest buckets that shared memory holds and the groups fill.
  const int shift =
      std::min({exact::bit_width(queue.shared_bytes_per_block / 4 / rows.step.num_limbs) - 1,
                exact::bit_width(num_groups) - 1, 16});
  if (num_groups > int64_t{kMostBuckets} << shift) return false;
  if (!is_forced && rows.num_rows < std::max(kLeastRows, kLeastRowsPerGroup * num_groups))
    return false;
  return with_keyed_mode(rows.step, [&]<class Mode>(Mode) {
    return launch<Mode>(rows, shift, spare_bytes, memory, queue);
  });
}

}  // namespace warptally::cuda
