// Biaffine label scores at each word's chosen head, with their softmax, loss and gradient.
//
//   score(i, r) = [d_i; 1]ᵀ U_r [h_j; 1] = p_ir · [h_j; 1]    where j is the chosen head of i
//   loss_i      = −log softmax_r(score(i, r))[gold label of i]
//
// The matrix product has already made p. `projected` is rows × labels × (width + 1), `heads` is
// rows × width and `scores` is rows × labels. With one head scored, nothing is n × n × labels.
// `chosen_heads` holds row numbers, or −1 for a row that has no head and gets zeros.
//
// The time goes in reading p and writing its gradient. A block takes one row, about 20 KB, which is
// still in cache when the gradient reads it again; a warp takes one label at a time. Sums are f32
// and in a fixed order, and nothing depends on the other sentences.

#include "../mix.cuh"

constexpr int LABEL_WARPS = 8;
constexpr int LABEL_THREADS = LABEL_WARPS * WARP;

// [h; 1]
struct ExtendedHead {
    const float* values;
    int width;

    DEVICE float operator[](int k) const { return k < width ? values[k] : 1.0f; }
};

DEVICE void fill_with_zeros(float* values, int count) {
    for (int k = threadIdx.x; k < count; k += LABEL_THREADS) values[k] = 0.0f;
}

DEVICE void score_labels(const float* projected, ExtendedHead head, int labels, float* scores) {
    for (int label = warp_index(); label < labels; label += LABEL_WARPS) {
        const float* line = projected + label * (head.width + 1);
        float sum = 0.0f;
#pragma unroll 4
        for (int k = lane_index(); k <= head.width; k += WARP) sum += line[k] * head[k];
        sum = warp_sum(sum);
        if (lane_index() == 0) scores[label] = sum;
    }
}

KERNEL(LABEL_THREADS)
biaffine_label_scores(const int* chosen_heads, const float* projected, const float* heads,
                      int width, int labels, float* scores) {
    size_t row = blockIdx.x;
    int chosen = chosen_heads[row];
    scores += row * labels;
    if (chosen < 0) return fill_with_zeros(scores, labels);
    ExtendedHead head = {heads + size_t(chosen) * width, width};
    score_labels(projected + row * labels * (width + 1), head, labels, scores);
}

// Replaces scores with gradient_scale · (softmax − onehot), and writes the loss.
DEVICE void loss_and_gradient(float* scores, int labels, int gold, float gradient_scale,
                              float* loss) {
    float most = minus_infinity(), total = 0.0f;
    for (int r = lane_index(); r < labels; r += WARP) most = fmaxf(most, scores[r]);
    most = warp_max(most);
    for (int r = lane_index(); r < labels; r += WARP) total += expf(scores[r] - most);
    float log_total = logf(warp_sum(total));
    for (int r = lane_index(); r < labels; r += WARP) {
        float log_prob = scores[r] - most - log_total;
        if (r == gold) *loss = -log_prob;
        scores[r] = gradient_scale * (expf(log_prob) - (r == gold));
    }
}

// `scores` is working space. `d_chosen`, rows × width, is each row's share of its head's gradient.
// It and `d_projected` are both null if only the loss is wanted.
KERNEL(LABEL_THREADS)
biaffine_label_loss(const int* chosen_heads, const float* projected, const float* heads, int width,
                    int labels, const int* gold_labels, float gradient_scale, float* scores,
                    float* losses, float* d_projected, float* d_chosen) {
    size_t row = blockIdx.x;
    int chosen = chosen_heads[row], line = width + 1;
    size_t start = row * labels * line;
    if (chosen < 0) {
        fill_with_zeros(losses + row, 1);
        if (d_projected) fill_with_zeros(d_projected + start, labels * line);
        if (d_chosen) fill_with_zeros(d_chosen + row * width, width);
        return;
    }
    ExtendedHead head = {heads + size_t(chosen) * width, width};
    projected += start;
    scores += row * labels;
    score_labels(projected, head, labels, scores);
    __syncthreads();
    if (warp_index() == 0) {
        loss_and_gradient(scores, labels, gold_labels[row], gradient_scale, losses + row);
    }
    if (!d_projected) return;
    __syncthreads();

    const float* d_scores = scores;
    for (int k = threadIdx.x; k < width; k += LABEL_THREADS) {
        float sum = 0.0f;
#pragma unroll 8
        for (int label = 0; label < labels; label++) {
            sum += d_scores[label] * projected[label * line + k];
        }
        d_chosen[row * width + k] = sum;
    }
    for (int label = warp_index(); label < labels; label += LABEL_WARPS) {
        float d_score = d_scores[label];
        float* out = d_projected + start + label * line;
        for (int k = lane_index(); k < line; k += WARP) out[k] = d_score * head[k];
    }
}

// d_heads_j = Σ d_chosen_i over the dependents i of j. Each head gathers, so there are no atomics.
KERNEL(STRIP_THREADS)
biaffine_label_gather(const Strip* strips, const int* chosen_heads, const float* d_chosen,
                      int width, float* d_heads) {
    SHARED(MixTile, tile);
    Strip strip = strips[blockIdx.x];
    Columns columns = {width, int(blockIdx.y)};
    RowSums sums = {};
    mix(tile, strip, columns, d_chosen, sums, [&](int head, int dependent) {
        return float(chosen_heads[strip.first_row + dependent] == strip.first_row + head);
    });
    store_rows(strip, columns, sums, d_heads);
}
