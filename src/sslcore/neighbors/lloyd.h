/* The vector loops of k-means, on the Points of distance.h, which must be included first. */

/* out = factor x - origin in float32, for a dense point. */
VECTORISED void shift_point(float *restrict out, const Points *x, ptrdiff_t i, const double *origin)
{
    const void *row = dense_row(x, i);
    double factor = x->factors[i];
    if (x->wide)
        for (ptrdiff_t j = 0; j < x->width; j++)
            out[j] = factor * ((const double *)row)[j] - origin[j];
    else
        for (ptrdiff_t j = 0; j < x->width; j++)
            out[j] = factor * ((const float *)row)[j] - origin[j];
}

/* sum += weight times a point. */
VECTORISED void add_point(double *restrict sum, const Points *x, ptrdiff_t i, double weight)
{
    weight *= x->factors[i];
    if (x->features)
        EACH_STORED(x, i, k)
            sum[x->features[k]] += weight * value_at(x->values, x->wide, k);
    else
        for (ptrdiff_t j = 0; j < x->width; j++)
            sum[j] += weight * value_at(dense_row(x, i), x->wide, j);
}

/* |point - c|^2 in float64. A sparse point needs |c|^2, and what is only rounding is returned as 0. */
VECTORISED double distance_from(const Points *x, ptrdiff_t i, const double *c, double square_norm)
{
    double factor = x->factors[i], sums[16] = {0}, total = 0, gap;
    if (x->features) {
        EACH_STORED(x, i, k) {
            double value = factor * value_at(x->values, x->wide, k);
            total += value * (value - 2 * c[x->features[k]]);
        }
        total += square_norm;
        return total > 1e-14 * square_norm ? total : 0;
    }
    const void *row = dense_row(x, i);
    ptrdiff_t j = 0;
    for (; j + 16 <= x->width; j += 16)
        for (int lane = 0; lane < 16; lane++) {
            gap = factor * value_at(row, x->wide, j + lane) - c[j + lane];
            sums[lane] += gap * gap;
        }
    for (; j < x->width; j++) {
        gap = factor * value_at(row, x->wide, j) - c[j];
        total += gap * gap;
    }
    for (int lane = 0; lane < 16; lane++)
        total += sums[lane];
    return total > 1e-30 * square_norm ? total : 0;
}

/* A sparse point's products with the LANES centres of a panel, whose line f holds their feature f.
 * They are written `stride` apart. */
#define LANES 64

VECTORISED void lane_products(float *restrict out, ptrdiff_t stride, const Points *x, ptrdiff_t i,
                              const float *panel)
{
    typedef float vector AS_VECTOR;
    enum { WIDTH = LANES * sizeof(float) / sizeof(vector) };
    vector sums[WIDTH] = {0}, copy[WIDTH];
    EACH_STORED(x, i, k) {
        const vector *line = (const vector *)panel + (ptrdiff_t)x->features[k] * WIDTH;
        float value = x->factors[i] * value_at(x->values, x->wide, k);
        for (int part = 0; part < WIDTH; part++)
            sums[part] += value * line[part];
    }
    for (int part = 0; part < WIDTH; part++)
        copy[part] = sums[part];
    for (int lane = 0; lane < LANES; lane++)
        out[lane * stride] = ((const float *)copy)[lane];
}

/* One centre against n points, each of which keeps its two least scores, floor - product. */
VECTORISED void keep_two_least(float *restrict least, float *restrict second, int32_t *restrict who,
                               const float *products, float floor, int32_t centre, ptrdiff_t n)
{
    for (ptrdiff_t i = 0; i < n; i++) {
        float score = floor - products[i], best = least[i], next = second[i];
        float loser = score > best ? score : best;
        int32_t wins = -(score < best);
        second[i] = loser < next ? loser : next;
        least[i] = score < best ? score : best;
        who[i] = (centre & wins) | (who[i] & ~wins);
    }
}
