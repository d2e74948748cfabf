// Label-smoothed cross-entropy, with a block for each row of logits:
//
//   loss     = log Σ exp(logit) − (1 − ε)·logit[target] − (ε / V)·Σ logit
//   gradient = softmax − ε / V − (1 − ε)·onehot(target)
//
// The first pass finds both sums. The second overwrites the logits with their gradient, so
// probabilities are never stored. It runs backwards, starting with what is still in the cache.

#include "../logits.cuh"

KERNEL(512) cross_entropy(float* all_logits, int tokens, const int* targets, float smoothing,
                          unsigned with_gradient, float* losses) {
    float* logits = all_logits + size_t(blockIdx.x) * tokens;
    int target = targets[blockIdx.x];
    // Read before the reductions' barriers, after which another thread overwrites it.
    float target_logit = logits[target];

    float sum = 0.0f, spread = smoothing / tokens;
    float normaliser = log_normaliser(logits, tokens, [&](float logit, int) { sum += logit; });
    sum = block_sum(sum);
    if (threadIdx.x == 0) {
        losses[blockIdx.x] = normaliser - (1.0f - smoothing) * target_logit - spread * sum;
    }
    if (!with_gradient) return;

    for (int last = tokens - 1 - threadIdx.x; last >= 0; last -= LOGITS_AT_ONCE * blockDim.x) {
        float values[LOGITS_AT_ONCE];
#pragma unroll
        for (int i = 0; i < LOGITS_AT_ONCE; i++) {
            int token = last - i * blockDim.x;
            values[i] = token >= 0 ? logits[token] : 0.0f;
        }
#pragma unroll
        for (int i = 0; i < LOGITS_AT_ONCE; i++) {
            int token = last - i * blockDim.x;
            float expected = spread + (token == target ? 1.0f - smoothing : 0.0f);
            if (token >= 0) logits[token] = fast_exp(values[i] - normaliser) - expected;
        }
    }
}
