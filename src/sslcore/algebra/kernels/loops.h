/* The vector loops of kernel matrices, most of them in both float (32) and double (64). */
#ifndef SSL_KERNEL_LOOPS_H
#define SSL_KERNEL_LOOPS_H

#include "sslcore/base/panels.h"

/* CSR rows, in either precision. */
typedef struct {
    const void *values;
    const int32_t *features;
    const int64_t *starts;
    double values_per_row;
} Csr;

enum { NARROW_BYTES = 2 * REGISTER }; /* a line of the panel that holds a few rows */

#define DEFINE_LOOPS(real, bits)                                                                  \
                                                                                                  \
/* Turns a row of z.z' into exp(-|z - z'|^2 / 2); h is |z|^2 / 2, and halves |z'|^2 / 2. */       \
VECTORISED void rbf##bits(real *restrict row, real h, const real *restrict halves,                \
                          ptrdiff_t n)                                                            \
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
}                                                                                                 \
                                                                                                  \
/* out[i] = row i times the panel, for n rows that are cut into bands. A row's part of a band is  \
 * the run of `values` and `offsets` that stops at the next entry of `ends`. */                   \
VECTORISED void band_products##bits(real *restrict out, ptrdiff_t stride, const real *values,     \
                                    const int32_t *offsets, const int32_t *ends,                  \
                                    ptrdiff_t n_bands, ptrdiff_t n, const real *panel)            \
{                                                                                                 \
    enum { WIDTH = PANEL_BYTES / sizeof(vector##bits) };                                          \
    for (ptrdiff_t band = 0, k = 0; band < n_bands; band++)                                       \
        for (ptrdiff_t i = 0; i < n; i++) {                                                       \
            const ptrdiff_t end = *ends++;                                                        \
            if (band && k == end)                                                                 \
                continue;                                                                         \
            vector##bits sums[WIDTH], *kept = (vector##bits *)(out + i * stride);                 \
            for (int part = 0; part < WIDTH; part++)                                              \
                sums[part] = band ? kept[part] : (vector##bits){0};                               \
            for (; k < end; k++) {                                                                \
                const vector##bits *line = (const vector##bits *)(panel + offsets[k]);            \
                for (int part = 0; part < WIDTH; part++)                                          \
                    sums[part] += values[k] * line[part];                                         \
            }                                                                                     \
            for (int part = 0; part < WIDTH; part++)                                              \
                kept[part] = sums[part];                                                          \
        }                                                                                         \
}                                                                                                 \
                                                                                                  \
/* sums += stored value k of x times its line of a narrow panel. */                               \
INLINE void add_line##bits(vector##bits *sums, const Csr x, int64_t k, const real *panel)         \
{                                                                                                 \
    enum { WIDTH = NARROW_BYTES / sizeof(vector##bits) };                                         \
    const vector##bits *line = (const vector##bits *)panel + x.features[k] * WIDTH;               \
    for (int part = 0; part < WIDTH; part++)                                                      \
        sums[part] += ((const real *)x.values)[k] * line[part];                                   \
}                                                                                                 \
                                                                                                  \
/* out[lane][j] = sparse row rows[j] times a narrow panel, for lane < n_lanes. Each addition      \
 * waits for the one before, so two rows are summed side by side. */                              \
VECTORISED void narrow_products##bits(real *restrict out, ptrdiff_t stride, const Csr x,          \
                                      const ptrdiff_t *rows, ptrdiff_t n, const real *panel,      \
                                      ptrdiff_t n_lanes)                                          \
{                                                                                                 \
    enum { WIDTH = NARROW_BYTES / sizeof(vector##bits) };                                         \
    for (ptrdiff_t j = 0; j < n; j += 2) {                                                        \
        const ptrdiff_t next = j + 1 < n ? j + 1 : j;                                             \
        int64_t a = x.starts[rows[j]], b = x.starts[rows[next]];                                  \
        const int64_t a_end = x.starts[rows[j] + 1], b_end = x.starts[rows[next] + 1];            \
        vector##bits sums[2][WIDTH] = {0};                                                        \
        for (; a < a_end && b < b_end; a++, b++) {                                                \
            add_line##bits(sums[0], x, a, panel);                                                 \
            add_line##bits(sums[1], x, b, panel);                                                 \
        }                                                                                         \
        for (; a < a_end; a++)                                                                    \
            add_line##bits(sums[0], x, a, panel);                                                 \
        for (; b < b_end; b++)                                                                    \
            add_line##bits(sums[1], x, b, panel);                                                 \
        real lanes[2][NARROW_BYTES / sizeof(real)];                                               \
        for (int part = 0; part < WIDTH; part++) {                                                \
            ((vector##bits *)lanes[0])[part] = sums[0][part];                                     \
            ((vector##bits *)lanes[1])[part] = sums[1][part];                                     \
        }                                                                                         \
        for (ptrdiff_t lane = 0; lane < n_lanes; lane++) {                                        \
            out[lane * stride + j] = lanes[0][lane];                                              \
            out[lane * stride + next] = lanes[1][lane];                                           \
        }                                                                                         \
    }                                                                                             \
}

DEFINE_LOOPS(float, 32)
DEFINE_LOOPS(double, 64)

/* A coarse value stands for a number from 0 to 1, as a multiple of 1 / COARSE_ONE. */
enum { COARSE_ONE = UINT16_MAX };

VECTORISED void to_coarse(uint16_t *restrict out, const float *row, ptrdiff_t n)
{
    for (ptrdiff_t j = 0; j < n; j++)
        out[j] = (int32_t)(row[j] * COARSE_ONE + 0.5f);
}

/* add_rows for coarse rows. Eight rows at a time are summed in float, far within their rounding. */
VECTORISED void add_coarse_rows(double *restrict out, uint16_t *const *rows,
                                const double *weights, ptrdiff_t count, ptrdiff_t start,
                                ptrdiff_t n)
{
    enum { TOGETHER = 8 };
    for (ptrdiff_t first = 0; first < count; first += TOGETHER) {
        const uint16_t *row[TOGETHER];
        float weight[TOGETHER];
        for (int k = 0; k < TOGETHER; k++) {
            row[k] = rows[first + k < count ? first + k : first] + start;
            weight[k] = first + k < count ? weights[first + k] / COARSE_ONE : 0;
        }
        for (ptrdiff_t j = 0; j < n; j++) {
            float sum = 0;
            for (int k = 0; k < TOGETHER; k++)
                sum += weight[k] * row[k][j];
            out[j] += sum;
        }
    }
}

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

#endif
