// Keyed totals for more groups than shared memory holds, in two passes.
//
// The first deals rows into buckets by their group's high bits, in any order, since exact totals
// need no stable sort. Each block fills pages of its own, so nothing has to be counted beforehand.
// The second totals one bucket at a time in shared memory. Blocks share out pages rather than
// buckets, so one that holds most of the rows is no burden. With more groups than the buckets
// cover, both passes are repeated for each range of them.

#include <cub/block/block_scan.cuh>

#include "backend/buffer.hpp"
#include "cuda/keyed_batch.cuh"
#include "cuda/warp_team.cuh"

namespace warptally::cuda {
namespace {

using kernels::ceil_div;

constexpr int kMostBuckets = 256;
// Reading the rows more often than this is slower than adding each to global memory.
constexpr int kMostRanges = 8;
constexpr int kPageRows = 512;
// A tile's rows for one bucket are padded to a multiple of this, so that every store fills whole
// sectors: error correction makes GPU memory read back whatever is written in part.
constexpr int kRunRows = 16;
// Marks padding among counts. Padding among values is zero, and can go to any group.
constexpr uint16_t kPadding = 0xffff;
constexpr int kDealThreads = 512;
constexpr int kDealBlocksPerMultiprocessor = 2;
constexpr int kTotalThreads = 1024;

struct alignas(8) Page {
  // As dealt, its rank among its block's pages of the bucket. Once sorted, its place.
  uint32_t index;
  uint16_t bucket;
  uint16_t num_rows;
};

template <class Real>
struct Buckets {
  uint32_t first_group;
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

// Its size does not depend on the source.
template <class Mode, class KeySource = GivenKeys>
using Batch = KeyedBatch<Mode, KeySource,
                         Mode::kCounts                      ? 4
                         : sizeof(typename Mode::Real) == 8 ? 2
                                                            : 3,
                         kDealThreads>;

template <class Mode>
HOST_DEVICE constexpr int tile_places(int num_buckets) {
  return Batch<Mode>::kRows + num_buckets * kRunRows;
}
template <class Mode>
constexpr int tile_bytes(int num_buckets) {
  return tile_places<Mode>(num_buckets) * (4 + (Mode::kCounts ? 0 : sizeof(typename Mode::Real)));
}

struct alignas(8) GroupQuad {
  uint16_t groups[kQuad];
};
template <class Real>
struct alignas(16) ValueQuad {
  Real values[kQuad];
};

template <class Mode, class KeySource>
__global__ void __launch_bounds__(kDealThreads, kDealBlocksPerMultiprocessor)
    deal_rows(const GRID_CONSTANT KeyedRows rows, Buckets<typename Mode::Real> buckets,
              uint32_t rows_per_block,
              const GRID_CONSTANT typename KeySource::Parameters parameters) {
  using Real = Mode::Real;
  constexpr int kRowsPerThread = Batch<Mode>::kRows / kDealThreads;
  using Scan = cub::BlockScan<uint32_t, kDealThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage scan_storage;
  // Each bucket has four counters, so that lanes with the same one do not all queue. Rows that were
  // not taken go to one more bucket, which is never sent, so that no step needs a branch.
  __shared__ __align__(16) uint32_t counts[4 * (kMostBuckets + 1)];
  __shared__ __align__(16) uint32_t starts[4 * (kMostBuckets + 1)];
  __shared__ Route routes[kMostBuckets];
  __shared__ uint32_t next_page;
  auto* const tile_keys =
      dynamic_shared<uint32_t>();  // the bucket, then 16 bits for the group in it
  Real* const tile_values =
      dynamic_shared<Real>(tile_places<Mode>(buckets.num_buckets) * sizeof(uint32_t));

  const auto counter_of = [&](uint32_t group) {
    return 4 * (group >> buckets.shift) + threadIdx.x % 4;
  };
  const auto own = [](uint32_t* counters) -> uint4& {
    return reinterpret_cast<uint4*>(counters)[threadIdx.x];
  };
  const bool has_counters = threadIdx.x <= buckets.num_buckets;
  const bool has_bucket = threadIdx.x < buckets.num_buckets;
  const uint32_t group_mask = (1 << buckets.shift) - 1;
  const int64_t first_page = int64_t{blockIdx.x} * buckets.pages_per_block;
  Page* const pages = buckets.dealt_pages + first_page;
  const kernels::Reach reach = Mode::kCounts ? kernels::Reach{} : *rows.step.reach;
  bool reports_keys = rows.step.keys.faults != nullptr;
  const KeySource source(rows.step.keys, parameters);
  PageCursor cursor;
  if (has_counters) own(counts) = {};
  if (threadIdx.x == 0) next_page = 0;
  __syncthreads();

  const uint32_t end = min((blockIdx.x + 1) * rows_per_block, rows.num_rows);
  for (uint32_t first = blockIdx.x * rows_per_block; first < end; first += Batch<Mode>::kRows) {
    for (int part = 0; part < (Mode::kMostParts == 1 ? 1 : rows.step.addends.num_parts); ++part) {
      Batch<Mode, KeySource> batch(rows, source, first, end);
      batch.take_part(part, reach, reports_keys);
      uint32_t ranks[kRowsPerThread];
      UNROLL
      for (int i = 0; i < kRowsPerThread; ++i) {
        uint32_t& group = batch.groups[i / kQuad][i % kQuad];
        group = min(group - buckets.first_group, buckets.num_buckets << buckets.shift);
        ranks[i] = atomicAdd(counts + counter_of(group), 1);
      }
      __syncthreads();  // also for the last tile's reads of the arrays below

      const uint4 mine = has_counters ? std::exchange(own(counts), {}) : uint4{};
      const uint32_t count = mine.x + mine.y + mine.z + mine.w;
      const uint32_t padded = has_bucket ? (count + kRunRows - 1) / kRunRows * kRunRows : 0;
      uint32_t start = 0;
      uint32_t num_places = 0;
      Scan(scan_storage).ExclusiveSum(padded, start, num_places);
      if (has_counters)
        own(starts) = {start, start + mine.x, start + mine.x + mine.y, start + count - mine.w};
      __syncthreads();

      if (has_bucket) {
        routes[threadIdx.x] = cursor.reserve(start, padded, next_page, pages);
        for (uint32_t place = start + count; place < start + padded; ++place) {
          tile_keys[place] = threadIdx.x << 16 | (Mode::kCounts ? kPadding : place & group_mask);
          if constexpr (!Mode::kCounts) tile_values[place] = 0;
        }
      }
      UNROLL
      for (int i = 0; i < kRowsPerThread; ++i)
        ranks[i] += starts[counter_of(batch.groups[i / kQuad][i % kQuad])];
      UNROLL
      for (int i = 0; i < kRowsPerThread; ++i) {
        const uint32_t group = batch.groups[i / kQuad][i % kQuad];
        tile_keys[ranks[i]] = group + (group >> buckets.shift) * (0xffff - group_mask);
        if constexpr (!Mode::kCounts) tile_values[ranks[i]] = batch.values[i / kQuad][i % kQuad];
      }
      __syncthreads();

      for (uint32_t place = kQuad * threadIdx.x; place < num_places;
           place += kQuad * kDealThreads) {
        const uint4 keys = *reinterpret_cast<const uint4*>(tile_keys + place);
        const Route route = routes[keys.x >> 16];
        const int64_t row = first_page * kPageRows +
                            (place + (place < route.split ? route.shifts[0] : route.shifts[1]));
        constexpr uint32_t kLowHalves = 0x5410;
        *reinterpret_cast<uint2*>(buckets.groups + row) = {__byte_perm(keys.x, keys.y, kLowHalves),
                                                           __byte_perm(keys.z, keys.w, kLowHalves)};
        if constexpr (!Mode::kCounts) {
          *reinterpret_cast<ValueQuad<Real>*>(buckets.values + row) =
              *reinterpret_cast<const ValueQuad<Real>*>(tile_values + place);
        }
      }
    }
  }

  uint32_t* const block_ranks = buckets.block_ranks + blockIdx.x * kRanksPerBlock;
  if (has_bucket) {
    if (cursor.next_row % kPageRows != 0)
      pages[cursor.next_row / kPageRows].num_rows = cursor.next_row % kPageRows;
    block_ranks[threadIdx.x] = atomicAdd(buckets.bucket_sizes + threadIdx.x, cursor.num_pages);
  }
  if (threadIdx.x == 0) block_ranks[kMostBuckets] = next_page;
}

// A few blocks for each that dealt.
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
  if (blockIdx.x == 0 && blockIdx.y == 0) buckets.bucket_starts[threadIdx.x + 1] = start + size;
  __syncthreads();
  const uint32_t num_pages = block_ranks[kMostBuckets];
  for (uint32_t i = blockIdx.y * kMostBuckets + threadIdx.x; i < num_pages;
       i += gridDim.y * kMostBuckets) {
    const uint32_t place = blockIdx.x * buckets.pages_per_block + i;
    const Page page = buckets.dealt_pages[place];
    buckets.sorted_pages[starts[page.bucket] + page.index] = {place, page.bucket, page.num_rows};
  }
}

// A warp adds those rows of a page that are among the 2^bits groups from `first_group` on.
template <class Mode>
__device__ void total_page(const Buckets<typename Mode::Real>& buckets, Page page,
                           uint32_t first_group, int bits, const StagedTotals& totals, int origin,
                           const MainLimb& main) {
  using Real = Mode::Real;
  constexpr int kQuads = 16 / sizeof(Real);
  constexpr int kSpacing = kQuad * WarpTeam::kSize;
#pragma unroll 1
  for (int done = 0; done < page.num_rows; done += kQuads * kSpacing) {
    const int first = done + kQuad * WarpTeam{}.rank();
    const int64_t place = int64_t{page.index} * kPageRows + first;
    GroupQuad stored[kQuads];
    ValueQuad<Real> values[kQuads] = {};
    UNROLL
    for (int q = 0; q < kQuads; ++q) {
      // Rows past the end are padding too, spread over the groups so that they do not queue.
      UNROLL
      for (int i = 0; i < kQuad; ++i)
        stored[q].groups[i] = Mode::kCounts ? kPadding : first / kQuad + i;
      if (first + q * kSpacing >= page.num_rows) continue;
      stored[q] = *reinterpret_cast<const GroupQuad*>(buckets.groups + place + q * kSpacing);
      if constexpr (!Mode::kCounts)
        values[q] =
            *reinterpret_cast<const ValueQuad<Real>*>(buckets.values + place + q * kSpacing);
    }
    UNROLL
    for (int q = 0; q < kQuads; ++q) {
      uint32_t groups[kQuad];
      UNROLL
      for (int i = 0; i < kQuad; ++i) {
        const uint32_t group = stored[q].groups[i] ^ first_group;
        const bool is_ours = group >> bits == 0;
        groups[i] =
            is_ours || std::is_same_v<Mode, FloatsMode> ? group & ((1 << bits) - 1) : kNoGroup;
        if (!is_ours) values[q].values[i] = 0;
      }
      add_quad<Mode>(totals, groups, values[q].values, origin, main);
    }
  }
}

// Shared memory holds 2^bits groups. A bucket with more is read once for each such part.
template <class Mode>
__global__ void __launch_bounds__(kTotalThreads, 1)
    total_pages(Buckets<typename Mode::Real> buckets, Staging staging, int bits, int num_limbs,
                const kernels::Reach* place) {
  constexpr uint32_t kWarps = kTotalThreads / WarpTeam::kSize;
  const kernels::Reach reach = Mode::kCounts ? kernels::Reach{} : *place;
  const MainLimb main(reach);
  const uint64_t num_pages = buckets.bucket_starts[kMostBuckets];
  const auto end = static_cast<uint32_t>(num_pages * (blockIdx.x + 1) / gridDim.x);
  for (auto begin = static_cast<uint32_t>(num_pages * blockIdx.x / gridDim.x); begin < end;) {
    const int bucket = buckets.sorted_pages[begin].bucket;
    const uint32_t bucket_end = min(buckets.bucket_starts[bucket + 1], end);
    for (uint32_t first_group = 0; first_group < 1U << buckets.shift; first_group += 1U << bits) {
      Staging window = staging;
      window.limbs +=
          (buckets.first_group + (int64_t{bucket} << buckets.shift) + first_group) * num_limbs;
      const StagedTotals totals(window, num_limbs);
      totals.clear();
      uint32_t i = begin + threadIdx.x / WarpTeam::kSize;
      for (Page next = buckets.sorted_pages[min(i, bucket_end - 1)]; i < bucket_end; i += kWarps) {
        const Page page = next;
        next = buckets.sorted_pages[min(i + kWarps, bucket_end - 1)];
        total_page<Mode>(buckets, page, first_group, bits, totals, reach.origin, main);
      }
      totals.flush();
      __syncthreads();  // before the words are cleared again
    }
    begin = bucket_end;
  }
}

int words_for_limbs(Queue queue) {
  return (queue.shared_bytes_per_block - StagedTotals::kSpareBytes) / 4;
}

template <class Mode, class KeySource>
bool launch(KeyedRows rows, int64_t num_buckets, int shift, int bits, int64_t spare_bytes,
            detail::Backend& memory, Queue queue) {
  using Real = Mode::Real;
  const kernels::KeyedStep& step = rows.step;
  constexpr int64_t kTileRows = Batch<Mode>::kRows;
  constexpr int64_t kPageBytes =
      kPageRows * (2 + (Mode::kCounts ? 0 : sizeof(Real))) + 2 * sizeof(Page);
  if (tile_bytes<Mode>(kMostBuckets) + (13 << 10) > queue.shared_bytes_per_block)
    return false;  // with the kernel's own arrays

  const int64_t num_parts = step.addends.num_parts;
  // Each block leaves a page of each bucket partly empty, so it should fill at least as many.
  const int64_t num_blocks =
      std::clamp<int64_t>(rows.num_rows / (num_buckets * kPageRows), 1,
                          kDealBlocksPerMultiprocessor * queue.num_multiprocessors);
  // With too little room, the rows go a share at a time.
  const int64_t places_per_tile = num_parts * tile_places<Mode>(num_buckets);
  const int64_t affordable_tiles =
      (spare_bytes / kPageBytes / num_blocks - num_buckets - 1) * kPageRows / places_per_tile;
  const int64_t tiles_per_block =
      std::min(ceil_div(rows.num_rows, num_blocks * kTileRows), affordable_tiles);
  if (tiles_per_block <= 0) return false;

  const int64_t rows_per_block = tiles_per_block * kTileRows;
  const int64_t pages_per_block =
      ceil_div(tiles_per_block * places_per_tile, kPageRows) + num_buckets;
  const int64_t num_pages = num_blocks * pages_per_block;
  // One block of memory, since each takes longer to get than a kernel does to start.
  const detail::Buffer<std::byte> scratch(
      memory, num_pages * kPageBytes + 4 * (kMostBuckets + (1 + num_blocks) * kRanksPerBlock));
  std::byte* unused = scratch.data();
  const auto take = [&]<class T>(T*& array, int64_t size) {
    array = reinterpret_cast<T*>(std::exchange(unused, unused + size * sizeof(T)));
  };
  Buckets<Real> buckets{};
  buckets.shift = shift;
  buckets.num_buckets = static_cast<int>(num_buckets);
  buckets.pages_per_block = static_cast<uint32_t>(pages_per_block);
  take(buckets.groups, num_pages * kPageRows);
  take(buckets.values, Mode::kCounts ? 0 : num_pages * kPageRows);
  take(buckets.dealt_pages, num_pages);
  take(buckets.sorted_pages, num_pages);
  take(buckets.bucket_sizes, kMostBuckets);
  take(buckets.bucket_starts, kMostBuckets + 1);
  take(buckets.block_ranks, num_blocks * kRanksPerBlock);
  const Staging staging =
      Staging::plan({step.limbs, int64_t{step.num_limbs} << bits}, words_for_limbs(queue));
  allow_shared_bytes(deal_rows<Mode, KeySource>, tile_bytes<Mode>(kMostBuckets));
  allow_shared_bytes(total_pages<Mode>, queue.shared_bytes_per_block);

  for (const int64_t end = rows.first_row + rows.num_rows; rows.first_row < end;
       rows.first_row += rows.num_rows) {
    rows.num_rows = std::min(end - rows.first_row, num_blocks * rows_per_block);
    const int64_t num_dealers = ceil_div(rows.num_rows, rows_per_block);
    for (buckets.first_group = 0; buckets.first_group < step.keys.num_groups;
         buckets.first_group += num_buckets << shift) {
      rows.is_repeat = buckets.first_group > 0;
      memory.fill(buckets.bucket_sizes, 0, kMostBuckets * sizeof(uint32_t));
      deal_rows<Mode, KeySource>
          <<<num_dealers, kDealThreads, tile_bytes<Mode>(num_buckets), queue.stream>>>(
              rows, buckets, rows_per_block, typename KeySource::Parameters(step.keys));
      sort_pages<<<dim3(num_dealers, 4), kMostBuckets, 0, queue.stream>>>(buckets);
      total_pages<Mode><<<queue.num_multiprocessors, kTotalThreads,
                          staging.shared_bytes() + StagedTotals::kSpareBytes, queue.stream>>>(
          buckets, staging, bits, step.num_limbs, step.reach);
    }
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
  // Buckets as wide as shared memory holds and the groups fill, unless there would be too many.
  const int group_bits = exact::bit_width(num_groups) - 1;
  const int most_shift = rows.step.counts_rows() ? 15 : 16;  // counts leave room for kPadding
  const int bits =
      std::min({exact::bit_width(words_for_limbs(queue) / rows.step.num_limbs) - 1,
                is_forced ? std::max(group_bits - 5, group_bits / 2) : group_bits, most_shift});
  // Forcing takes few buckets, so that small inputs reach wide buckets and several ranges.
  const int64_t most_buckets = is_forced ? 16 : kMostBuckets;
  int shift = bits;
  while (num_groups > most_buckets << shift &&
         shift < std::min(most_shift, is_forced ? bits + 1 : 16))
    ++shift;
  const int64_t num_ranges = ceil_div(num_groups, most_buckets << shift);
  if (num_ranges > kMostRanges) return false;
  const int64_t num_buckets = ceil_div(num_groups, num_ranges << shift);
  if (!is_forced && rows.num_rows < std::max(kLeastRows, kLeastRowsPerGroup * num_groups))
    return false;
  return with_keyed_mode(
      rows.step, [&]<class Mode, class KeySource>(Mode, std::type_identity<KeySource>) {
        return launch<Mode, KeySource>(rows, num_buckets, shift, bits, spare_bytes, memory, queue);
      });
}

}  // namespace warptally::cuda
