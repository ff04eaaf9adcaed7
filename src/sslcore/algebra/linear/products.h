/* Products of rows with a table of weights, whose line j holds feature j's weight in each class. */
#include "sslcore/base/panels.h"

/* CSR rows, times scale. The values are double if wide, and otherwise float. */
typedef struct {
    const void *values;
    const int32_t *features;
    const int64_t *starts;
    double scale;
    int wide;
} Csr;

INLINE double stored(const Csr x, int64_t k)
{
    return x.wide ? ((const double *)x.values)[k] : ((const float *)x.values)[k];
}

/* out[i] = x_i . w, for the first n rows. */
VECTORISED void gather_one(const Csr x, ptrdiff_t n, const double *w, double *restrict out)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        double even = 0, odd = 0;
        int64_t k = x.starts[i];
        for (; k + 1 < x.starts[i + 1]; k += 2) {
            even += stored(x, k) * w[x.features[k]];
            odd += stored(x, k + 1) * w[x.features[k + 1]];
        }
        if (k < x.starts[i + 1])
            even += stored(x, k) * w[x.features[k]];
        out[i] = x.scale * (even + odd);
    }
}

/* w += sum of coef[i] x_i. A row whose coefficient is 0 is not read. */
VECTORISED void scatter_one(const Csr x, ptrdiff_t n, double *restrict w, const double *coef)
{
    enum { BATCH = 256 };
    for (ptrdiff_t first = 0; first < n; first += BATCH) {
        ptrdiff_t live[BATCH], n_live = 0;  /* listed without a branch, which would mispredict */
        for (ptrdiff_t i = first; i < n && i < first + BATCH; i++) {
            live[n_live] = i;
            n_live += coef[i] != 0;
        }
        for (ptrdiff_t j = 0; j < n_live; j++) {
            double factor = x.scale * coef[live[j]];
            int64_t soon = x.starts[live[j + 8 < n_live ? j + 8 : j]];  /* a row to prefetch */
            PREFETCH_NEAR(x.features + soon);
            PREFETCH_NEAR((const char *)x.values + soon * (x.wide ? 8 : 4));
            for (int64_t k = x.starts[live[j]]; k < x.starts[live[j] + 1]; k++)
                w[x.features[k]] += factor * stored(x, k);
        }
    }
}

/* Several classes are handled one panel at a time (see panels.h), with lines padded to whole
 * registers. Such a table is larger than the caches, so each line is prefetched AHEAD values
 * early. */
enum { AHEAD = 16 };

#define DEFINE_PANELS(real, bits)                                                                 \
                                                                                                  \
