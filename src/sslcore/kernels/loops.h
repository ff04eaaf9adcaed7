/* The vector loops of kernel matrices, most of them in both float (32) and double (64). */
#include "sslcore/_base/panels.h"

/* CSR rows, in either precision. */
typedef struct {
    const void *values;
    const int32_t *features;
    const int64_t *starts;
    double values_per_row;
} Csr;

#define DEFINE_LOOPS(real, bits)                                                                  \
                                                                                                  \
/* Turns a row of z.z' into exp(-|z - z'|^2 / 2); h is |z|^2 / 2, and halves |z'|^2 / 2. */       \
VECTORISED void rbf##bits(real *restrict row, real h, const real *restrict halves, ptrdiff_t n)   \
{                                                                                                 \
    for (ptrdiff_t j = 0; j < n; j++)                                                             \
        row[j] = decay##bits((h + halves[j]) - row[j]);                                           \
}                                                                                                 \
                                                                                                  \
/* Turns a row of z.z' into (z.z' + offset)^degree; base is scratch space. */                     \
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
/* out += sum of weights[k] * rows[k][start : start + n], four rows per pass over out. */         \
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
/* out[i] = sparse row rows[i] times the panel, in which feature f has line line_of[f]. */        \
VECTORISED void panel_products##bits(real *restrict out, ptrdiff_t stride, const Csr x,           \
                                     const ptrdiff_t *rows, ptrdiff_t n,                          \
                                     const real *restrict panel, const int32_t *restrict line_of) \
{                                                                                                 \
    enum { WIDTH = PANEL_BYTES / sizeof(vector##bits) };                                          \
    const real *values = x.values;                                                                \
    const int n_segments = count_segments(x.values_per_row);                                      \
    for (int done = 0; done < n_segments; done++)                                                 \
        for (ptrdiff_t i = 0; i < n; i++) {                                                       \
            Segment seg = segment_of(x.starts, rows[i], done, n_segments);                        \
            Segment ahead = segment_of(x.starts, rows[i + 2 < n ? i + 2 : i], done, n_segments);  \
            prefetch_segment(ahead, x.features, values, sizeof(real));                            \
            vector##bits sums[WIDTH], *kept = (vector##bits *)(out + i * stride);                 \
            for (int part = 0; part < WIDTH; part++)                                              \
                sums[part] = done ? kept[part] : (vector##bits){0};                               \
            for (int64_t k = seg.first; k < seg.end; k++) {                                       \
                ptrdiff_t line = line_of[x.features[k]];                                          \
                for (int part = 0; part < WIDTH; part++)                                          \
                    sums[part] += values[k] * ((const vector##bits *)panel)[line * WIDTH + part]; \
            }                                                                                     \
            for (int part = 0; part < WIDTH; part++)                                              \
                kept[part] = sums[part];                                                          \
        }                                                                                         \
}

DEFINE_LOOPS(float, 32)
DEFINE_LOOPS(double, 64)

/* The dot product of row and weights, in 16 running sums so that the order of addition is fixed. */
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

/* out = row[at]. The CPU cannot foresee these scattered reads, so the same entries of next_row are
 * prefetched on the way. */
INLINE void gather(float *restrict out, const float *row, const float *next_row,
                   const ptrdiff_t *at, ptrdiff_t n)
{
    for (ptrdiff_t j = 0; j < n; j++) {
        PREFETCH(next_row + at[j]);
        out[j] = row[at[j]];
    }
}
