/* The vector loops of kernel matrices, most of them in both float (32) and double (64). */
#include "sslcore/_base/simd.h"

/* A line of a sparse panel fills eight AVX2 registers. */
#define PANEL_BYTES 256

#define DEFINE_LOOPS(real, bits)                                                                  \
                                                                                                  \
/* z.z' becomes exp(-|z - z'|^2 / 2), given h = |z|^2 / 2 and the same of each z'. */             \
VECTORISED void rbf##bits(real *restrict row, real h, const real *restrict halves, ptrdiff_t n)   \
{                                                                                                 \
    for (ptrdiff_t j = 0; j < n; j++)                                                             \
        row[j] = decay##bits((h + halves[j]) - row[j]);                                           \
}                                                                                                 \
                                                                                                  \
/* z.z' becomes (z.z' + offset)^degree; base is scratch. */                                       \
VECTORISED void poly##bits(real *restrict row, real offset, int degree, real *restrict base,      \
                           ptrdiff_t n)                                                           \
{                                                                                                 \
    for (ptrdiff_t j = 0; j < n; j++)                                                             \
        row[j] = base[j] = row[j] + offset;                                                       \
    for (int power = 1; power < degree; power++)                                                  \
        for (ptrdiff_t j = 0; j < n; j++)                                                         \
            row[j] *= base[j];                                                                    \
}                                                                                                 \
                                                                                                  \
/* out += sum of weights[k] * rows[k][start : start + n]. Four rows share a trip through out. */  \
VECTORISED void add_rows##bits(double *restrict out, real *const *rows, const double *weights,    \
                               ptrdiff_t count, ptrdiff_t start, ptrdiff_t n)                     \
{                                                                                                 \
    for (; count >= 4; count -= 4, rows += 4, weights += 4) {                                     \
        const real *a = rows[0] + start, *b = rows[1] + start;                                    \
        const real *c = rows[2] + start, *d = rows[3] + start;                                    \
        double wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3];                \
        for (ptrdiff_t j = 0; j < n; j++)                                                         \
            out[j] = out[j] + wa * a[j] + wb * b[j] + wc * c[j] + wd * d[j];                      \
    }                                                                                             \
    for (ptrdiff_t k = 0; k < count; k++)                                                         \
        for (ptrdiff_t j = 0; j < n; j++)                                                         \
            out[j] += weights[k] * rows[k][start + j];                                            \
}                                                                                                 \
                                                                                                  \
/* One sparse row against a panel, whose line line_of[feature] holds that feature's values. */    \
VECTORISED void panel_products##bits(real *restrict out, const real *restrict values,             \
                                     const int32_t *restrict features, ptrdiff_t count,           \
                                     const real *restrict panel, const int32_t *restrict line_of) \
{                                                                                                 \
    typedef real vector AS_VECTOR;                                                                \
    enum { WIDTH = PANEL_BYTES / sizeof(vector) };                                                \
    vector sums[WIDTH] = {0};                                                                     \
    for (ptrdiff_t k = 0; k < count; k++) {                                                       \
        const vector *line = (const vector *)panel + (ptrdiff_t)line_of[features[k]] * WIDTH;     \
        for (int part = 0; part < WIDTH; part++)                                                  \
            sums[part] += values[k] * line[part];                                                 \
    }                                                                                             \
    for (int part = 0; part < WIDTH; part++)                                                      \
        ((vector *)out)[part] = sums[part];                                                       \
}

DEFINE_LOOPS(float, 32)
DEFINE_LOOPS(double, 64)

/* A row against weights, in 16 running sums so that the order of addition is fixed. */
VECTORISED double weighted_sum(const float *row, const double *weights, ptrdiff_t n)
{
    double sums[16] = {0}, total = 0;
    ptrdiff_t j = 0;
    for (; j + 16 <= n; j += 16)
        for (int lane = 0; lane < 16; lane++)
            sums[lane] += weights[j + lane] * row[j + lane];
    for (; j < n; j++)
        total += weights[j] * row[j];
    for (int lane = 0; lane < 16; lane++)
        total += sums[lane];
    return total;
}

/* out = row[at]. Such a sparse walk defeats the CPU's prefetcher, so the row that is due next is
 * asked for on the way. */
INLINE void gather(float *restrict out, const float *row, const float *next_row,
                   const ptrdiff_t *at, ptrdiff_t n)
{
    for (ptrdiff_t j = 0; j < n; j++) {
        PREFETCH(next_row + at[j]);
        out[j] = row[at[j]];
    }
}
