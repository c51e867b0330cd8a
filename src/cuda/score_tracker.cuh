// Follows the least scores of a row as tensor cores produce them, and says which centres remain.
//
// Four neighbouring lanes, a quad, share a row. Of each tile of 256 centres a lane sees 64, as 8
// groups of 8 places. It keeps the least score at each place and in each group over all tiles, and
// its three least tiles. That takes two comparisons a score, and a centre can be within a limit
// only if its place, its group and its tile all are.
#pragma once

#include "cuda/warp_team.cuh"
#include "kernels/sketch.hpp"

namespace warptally::cuda {

constexpr int kTileCenters = 1 << kernels::Sketch::kGpuCenterTileBits;
constexpr int kTileRows = 1 << kernels::Sketch::kGpuRowTileBits;
constexpr int kQuadLanes = 4;
constexpr int kGroupsPerTile = 8;
constexpr int kPlacesPerGroup = 8;
constexpr int kGroupCenters = kQuadLanes * kPlacesPerGroup;
constexpr float kNoScore = std::numeric_limits<float>::infinity();

__device__ inline int quad_lane() { return static_cast<int>(threadIdx.x % kQuadLanes); }

// As the accumulators of both mma and wgmma lie.
__device__ inline int center_in_tile(int group, int place, int lane) {
  return group * kGroupCenters + place / 2 * 8 + lane * 2 + place % 2;
}

// The centres that one lane could not rule out: these places, of these groups, of these tiles.
struct alignas(4) LaneShortlist {
  // Tiles are named by their remainder, which leaves this name for all of them.
  static constexpr uint8_t kAllTiles = 255;

  uint8_t places;
  uint8_t groups;
  uint8_t tiles[2];  // the same twice, if there is one
};
static_assert(kQuadLanes * sizeof(LaneShortlist) == kernels::SketchStep::kScratchBytesPerRow);

// In place of a nearest centre: a negative number, with the row's limit rounded up to an even
// float.
struct Doubt {
  __device__ static int32_t with_limit(float limit) {
    const uint32_t bits = __float_as_uint(limit);
    return static_cast<int32_t>(1U << 31 | (bits + (~bits >> 31)) >> 1);
  }
  __device__ static float limit_of(int32_t doubt) {
    return __uint_as_float(static_cast<uint32_t>(doubt) << 1);
  }
};

class ScoreTracker {
 public:
  __device__ ScoreTracker() {
    UNROLL
    for (int i = 0; i < 8; ++i) places_[i] = groups_[i] = kNoScore;
  }

  // `group` must be known when compiling.
  __device__ void offer(int group, const float (&scores)[kPlacesPerGroup]) {
    UNROLL
    for (int i = 0; i < kPlacesPerGroup; ++i) places_[i] = fminf(places_[i], scores[i]);
    const float least = fminf(fminf(fminf(scores[0], scores[1]), fminf(scores[2], scores[3])),
                              fminf(fminf(scores[4], scores[5]), fminf(scores[6], scores[7])));
    groups_[group] = fminf(groups_[group], least);
    in_tile_ = group == 0 ? least : fminf(in_tile_, least);
  }

  __device__ void end_tile(int tile) {
    if (in_tile_ < second_) second_tile_ = in_tile_ < best_ ? best_tile_ : tile;
    if (in_tile_ < best_) best_tile_ = tile;
    third_ = fminf(third_, fmaxf(second_, in_tile_));
    second_ = fminf(second_, fmaxf(best_, in_tile_));
    best_ = fminf(best_, in_tile_);
  }

  [[nodiscard]] __device__ float best() const { return best_; }

  // Bits for the places, and above them for the groups, that have a score within the limit.
  [[nodiscard]] __device__ uint32_t within(float limit) const {
    // The bits gather at the bottom of floats, because multiply-adds have issue slots to spare.
    float bits[] = {0x1p23F, 0};
    UNROLL
    for (int i = 0; i < 16; ++i) {
      float is_within;
      asm("set.le.f32.f32 %0, %1, %2;"
          : "=f"(is_within)
          : "f"(i < 8 ? places_[i] : groups_[i - 8]), "f"(limit));
      bits[i % 2] = fmaf(is_within, static_cast<float>(1 << i), bits[i % 2]);
    }
    return __float_as_uint(bits[0] + bits[1]) & 0xffff;
  }

  // The centre of the best tile with the highest place and group among these.
  [[nodiscard]] __device__ int32_t center_at(uint32_t bits) const {
    return best_tile_ * kTileCenters +
           center_in_tile(31 - __clz(bits >> 8 | 1), 31 - __clz((bits & 0xff) | 1), quad_lane());
  }

  // How many centres are within the limit, or any number above one if several are.
  [[nodiscard]] __device__ int count(uint32_t bits, float limit) const {
    return (__popc(bits) + 1) / 2 + (second_ <= limit ? 1 : 0);
  }

