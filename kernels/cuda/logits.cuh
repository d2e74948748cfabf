// One pass of a block over a row of logits, for the loss and for the choice of tokens.
#pragma once

#include "reduce.cuh"

// Loads in flight on each thread. They also share one rescaling of the running sum.
constexpr int LOGITS_AT_ONCE = 8;

struct Candidate {
    int token;
    float log_prob;
};

// Returns log Σ exp(logit), and shows `visit` this thread's logits with their tokens, in order.
template <class Visit> DEVICE float log_normaliser(const float* logits, int tokens, Visit visit) {
    float most = -3e38f, total = 0.0f;
    for (int first = threadIdx.x; first < tokens; first += LOGITS_AT_ONCE * blockDim.x) {
        float values[LOGITS_AT_ONCE], earlier = most;
#pragma unroll
        for (int i = 0; i < LOGITS_AT_ONCE; i++) {
            int token = first + i * blockDim.x;
            values[i] = token < tokens ? logits[token] : minus_infinity();
            most = fmaxf(most, values[i]);
        }
        total *= fast_exp(earlier - most);
#pragma unroll
        for (int i = 0; i < LOGITS_AT_ONCE; i++) {
            int token = first + i * blockDim.x;
            total += fast_exp(values[i] - most);
            if (token < tokens) visit(values[i], token);
        }
    }
    float overall = block_max(most);
    return overall + logf(block_sum(total * fast_exp(most - overall)));
}
