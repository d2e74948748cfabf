// What the attention kernels share: softmax(scale · Q·Kᵀ + bias)·V for each head of each sentence.
//
// Sentences are packed end to end, a row for each token, with the heads side by side. The grid is
// (span, group of heads, query or key tile), and each warp has one head. Warps never cooperate.
#pragma once

#include "reduce.cuh"
#include "span.cuh"

DEVICE int own_head() { return blockIdx.y * (blockDim.x / WARP) + threadIdx.x / WARP; }

struct Attention {
    const float *queries, *keys, *values;
    const Span* spans;
    // The row of each key, when keys are scattered in a cache; or null.
    const int* key_rows;
    // A column for each head, and a row for each offset of a key from its query, from −reach to
    // reach. Farther keys share the first and last rows. Or null.
    const float* bias;
    int reach;
    int heads, head_width;
    float scale;
    // A span's queries are its last positions, and none sees a later one.
    unsigned causal;

    DEVICE int width() const { return heads * head_width; }

    // From the product q·k of a span's query and key, for this warp's head.
    DEVICE float score(const Span& span, int query, int key, float product) const {
        if (!bias) return scale * product;
        int offset = min(max(key - (span.keys - span.queries + query), -reach), reach);
        return fmaf(scale, product, bias[(reach + offset) * heads + own_head()]);
    }

    DEVICE int visible_keys(const Span& span, int query) const {
        return causal ? span.keys - span.queries + query + 1 : span.keys;
    }
};

// The forward pass saves nothing. The queries' backward kernel recomputes these for each query and
// head, and leaves them for the keys' kernel. Neither needs atomics.
struct SoftmaxSummary {
    float log_normaliser;
    // Σ p·dp, the part of dp that the softmax removes.
    float mean_slope;
};

struct AttentionGradients {
    const float* d_out;
    SoftmaxSummary* summaries;
    float *queries, *keys, *values;
};

// A softmax that sees its scores a few at a time (Milakov and Gimelshein, 2018).
struct OnlineSoftmax {
    // Finite, so that a row with no visible key yet gives weights of zero and not NaN.
    float most = -3e38f;
    // This lane's share of Σ exp(score − most).
    float total = 0.0f;

    // Returns the factor by which sums of earlier weights shrink.
    DEVICE float raise_to(float score) {
        float earlier = most;
        most = fmaxf(most, score);
        float shrink = fast_exp(earlier - most);
        total *= shrink;
        return shrink;
    }

    DEVICE float weigh(float score) {
        float weight = fast_exp(score - most);
        total += weight;
        return weight;
    }

    // One over the total of the lanes that share the row, or zero for a fully masked row.
    template <int Lanes> DEVICE float normaliser() const {
        float sum = warp_reduce<Lanes>(Sum{total}).value;
        return sum == 0.0f ? 0.0f : 1.0f / sum;
    }

    template <int Lanes> DEVICE SoftmaxSummary summarise(float weighted_slopes) const {
        float inverse = normaliser<Lanes>();
        return {inverse == 0.0f ? 0.0f : most - logf(inverse),
                warp_reduce<Lanes>(Sum{weighted_slopes}).value * inverse};
    }
};
