// The k likeliest tokens of each row of logits, best first, with a block for each row.
//
// Each thread owns every 256th token, and finds its best in the pass that normalises the row. Then,
// k times, the block picks the best of those. Only the winner's share has to be read again, and the
// whole block does that together: one load a thread, for a vocabulary of 65,536.

#include "../logits.cuh"

// `own` is the best of this thread's share of the row.
DEVICE void pick(const float* logits, int tokens, float normaliser, Best own, int k,
                 Candidate* out) {
    for (int rank = 0; rank < k; rank++) {
        Best winner = block_reduce(own);
        // A row of NaN has no winner. Its token must still be one that can be embedded.
        int token = min(winner.index, tokens - 1), owner = token % blockDim.x;
        if (threadIdx.x == 0) out[blockIdx.x * k + rank] = {token, winner.value - normaliser};
        if (rank + 1 == k) break;

        Best next = Best::none();
        for (int i = owner + threadIdx.x * blockDim.x; i < tokens; i += blockDim.x * blockDim.x) {
            Best candidate = {logits[i], i};
            if (winner.beats(candidate)) next = next.with(candidate);
        }
        next = block_reduce(next);
        if (threadIdx.x == owner) own = next;
    }
}

KERNEL(256) top_k(const float* all_logits, int tokens, int k, Candidate* out) {
    const float* logits = all_logits + size_t(blockIdx.x) * tokens;
    Best own = Best::none();
    float normaliser = log_normaliser(logits, tokens, [&](float logit, int token) {
        own = own.with({logit, token});
    });
    pick(logits, tokens, normaliser, own, k, out);
}

// The same for the mean of several models' probabilities. Their logits lie `stride` apart, and are
// overwritten. The mean is taken relative to its largest term, so equal terms give just that term.
KERNEL(256) ensemble_top_k(float* all_logits, size_t stride, int members, int tokens, int k,
                           Candidate* out) {
    float* first = all_logits + size_t(blockIdx.x) * tokens;
    for (int member = 0; member < members; member++) {
        float* logits = first + member * stride;
        float normaliser = log_normaliser(logits, tokens, [](float, int) {});
        for (int token = threadIdx.x; token < tokens; token += blockDim.x) {
            logits[token] -= normaliser;
        }
    }

    Best own = Best::none();
    for (int token = threadIdx.x; token < tokens; token += blockDim.x) {
        float most = minus_infinity(), sum = 0.0f;
        for (int member = 0; member < members; member++) {
            most = fmaxf(most, first[member * stride + token]);
        }
        for (int member = 0; member < members; member++) {
            sum += fast_exp(first[member * stride + token] - most);
        }
        first[token] = most + logf(sum / members);
        own = own.with({first[token], token});
    }
    // Other threads read these means only after the barriers of the first pick.
    pick(first, tokens, 0.0f, own, k, out);
}
