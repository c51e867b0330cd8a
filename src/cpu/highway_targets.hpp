// Comes before Highway's headers. They are used alone, so its run-time dispatch is not available.
// It compiles the targets that this leaves, and the one that the compiler's flags guarantee.
#pragma once

#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2 | HWY_ALL_SVE | HWY_NEON_BF16)
#define HWY_WANT_AVX3_DL
