/* lanes.h: looks at 16 bytes of text at once, with the compiler's vector types. */
#pragma once

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { LANE_COUNT = 16 };

typedef unsigned char lanes_t __attribute__((vector_size(LANE_COUNT)));
typedef signed char lane_flags_t __attribute__((vector_size(LANE_COUNT))); /* What comparing lanes gives. */

static inline lanes_t lanes_at(const char *at) {
    lanes_t bytes;
    memcpy(&bytes, at, sizeof bytes);
    return bytes;
}

/* Bit i says whether the comparison held for byte i. */
static inline unsigned lanes_bits(lane_flags_t flags) {
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)flags);
#else
    lanes_t bits = (lanes_t)flags & (lanes_t){1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    unsigned long long halves[2], each_byte = 0x0101010101010101; /* Multiplying by it adds up the bytes. */
    memcpy(halves, &bits, sizeof halves);
    return (unsigned)(halves[0] * each_byte >> 56 | halves[1] * each_byte >> 56 << 8);
#endif
}
