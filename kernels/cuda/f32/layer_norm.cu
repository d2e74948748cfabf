// gain · (x − mean) / √(variance + ε) + bias, with a warp for each row. With a null bias it is
// an RMS norm, which takes the mean as zero too.
//
// A row stays in the L1 cache, so the variance takes a second pass, which is more accurate than a
// sum of squares, and the backward pass recomputes the statistics.

#include "../reduce.cuh"

struct LayerNorm {
    const float *x, *gain, *bias;
    int rows, width;
    float epsilon;
};

template <class Term> DEVICE float row_mean(int width, Term term) {
    float sum = 0.0f;
#pragma unroll 4
    for (int i = lane_index(); i < width; i += WARP) sum += term(i);
    return warp_sum(sum) / width;
}

// This warp's row, at mean zero and variance one.
struct NormalRow {
    size_t start;
    const float* x;
    float mean, inverse_deviation;

    DEVICE NormalRow(const LayerNorm& norm)
        : start(size_t(warp_in_grid()) * norm.width), x(norm.x + start) {
        mean = norm.bias ? row_mean(norm.width, [&](int i) { return x[i]; }) : 0.0f;
        float variance = row_mean(norm.width, [&](int i) { return (x[i] - mean) * (x[i] - mean); });
        inverse_deviation = 1.0f / sqrtf(variance + norm.epsilon);
    }

    DEVICE float operator[](int i) const { return (x[i] - mean) * inverse_deviation; }
};

KERNEL(128) layer_norm(LayerNorm norm, float* __restrict__ out) {
    if (warp_in_grid() >= norm.rows) return;
    NormalRow row(norm);
#pragma unroll 4
    for (int i = lane_index(); i < norm.width; i += WARP) {
        out[row.start + i] = fmaf(row[i], norm.gain[i], norm.bias ? norm.bias[i] : 0.0f);
    }
}

// Turns the output's gradient into the input's, in place. If the gain learns, `gain_terms` gets the
// terms whose column sums are its gradient.
KERNEL(128) layer_norm_backward(LayerNorm norm, float* gradient, float* gain_terms) {
    if (warp_in_grid() >= norm.rows) return;
    NormalRow row(norm);
    float* d = gradient + row.start;
    // Normalising removes any shift or stretch of the row, so remove both here.
    float shift = norm.bias ? row_mean(norm.width, [&](int i) { return d[i] * norm.gain[i]; }) : 0.0f;
    float stretch = row_mean(norm.width, [&](int i) { return d[i] * norm.gain[i] * row[i]; });
    for (int i = lane_index(); i < norm.width; i += WARP) {
        if (gain_terms) gain_terms[row.start + i] = d[i] * row[i];
        d[i] = row.inverse_deviation * (d[i] * norm.gain[i] - shift - stretch * row[i]);
    }
}
