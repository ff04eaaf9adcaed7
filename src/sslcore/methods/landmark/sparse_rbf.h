/* The Gaussian features of sparse rows, from a panel of their exponents' terms (see panels.h). */
#include "sslcore/algebra/kernels/loops.h"

enum { LINE = PANEL_BYTES / sizeof(float), ROWS_AHEAD = 6 };

/* out[i][j] = exp(row i of x times the panel's lane j - offsets[j]), for i < n and j < width. */
VECTORISED void panel_rbf(float *restrict out, ptrdiff_t stride, const Csr x, ptrdiff_t n,
                          const float *panel, const float *offsets, ptrdiff_t width)
{
    enum { WIDTH = PANEL_BYTES / sizeof(vector32) };
    for (ptrdiff_t i = 0; i < n; i++, out += stride) {
        prefetch_bytes(out + ROWS_AHEAD * stride, PANEL_BYTES + 1);
        vector32 sums[WIDTH];
        float products[LINE];
        for (int part = 0; part < WIDTH; part++)
            sums[part] = (vector32){0};
        for (int64_t k = x.starts[i]; k < x.starts[i + 1]; k++) {
            const vector32 *line = (const vector32 *)(panel + (ptrdiff_t)x.features[k] * LINE);
            for (int part = 0; part < WIDTH; part++)
                sums[part] += ((const float *)x.values)[k] * line[part];
        }
        for (int part = 0; part < WIDTH; part++)
            ((vector32 *)products)[part] = sums[part];
        if (width == LINE) /* a constant count, so that the loop is unrolled */
            for (int j = 0; j < LINE; j++)
                out[j] = decay32(offsets[j] - products[j]);
        else
            for (int j = 0; j < width; j++)
                out[j] = decay32(offsets[j] - products[j]);
    }
}
