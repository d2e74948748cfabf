// The k likeliest tokens of each row of logits, best first, with a block for each row.
//
// Each thread owns every 256th token, and finds its best in the pass that normalises the row. Then,
// k times, the block picks the best of those. Only the winner's share has to be read again, and the
// whole block does that together: one load a thread, for a vocabulary of 65,536.

#include "../logits.cuh"

KERNEL(256) top_k(const float* all_logits, int tokens, int k, Candidate* out) {
    const float* logits = all_logits + size_t(blockIdx.x) * tokens;
    Best own = Best::none();
    float normaliser = log_normaliser(logits, tokens, [&](float logit, int token) {
        own = own.with({logit, token});
    });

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
