// Biaffine arc scores, with their mask, softmax, loss and gradient.
//
//   score(i, j) = [d_i; 1]ᵀ U h_j = p_i · h_j    for dependent i and head j of one sentence
//   loss_i      = −log softmax_j(score(i, j))[gold head of i]
//
// The matrix product has already made p = [d; 1]ᵀU. `projected` and `heads` are rows × width, with
// sentences end to end. `pairs` holds each sentence's n × n matrix, so padding is never computed.
//
// A block scores a strip of 32 dependents against 32 heads at a time, staging 128 columns of both
// in shared memory. A warp has four dependents and a lane has one head, so a softmax is a warp
// reduction. Sums are f32 and in a fixed order, and nothing depends on the other sentences.

#include "../mix.cuh"

struct ScoreTile {
    Quad dependents[STRIP_ROWS][WARP];
    // Each lane reads a row of its own. The extra quad moves those rows to different banks.
    Quad heads[WARP][WARP + 1];
};

// The scores of this warp's dependents for head `first_head + lane`.
DEVICE Quad score_tile(Strip strip, int first_head, const float* projected, const float* heads,
                       int width) {
    SHARED(ScoreTile, tile);
    int lane = lane_index(), own = ROWS_PER_WARP * warp_index();
    Quad scores = {};
    for (Columns columns = {width, 0}; columns.tile * TILE_COLUMNS < width; columns.tile++) {
#pragma unroll
        for (int r = 0; r < ROWS_PER_WARP; r++) {
            int dependent = strip.offset + own + r, head = first_head + own + r;
            tile.dependents[own + r][lane] =
                columns.load(projected, strip.first_row + dependent, dependent < strip.rows);
            tile.heads[own + r][lane] =
                columns.load(heads, strip.first_row + head, head < strip.rows);
        }
        __syncthreads();
        if (first_row_of_warp(strip) < strip.rows) {
#pragma unroll 8
            for (int quad = 0; quad < WARP; quad++) {
                Quad head = tile.heads[lane][quad];
#pragma unroll
                for (int r = 0; r < ROWS_PER_WARP; r++) {
                    Quad dependent = tile.dependents[own + r][quad];
#pragma unroll
                    for (int k = 0; k < QUAD; k++) scores.at[r] += dependent.at[k] * head.at[k];
                }
            }
        }
        __syncthreads();
    }
    return scores;
}

// Replaces a row of scores with log-probabilities. A fully masked row stays at −∞.
DEVICE void log_softmax(float* scores, int count) {
    float most = -3.0e38f, total = 0.0f;
    for (int j = lane_index(); j < count; j += WARP) most = fmaxf(most, scores[j]);
    most = warp_max(most);
    for (int j = lane_index(); j < count; j += WARP) total += expf(scores[j] - most);
    total = warp_sum(total);
    float log_total = total == 0.0f ? 0.0f : logf(total);
    for (int j = lane_index(); j < count; j += WARP) scores[j] = scores[j] - most - log_total;
}

// Leaves the strip's log-probabilities in `pairs`. Here and afterwards, column j is touched only by
// lane j % 32 of the row's warp, so these passes over memory need no barrier.
DEVICE void find_log_probs(Strip strip, const unsigned* may_be_head, const float* projected,
                           const float* heads, int width, float* pairs) {
    int first = first_row_of_warp(strip);
    for (int first_head = 0; first_head < strip.rows; first_head += WARP) {
        Quad scores = score_tile(strip, first_head, projected, heads, width);
        int head = first_head + lane_index();
        if (head >= strip.rows) continue;
        bool masked = may_be_head && !may_be_head[strip.first_row + head];
#pragma unroll
        for (int r = 0; r < ROWS_PER_WARP; r++) {
            if (first + r >= strip.rows) break;
            pairs[strip.pair(first + r, head)] = masked ? minus_infinity() : scores.at[r];
        }
    }
    for (int row = first; row < min(first + ROWS_PER_WARP, strip.rows); row++) {
        log_softmax(pairs + strip.pair(row, 0), strip.rows);
    }
}

// `may_be_head` has a flag for each row, or is null if any row may be.
KERNEL(STRIP_THREADS)
biaffine_arc_log_probs(const Strip* strips, const unsigned* may_be_head, const float* projected,
                       const float* heads, int width, float* log_probs) {
    find_log_probs(strips[blockIdx.x], may_be_head, projected, heads, width, log_probs);
}

// Writes each row's loss, and d_scores = gradient_scale · (softmax − onehot). `gold_heads` holds
// row numbers. A row whose gold head is −1 or masked gets zeros.
KERNEL(STRIP_THREADS)
biaffine_arc_loss(const Strip* strips, const unsigned* may_be_head, const float* projected,
                  const float* heads, int width, const int* gold_heads, float gradient_scale,
                  float* losses, float* d_scores) {
    Strip strip = strips[blockIdx.x];
    find_log_probs(strip, may_be_head, projected, heads, width, d_scores);
    int first = first_row_of_warp(strip);
    for (int row = first; row < min(first + ROWS_PER_WARP, strip.rows); row++) {
        int gold = gold_heads[strip.first_row + row];
        bool counts = gold >= 0 && (!may_be_head || may_be_head[gold]);
        if (!counts && lane_index() == 0) losses[strip.first_row + row] = 0.0f;
        for (int head = lane_index(); head < strip.rows; head += WARP) {
            float& value = d_scores[strip.pair(row, head)];
            bool is_gold = counts && strip.first_row + head == gold;
            if (is_gold) losses[strip.first_row + row] = -value;
            value = counts ? gradient_scale * (expf(value) - is_gold) : 0.0f;
        }
    }
}

// d_projected = d_scores · heads where grid z is 0, and d_heads = d_scoresᵀ · projected where it is
// 1. Both gather, as mix.cuh describes, so neither needs atomics.
KERNEL(STRIP_THREADS)
biaffine_arc_backward(const Strip* strips, const float* projected, const float* heads, int width,
                      const float* d_scores, float* d_projected, float* d_heads) {
    SHARED(MixTile, tile);
    Strip strip = strips[blockIdx.x];
    Columns columns = {width, int(blockIdx.y)};
    bool for_heads = blockIdx.z == 1;
    RowSums sums = {};
    mix(tile, strip, columns, for_heads ? projected : heads, sums,
        [&](int i, int j) { return d_scores[for_heads ? strip.pair(j, i) : strip.pair(i, j)]; });
    store_rows(strip, columns, sums, for_heads ? d_heads : d_projected);
}