INLINE void gather_panel##bits(int n_registers, const Csr x, ptrdiff_t i, int64_t end,            \
                               const real *table, ptrdiff_t line, real *restrict out)             \
{                                                                                                 \
    int count = n_registers * REGISTER / sizeof(vector##bits);                                    \
    vector##bits sums[PANEL_BYTES / sizeof(vector##bits)] = {0};                                  \
    for (int64_t k = x.starts[i]; k < x.starts[i + 1]; k++) {                                     \
        const vector##bits *weights = (const vector##bits *)(table + x.features[k] * line);       \
        real value = x.scale * stored(x, k);                                                      \
        if (k + AHEAD < end)                                                                      \
            prefetch_bytes(table + x.features[k + AHEAD] * line, n_registers * REGISTER);         \
        for (int part = 0; part < count; part++)                                                  \
            sums[part] += value * weights[part];                                                  \
    }                                                                                             \
    for (int part = 0; part < count; part++)                                                      \
        ((vector##bits *)out)[part] = sums[part];                                                 \
}                                                                                                 \
                                                                                                  \
INLINE void scatter_panel##bits(int n_registers, const Csr x, ptrdiff_t i, int64_t end,           \
                                real *restrict table, ptrdiff_t line, const real *coef)           \
{                                                                                                 \
    int count = n_registers * REGISTER / sizeof(vector##bits);                                    \
    vector##bits factors[PANEL_BYTES / sizeof(vector##bits)];                                     \
    for (int part = 0; part < count; part++)                                                      \
        factors[part] = ((const vector##bits *)coef)[part];                                       \
    for (int64_t k = x.starts[i]; k < x.starts[i + 1]; k++) {                                     \
        vector##bits *weights = (vector##bits *)(table + x.features[k] * line);                   \
        real value = x.scale * stored(x, k);                                                      \
        if (k + AHEAD < end)                                                                      \
            prefetch_bytes(table + x.features[k + AHEAD] * line, n_registers * REGISTER);         \
        for (int part = 0; part < count; part++)                                                  \
            weights[part] += value * factors[part];                                               \
    }                                                                                             \
}                                                                                                 \
                                                                                                  \
/* out[c * stride + i] = x_i . w_c, for the first n rows. */                                      \
VECTORISED void gather##bits(const Csr x, ptrdiff_t n, const real *table, ptrdiff_t line,         \
                             ptrdiff_t classes, double *restrict out, ptrdiff_t stride)           \
{                                                                                                 \
    enum { WIDTH = PANEL_BYTES / sizeof(real) };                                                  \
    for (ptrdiff_t first = 0; first < classes; first += WIDTH)                                    \
        for (ptrdiff_t i = 0; i < n; i++) {                                                       \
            real sums[WIDTH];                                                                     \
            UNROLLED(gather_panel##bits, (line - first) * sizeof(real),                           \
                     x, i, x.starts[n], table + first, line, sums)                                \
            for (ptrdiff_t c = 0; c < WIDTH && first + c < classes; c++)                          \
                out[(first + c) * stride + i] = sums[c];                                          \
        }                                                                                         \
}                                                                                                 \
                                                                                                  \
/* w_c += sum of coef[c * stride + i] x_i. A row whose coefficients are 0 is not read. */         \
VECTORISED void scatter##bits(const Csr x, ptrdiff_t n, real *restrict table, ptrdiff_t line,     \
                              ptrdiff_t classes, const double *coef, ptrdiff_t stride)            \
{                                                                                                 \
    enum { WIDTH = PANEL_BYTES / sizeof(real) };                                                  \
    for (ptrdiff_t first = 0; first < classes; first += WIDTH)                                    \
        for (ptrdiff_t i = 0; i < n; i++) {                                                       \
            real factors[WIDTH] = {0};                                                            \
            int live = 0;                                                                         \
            for (ptrdiff_t c = 0; c < WIDTH && first + c < classes; c++)                          \
                live |= (factors[c] = coef[(first + c) * stride + i]) != 0;                       \
            if (live)                                                                             \
                UNROLLED(scatter_panel##bits, (line - first) * sizeof(real),                      \
                         x, i, x.starts[n], table + first, line, factors)                         \
        }                                                                                         \
}

DEFINE_PANELS(float, 32)
DEFINE_PANELS(double, 64)

/* out = scale (x - origin), for a piece of a dense row whose values lie step bytes apart. */
VECTORISED void load(double *restrict out, const char *x, int wide, ptrdiff_t step,
                     const double *origin, double scale, int rounded, ptrdiff_t n)
{
    if (!wide && step == sizeof(float) && rounded) {
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] = (float)(scale * (((const float *)x)[j] - origin[j]));
        return;
    }
    if (wide && step == sizeof(double))
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] = scale * (((const double *)x)[j] - origin[j]);
    else if (!wide && step == sizeof(float))
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] = scale * (((const float *)x)[j] - origin[j]);
    else
        for (ptrdiff_t j = 0; j < n; j++, x += step)
            out[j] = scale * ((wide ? *(const double *)x : *(const float *)x) - origin[j]);
    if (rounded)
        for (ptrdiff_t j = 0; j < n; j++)
            out[j] = (float)out[j];
}

/* Adds to out the part of K a that comes from rows first to end of a symmetric K's lower triangle.
 * Each value counts for its row and for its column. Two rows share a pass over a and out. */
VECTORISED void triangle_product(double *restrict out, const float *K, ptrdiff_t stride,
                                 const double *a, ptrdiff_t first, ptrdiff_t end)
{
    enum { WIDTH = 8 };
    for (ptrdiff_t i = first; i < end; i += 2) {
        const ptrdiff_t next = i + 1 < end ? i + 1 : i;
        const float *upper = K + i * stride, *lower = K + next * stride;
        const double a_upper = a[i], a_lower = next > i ? a[next] : 0;
        double upper_sums[WIDTH] = {0}, lower_sums[WIDTH] = {0};
        ptrdiff_t j = 0;
        for (; j + WIDTH <= i; j += WIDTH)
#pragma GCC unroll 1
            for (int lane = 0; lane < WIDTH; lane++) {
                upper_sums[lane] += upper[j + lane] * a[j + lane];
                lower_sums[lane] += lower[j + lane] * a[j + lane];
                out[j + lane] += upper[j + lane] * a_upper + lower[j + lane] * a_lower;
            }
        for (; j < i; j++) {
            upper_sums[0] += upper[j] * a[j];
            lower_sums[0] += lower[j] * a[j];
            out[j] += upper[j] * a_upper + lower[j] * a_lower;
        }
        upper_sums[0] += upper[i] * a_upper + lower[i] * a_lower;
        lower_sums[0] += lower[i] * a_upper + lower[next] * a_lower;
        for (int lane = 0; lane < WIDTH; lane++) {
            out[i] += upper_sums[lane];
            out[next] += next > i ? lower_sums[lane] : 0;
        }
    }
}
