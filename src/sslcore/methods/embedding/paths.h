/* The relaxation of links for LANES sources at once. Lengths are not negative. */
#include "sslcore/base/simd.h"

/* A length's bucket is its exponent and the first five bits of its mantissa. */
enum { LANES = 16, BUCKET_SHIFT = 47, N_BUCKETS = 1 << (63 - BUCKET_SHIFT) };

INLINE int32_t bucket_of(double length) { return (bits64(length) & INT64_MAX) >> BUCKET_SHIFT; }

VECTORISED int32_t least_bucket(const double *lengths)
{
    int32_t least = N_BUCKETS;
    for (int lane = 0; lane < LANES; lane++)
        least = bucket_of(lengths[lane]) < least ? bucket_of(lengths[lane]) : least;
    return least;
}

/* Shortens the paths to `count` ends by way of `node`. `lanes` is (n_nodes, LANES). offered[k] is
 * the least bucket of the lengths that link k shortened, or N_BUCKETS if there are none. */
VECTORISED void relax_links(double *lanes, ptrdiff_t node, const int32_t *ends,
                            const double *lengths, ptrdiff_t count, int32_t *restrict offered)
{
    double from[LANES];
    memcpy(from, lanes + node * LANES, sizeof from);
    for (ptrdiff_t k = 0; k < count; k++)
        prefetch_bytes(lanes + (ptrdiff_t)ends[k] * LANES, sizeof from);
    for (ptrdiff_t k = 0; k < count; k++) {
        double *to = lanes + (ptrdiff_t)ends[k] * LANES;
        const double length = lengths[k];
        int64_t least = (int64_t)N_BUCKETS;
#pragma GCC unroll 1
        for (int lane = 0; lane < LANES; lane++) {
            int64_t offer = bits64(from[lane] + length), known = bits64(to[lane]);
            int64_t bucket = (uint64_t)offer >> BUCKET_SHIFT | (offer < known ? 0 : N_BUCKETS);
            least = bucket < least ? bucket : least;
            to[lane] = float64(offer < known ? offer : known);
        }
        offered[k] = least;
    }
}
