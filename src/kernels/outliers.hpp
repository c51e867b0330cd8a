// Where keyed totals keep the addends that fall outside their window of limbs.
//
// A full-width total takes up to 1.3 KB, which millions of groups cannot each have. So a group
// first links its outliers' positions in a list, to be read again at the end, and gets full-width
// limbs only once that list is long. Either way the memory is a few bytes for each row, whatever
// the values are, and so it can be set aside without looking at them.
#pragma once

#include "kernels/addends.hpp"

namespace warptally::kernels {

class Outliers {
 public:
  // An entry is row * num_parts + part. Later ones do not fit a link, and go to full-width limbs.
  static constexpr int64_t kMostEntries = 0xffffffff;

  uint64_t* states = nullptr;      // one for each group, starting at zero
  uint32_t* links = nullptr;       // for each entry in a list, the one before it, plus one
  int64_t* wide_totals = nullptr;  // each ends with one more limb, for the head of its group's list
  int64_t* num_wide_totals = nullptr;
  uint32_t longest_list = 0;
  exact::Window window;

  [[nodiscard]] HOST_DEVICE bool has_any(int64_t group) const { return states[group] != 0; }

  // Where Addends::add_part_exactly() puts one entry.
  struct Sink {
    const Outliers& outliers;
    uint32_t group;
    int64_t entry;

    HOST_DEVICE void note(uint32_t specials) const {
      atomic_set_bits(outliers.states[group], uint64_t{specials} << kSpecialsShift);
    }

    template <int kDigits>
    HOST_DEVICE void add(const exact::Term<kDigits>& term) const {
      if (int64_t* limbs = outliers.link_or_widen(group, entry)) {
        add_atomically(limbs, outliers.window.origin, term);
      }
    }
  };

  // Once all are in: adds what the group has in limbs, and calls add_entry(entry) for the rest.
  template <class Sum, class AddEntry>
  HOST_DEVICE void collect(int64_t group, Sum& sum, AddEntry add_entry) const {
    const uint64_t state = states[group];
    sum.note(static_cast<uint32_t>(state >> kSpecialsShift));
    auto link = static_cast<uint32_t>(state);
    if ((state & kIsWide) != 0) {
      const int64_t* limbs = wide_total(link);
      sum.add(exact::Total{limbs, window});
      link = static_cast<uint32_t>(limbs[window.num_limbs]);
    }
    for (; link != 0; link = links[link - 1]) add_entry(link - 1);
  }

 private:
  // A state's low half is the head of the list, plus one, or else the index of the wide total.
  static constexpr int kLengthShift = 32;
  static constexpr uint64_t kLengthMask = 0xffff;
  static constexpr uint64_t kIsWidening = uint64_t{1} << 48;
  static constexpr uint64_t kIsWide = uint64_t{1} << 49;
  static constexpr int kSpecialsShift = 50;

  [[nodiscard]] HOST_DEVICE int64_t* wide_total(uint32_t index) const {
    return wide_totals + int64_t{index} * (window.num_limbs + 1);
  }

  // Returns the group's wide total, or null if the entry went into its list instead.
  [[nodiscard]] HOST_DEVICE OUT_OF_LINE int64_t* link_or_widen(uint32_t group,
                                                               int64_t entry) const {
    uint64_t& place = states[group];
    for (;;) {
      uint64_t state = AtomicRef<uint64_t>(place).load(kAcquire);
      const auto head = static_cast<uint32_t>(state);
      if ((state & kIsWide) != 0) return wide_total(head);
      if ((state & kIsWidening) != 0) continue;  // another thread is clearing the limbs
      if ((state >> kLengthShift & kLengthMask) < longest_list && entry < kMostEntries) {
        links[entry] = head;
        const uint64_t longer = state - head + (entry + 1) + (uint64_t{1} << kLengthShift);
        if (atomic_replace(place, state, longer)) return nullptr;
      } else if (atomic_replace(place, state, state | kIsWidening)) {
        const auto index = static_cast<uint32_t>(atomic_add(*num_wide_totals, int64_t{1}));
        int64_t* limbs = wide_total(index);
        for (int i = 0; i < window.num_limbs; ++i) limbs[i] = 0;
        limbs[window.num_limbs] = head;
        AtomicRef<uint64_t>(place).fetch_xor(kIsWide | (head ^ index), kRelease);
        // Returning here would let a warp that runs in lockstep spin before it clears them.
      }
    }
  }
};

}  // namespace warptally::kernels
