// One thread's part of a search among sketches. This builds on sketch_panel.inc.

constexpr float kNoScore = std::numeric_limits<float>::infinity();

using PanelNotes = PanelOf<kernels::SketchNote>;

template <class Index>
PanelNotes notes_of(const kernels::Sketch& sketch, const PanelOf<Index>& points) {
  PanelNotes notes;
  for (int lane = 0; lane < kPanelPoints; ++lane)
    notes.lanes[lane] = sketch.notes[points.lanes[lane]];
  return notes;
}

// Lists the centres that may be nearest for some row of a panel, whose rows have few labels. Two
// things rule a centre out for a row: it is over twice as far from the row's own centre as the row
// is; or neither centre has moved since the row chose between them.
class CenterSieve {
 public:
  explicit CenterSieve(const SketchSearch& search)
      : search_(search),
        step_(search.step),
        panel_(search),
        scores_(search.order == nullptr ? 0 : step_.centers.count + kCentersAtOnce),
        gaps_(kernels::padded_count(step_.centers.count), kNoScore),
        is_wanted_(gaps_.size()),
        all_(step_.centers.count),
        listed_(gaps_.size() + kSketchLanes) {
    std::iota(all_.begin(), all_.end(), 0);
  }

  std::span<const int32_t> sift(const SketchPanel& rows_panel, const PanelOf<uint32_t>& rows,
                                const PanelNotes& row_notes) {
    if (search_.order == nullptr) return all_;
    int32_t labels[kPanelPoints];
    int places[kPanelPoints];
    int num_labels = 0;
    for (int lane = 0; lane < kPanelPoints; ++lane) {
      const int32_t label = step_.shard.labels[rows.lanes[lane]];
      if (lane == 0 || label != labels[num_labels - 1]) labels[num_labels++] = label;
      places[lane] = num_labels - 1;
    }
    PanelOf<float> own_scores[kPanelPoints + kCentersAtOnce];
    rows_panel.score(std::span(labels, num_labels), own_scores);
    const kernels::SketchNote* notes = step_.center_sketch.notes;
    for (int i = 0, lane = 0; i < num_labels; ++i) {
      const kernels::SketchBound& bound = step_.bound;
      const kernels::SketchNote& own = notes[labels[i]];
      PanelOf<float> reaches;
      for (int each = 0; each < kPanelPoints; ++each)
        reaches.lanes[each] = bound.reach(row_notes.lanes[each], own, own_scores[i].lanes[each]);
      float reach = 0;
      for (; lane < kPanelPoints && places[lane] == i; ++lane)
        reach = std::max(reach, reaches.lanes[lane]);
      measure_gaps_from(labels[i]);
      want(bound.limit(own, 2 * reach), i == 0);
    }
    return list_wanted();
  }

 private:
  // Scores the centre as if it were a row. The next few are scored with it, since they come next.
  void measure_gaps_from(int32_t center) {
    if (center == gaps_owner_) return;
    if (gaps_owner_ < 0 || center < first_scored_ || center - first_scored_ >= kPanelPoints) {
      PanelOf<uint32_t> points;
      for (int lane = 0; lane < kPanelPoints; ++lane)
        points.lanes[lane] = std::min<int64_t>(int64_t{center} + lane, step_.centers.count - 1);
      panel_.load(step_.center_sketch, points);
      panel_.score(all_, scores_.data());
      first_scored_ = center;
    }
    const uint8_t* has_moved = search_.has_moved;
    for (int32_t other = 0; other < step_.centers.count; ++other) {
      const float score = scores_[other].lanes[center - first_scored_];
      gaps_[other] = (has_moved[center] | has_moved[other]) != 0 ? score : kNoScore;
    }
    gaps_[center] = -kNoScore;
    gaps_owner_ = center;
  }

  void want(float limit, bool is_first) {
    const SketchFloats floats;
    for (size_t i = 0; i < gaps_.size(); i += kSketchLanes) {
      auto wanted =
          hn::VecFromMask(floats, hn::Le(hn::LoadU(floats, &gaps_[i]), hn::Set(floats, limit)));
      if (!is_first) wanted = hn::Or(wanted, hn::LoadU(floats, &is_wanted_[i]));
      hn::StoreU(wanted, floats, &is_wanted_[i]);
    }
  }

  std::span<const int32_t> list_wanted() {
    const SketchInts ints;
    size_t count = 0;
    for (size_t i = 0; i < gaps_.size(); i += kSketchLanes) {
      const auto wanted =
          hn::RebindMask(ints, hn::MaskFromVec(hn::LoadU(SketchFloats{}, &is_wanted_[i])));
      hn::StoreU(hn::Compress(hn::Iota(ints, i), wanted), ints, &listed_[count]);
      count += hn::CountTrue(ints, wanted);
    }
    return {listed_.data(), count};
  }

  const SketchSearch& search_;
  const kernels::SketchStep& step_;
  SketchPanel panel_;
  std::vector<PanelOf<float>> scores_;
  int32_t first_scored_ = 0;
  std::vector<float> gaps_;
  int32_t gaps_owner_ = -1;
  std::vector<float> is_wanted_;  // as masks
  std::vector<int32_t> all_;
  std::vector<int32_t> listed_;
};

struct LeastScores {
  PanelOf<float> best;
  PanelOf<float> second;
  PanelOf<int32_t> place;  // of the best
};

