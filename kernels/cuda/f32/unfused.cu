// The general steps that the benchmarks' unfused equivalents are made of. No model uses them.

#include "../reduce.cuh"

// out = x·Wᵀ for each item of a batch, with a thread for each output.
KERNEL(256) batched_product(const float* x, int x_transposed, const float* weights,
                            int weights_transposed, int rows, int outputs, int depth, float* out,
                            size_t count) {
    size_t i = thread_in_grid();
    if (i >= count) return;
    int output = i % outputs, row = i / outputs % rows;
    size_t item = i / outputs / rows;
    x += item * rows * depth + (x_transposed ? row : row * depth);
    weights += item * outputs * depth + (weights_transposed ? output : output * depth);
    int x_step = x_transposed ? rows : 1, weights_step = weights_transposed ? outputs : 1;
    float sum = 0.0f;
    for (int k = 0; k < depth; k++) sum = fmaf(x[k * x_step], weights[k * weights_step], sum);
    out[i] = sum;
}

// Replaces each row by softmax(scale · row), with a warp for each.
KERNEL(256) softmax(float* x, int rows, int width, float scale) {
    if (warp_in_grid() >= rows) return;
    x += size_t(warp_in_grid()) * width;
    float most = minus_infinity(), sum = 0.0f;
    for (int i = lane_index(); i < width; i += WARP) most = fmaxf(most, x[i]);
    most = warp_max(most);
    for (int i = lane_index(); i < width; i += WARP) sum += x[i] = fast_exp(scale * (x[i] - most));
    sum = warp_sum(sum);
    for (int i = lane_index(); i < width; i += WARP) x[i] /= sum;
}

// Turns the gradient of that softmax's output, `out`, into its input's.
KERNEL(256) softmax_backward(const float* out, float* gradient, int rows, int width, float scale) {
    if (warp_in_grid() >= rows) return;
    out += size_t(warp_in_grid()) * width;
    gradient += size_t(warp_in_grid()) * width;
    float mean = 0.0f;
    for (int i = lane_index(); i < width; i += WARP) mean = fmaf(out[i], gradient[i], mean);
    mean = warp_sum(mean);
    for (int i = lane_index(); i < width; i += WARP) {
        gradient[i] = scale * out[i] * (gradient[i] - mean);
    }
}