  [[nodiscard]] __device__ LaneShortlist shortlist(uint32_t bits, float limit) const {
    const auto name = [&](uint32_t tile) -> uint8_t {
      return third_ <= limit ? LaneShortlist::kAllTiles : tile % LaneShortlist::kAllTiles;
    };
    return {static_cast<uint8_t>(bits),
            static_cast<uint8_t>(bits >> 8),
            {name(best_tile_), name(second_ <= limit ? second_tile_ : best_tile_)}};
  }

 private:
  float places_[kPlacesPerGroup];
  float groups_[kGroupsPerTile];
  float in_tile_ = kNoScore;
  float best_ = kNoScore;
  float second_ = kNoScore;
  float third_ = kNoScore;
  int best_tile_ = 0;
  int second_tile_ = 0;
};

// A lane's two rows.
struct RowPair {
  static constexpr int kRowsApart = 8;
  static constexpr int kDotsPerGroup = 2 * kPlacesPerGroup;

  ScoreTracker trackers[2];

  // `dots` are the group's accumulators, and `biases` are the tile's.
  __device__ void offer(int group, const float* dots, const float* biases) {
    float scores[2][kPlacesPerGroup];
    UNROLL
    for (int place = 0; place < kPlacesPerGroup; place += 2) {
      const float2 bias =
          *reinterpret_cast<const float2*>(biases + center_in_tile(group, place, quad_lane()));
      UNROLL
      for (int r = 0; r < 2; ++r) {
        scores[r][place] = fmaf(dots[2 * place + 2 * r], -2.0F, bias.x);
        scores[r][place + 1] = fmaf(dots[2 * place + 2 * r + 1], -2.0F, bias.y);
      }
    }
    UNROLL
    for (int r = 0; r < 2; ++r) trackers[r].offer(group, scores[r]);
  }

  __device__ void end_tile(int tile) {
    UNROLL
    for (ScoreTracker& tracker : trackers) tracker.end_tile(tile);
  }

  // Gives each row its nearest centre if one remains, or else a Doubt and a shortlist. The whole
  // warp calls this, with rows that may be padding. `notes` starts at the first row's.
  //
  // Each stage is done for both rows before the next, so that their latencies overlap.
  __device__ void conclude(const kernels::SketchStep& step, uint32_t row,
                           const kernels::SketchNote* notes,
                           const kernels::SketchNote* center_notes) const {
    const kernels::SketchNote note[] = {notes[0], notes[kRowsApart]};
    float least[2] = {};
    uint32_t bits[2];
    int32_t center[2];
    float reach[2];
    const auto reach_to = [&](int r, int32_t rival) {
      return step.bound.reach(note[r], center_notes[rival], least[r]);
    };
    UNROLL
    for (int r = 0; r < 2; ++r) {
      least[r] = over_quad(trackers[r].best(), [](float a, float b) { return fminf(a, b); });
      bits[r] = trackers[r].within(least[r]);
      center[r] = trackers[r].center_at(bits[r]);
      reach[r] = fminf(reach_to(r, center[r]), bits[r] != 0 ? kNoScore : 0);
    }
    // If scores tie, any pairing of their places and groups may be the centre that has one.
    if (__popc(bits[0]) > 2 || __popc(bits[1]) > 2) [[unlikely]] {
      UNROLL
      for (int r = 0; r < 2; ++r) {
        for (uint32_t groups = bits[r] & 0xff00; groups != 0; groups &= groups - 1) {
          for (uint32_t places = bits[r] & 0xff; places != 0; places &= places - 1) {
            const uint32_t pairing = (groups & -groups) | (places & -places);
            reach[r] = fmaxf(reach[r], reach_to(r, trackers[r].center_at(pairing)));
          }
        }
      }
    }
    float limit[2];
    int counts = 0;  // a byte for each row
    UNROLL
    for (int r = 0; r < 2; ++r) {
      limit[r] = step.bound.limit(
          note[r], over_quad(reach[r], [](float a, float b) { return fmaxf(a, b); }));
      bits[r] = trackers[r].within(limit[r]);
      counts += trackers[r].count(bits[r], limit[r]) << 8 * r;
    }
    counts = WarpTeam{}.sum<kQuadLanes>(counts);
    const auto num_rows = static_cast<uint32_t>(step.shard.x.num_rows);
    UNROLL
    for (int r = 0; r < 2; ++r) {
      const uint32_t mine = row + r * kRowsApart;
      if (bits[r] != 0 && mine < num_rows) step.nearest[mine] = center[r];
    }
    if (WarpTeam{}.ballot(counts != 0x0101) == 0) return;
    __syncwarp();  // the stores below come after those above
    UNROLL
    for (int r = 0; r < 2; ++r) {
      const uint32_t mine = row + r * kRowsApart;
      if ((counts >> 8 * r & 0xff) == 1 || mine >= num_rows) continue;
      step.nearest[mine] = Doubt::with_limit(limit[r]);
      static_cast<LaneShortlist*>(step.scratch)[size_t{mine} * kQuadLanes + quad_lane()] =
          trackers[r].shortlist(bits[r], limit[r]);
    }
  }

 private:
  template <class Combine>
  __device__ static float over_quad(float value, Combine combine) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, 1));
    return combine(value, __shfl_xor_sync(kAllLanes, value, 2));
  }
};

}  // namespace warptally::cuda
