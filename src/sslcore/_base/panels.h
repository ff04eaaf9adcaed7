/* Sparse rows against a panel: a dense table with a line for each feature. A row's products with all
 * of a line's lanes are a sum of lines, one vector multiply-add a register and stored value. */
#ifndef SSL_PANELS_H
#define SSL_PANELS_H

#include "sslcore/_base/simd.h"

/* A line fills at most eight AVX2 registers. */
enum { REGISTER = 32, PANEL_BYTES = 8 * REGISTER };

typedef float vector32 AS_VECTOR;
typedef double vector64 AS_VECTOR;

/* Calls a panel's loop with its count of registers as a constant, so that it is unrolled. */
#define UNROLLED(loop, bytes, ...)                                                                \
    switch (((bytes) + REGISTER - 1) / REGISTER) {                                                \
    case 1: loop(1, __VA_ARGS__); break;                                                          \
    case 2: loop(2, __VA_ARGS__); break;                                                          \
    case 3: loop(3, __VA_ARGS__); break;                                                          \
    case 4: loop(4, __VA_ARGS__); break;                                                          \
    case 5: loop(5, __VA_ARGS__); break;                                                          \
    case 6: loop(6, __VA_ARGS__); break;                                                          \
    case 7: loop(7, __VA_ARGS__); break;                                                          \
    default: loop(8, __VA_ARGS__);                                                                \
    }

/* A panel outgrows the first cache, so rows go in legs: all take a share of their values before any
 * takes the next. Features are sorted, so the rows' legs meet about the same lines. A row's sums
 * keep their order, whatever the number of legs. */
typedef struct {
    int64_t first, end;
} Leg;

INLINE int count_legs(double values_a_row)
{
    return 1 + (int)(values_a_row / 64);
}

INLINE Leg leg_of(const int64_t *starts, ptrdiff_t row, int number, double n_legs)
{
    int64_t start = starts[row], count = starts[row + 1] - start;
    double from = number / n_legs, to = (number + 1) / n_legs;
    return (Leg){start + (int64_t)(count * from), start + (int64_t)(count * to)};
}

/* Legs lie apart, where the CPU's prefetcher does not follow. */
INLINE void prefetch_leg(Leg leg, const int32_t *features, const void *values, int value_bytes)
{
    ptrdiff_t count = leg.end - leg.first;
    prefetch_bytes(features + leg.first, count * sizeof *features);
    prefetch_bytes((const char *)values + leg.first * value_bytes, count * value_bytes);
}

#endif