LeastScores find_least(std::span<const PanelOf<float>> scores) {
  const SketchFloats floats;
  const SketchInts ints;
  hn::Vec<SketchFloats> best[kSketchVectors];
  hn::Vec<SketchFloats> second[kSketchVectors];
  hn::Vec<SketchInts> place[kSketchVectors];
  for (int v = 0; v < kSketchVectors; ++v) {
    best[v] = second[v] = hn::Set(floats, kNoScore);
    place[v] = hn::Zero(ints);
  }
  auto current = hn::Zero(ints);
  for (const PanelOf<float>& panel : scores) {
    UNROLL
    for (int v = 0; v < kSketchVectors; ++v) {
      const auto score = hn::Load(floats, panel.lanes + v * kSketchLanes);
      place[v] = hn::IfThenElse(hn::RebindMask(ints, hn::Lt(score, best[v])), current, place[v]);
      second[v] = hn::Min(second[v], hn::Max(best[v], score));
      best[v] = hn::Min(best[v], score);
    }
    current = hn::Add(current, hn::Set(ints, 1));
  }
  LeastScores least;
  for (int v = 0; v < kSketchVectors; ++v) {
    hn::Store(best[v], floats, least.best.lanes + v * kSketchLanes);
    hn::Store(second[v], floats, least.second.lanes + v * kSketchLanes);
    hn::Store(place[v], ints, least.place.lanes + v * kSketchLanes);
  }
  return least;
}

HWY_FLATTEN PanelOf<float> limits_of(kernels::SketchBound bound, const PanelNotes& rows,
                                     const PanelNotes& best, const PanelOf<float>& scores) {
  PanelOf<float> limits;
  for (int lane = 0; lane < kPanelPoints; ++lane) {
    const float reach = bound.reach(rows.lanes[lane], best.lanes[lane], scores.lanes[lane]);
    limits.lanes[lane] = bound.limit(rows.lanes[lane], reach);
  }
  return limits;
}

HWY_FLATTEN HWY_NOINLINE int32_t settle_lane(const kernels::SketchStep& step, uint32_t row,
                                             std::span<const int32_t> centers,
                                             const PanelOf<float>* scores, int lane, int32_t best,
                                             float limit) {
  if (limit == kernels::SketchBound::kNoLimit)
    limit = limit_through(kernels::SoloTeam{}, step, row, best);
  kernels::Tournament tournament({&step.shard.x, row}, step.centers);
  for (size_t i = 0; i < centers.size(); ++i) {
    if (scores[i].lanes[lane] <= limit) tournament.enter(kernels::SoloTeam{}, centers[i]);
  }
  return tournament.winner();
}

void search_sketches(const SketchSearch& search, Share& items) {
  const kernels::SketchStep& step = search.step;
  const int64_t num_rows = step.shard.x.num_rows;
  SketchPanel panel(search);
  CenterSieve sieve(search);
  std::vector<PanelOf<float>> scores(step.centers.count + kCentersAtOnce);
  const auto rows_from = [&](int64_t first) HWY_ATTR {
    PanelOf<uint32_t> rows;
    for (int lane = 0; lane < kPanelPoints; ++lane) {
      const int64_t place = std::min(first + lane, num_rows - 1);
      rows.lanes[lane] = search.order != nullptr ? search.order[place] : place;
    }
    return rows;
  };
  // GCC drops a call that only prefetches.
  const auto prefetch = [&](const PanelOf<uint32_t>& rows) __attribute__((always_inline)) HWY_ATTR {
    for (const uint32_t row : rows.lanes) {
      const kernels::SketchChunk* chunks = step.row_sketch.chunk(row, 0);
      for (int64_t i = 0; i < std::min<int64_t>(step.row_sketch.chunks_per_point, 16); i += 4)
        __builtin_prefetch(chunks + i);
      __builtin_prefetch(step.row_sketch.notes + row);
      __builtin_prefetch(step.shard.labels + row);
      __builtin_prefetch(step.nearest + row, 1);
    }
  };

  items.for_each([&](int64_t item) HWY_ATTR {
    const int64_t end = std::min((item + 1) * search.rows_per_item, num_rows);
    for (int64_t first = item * search.rows_per_item; first < end; first += kPanelPoints) {
      const PanelOf<uint32_t> rows = rows_from(first);
      panel.load(step.row_sketch, rows);
      if (search.order != nullptr) prefetch(rows_from(first + kPanelPoints));
      const PanelNotes notes = notes_of(step.row_sketch, rows);
      const std::span<const int32_t> centers = sieve.sift(panel, rows, notes);
      panel.score(centers, scores.data());
      const LeastScores least = find_least({scores.data(), centers.size()});
      PanelOf<int32_t> nearest;
      for (int lane = 0; lane < kPanelPoints; ++lane)
        nearest.lanes[lane] = centers[least.place.lanes[lane]];
      const PanelOf<float> limits =
          limits_of(step.bound, notes, notes_of(step.center_sketch, nearest), least.best);
      for (int lane = 0; lane < std::min<int64_t>(kPanelPoints, end - first); ++lane) {
        const uint32_t row = rows.lanes[lane];
        step.nearest[row] = nearest.lanes[lane];
        if (least.second.lanes[lane] > limits.lanes[lane]) continue;
        step.nearest[row] = settle_lane(step, row, centers, scores.data(), lane,
                                        nearest.lanes[lane], limits.lanes[lane]);
        items.poll();
      }
    }
  });
}
