// Attention on tensor cores, with a warp for each 16 queries of one head: self, causal and cross.
//
// The warp takes 16 keys at a time through an online softmax, so scores exist only in registers.
// Products are in bf16 with f32 sums; the softmax is in f32. Tiles start at a sentence's first key,
// so a query's result does not depend on the other sentences.

#include "../fragments.cuh"

DEVICE Window query_window(const Attention& attention, const Span& span, int first) {
    return Window(attention, span.first_query + first, span.queries - first);
}

DEVICE Window key_window(const Attention& attention, const Span& span, int first) {
    return Window(attention, span.first_key + first, span.keys - first);
}

DEVICE bool sees(const Attention& attention, const Span& span, int query, int key) {
    return query < span.queries && key < attention.visible_keys(span, query);
}

// This warp's queries.
struct QueryTile {
    const Attention& attention;
    Span span;
    int first;
    Window window;
    Rows rows;

    DEVICE QueryTile(const Attention& attention, Span span, int first)
        : attention(attention),
          span(span),
          first(first),
          window(query_window(attention, span, first)),
          rows(attention.queries, window) {}

    // A causal tile skips the keys after its last query.
    DEVICE int visible_keys() const {
        return attention.visible_keys(span, min(first + TILE, span.queries) - 1);
    }

    DEVICE Square scores(int first_key) const {
        Rows keys(attention.keys, key_window(attention, span, first_key));
        Square scores = rows.times_transposed(keys);
#pragma unroll
        for (int i = 0; i < Square::ENTRIES; i++) {
            int query = first + Square::row(i), key = first_key + Square::column(i);
            float score = attention.score(span, query, key, scores[i]);
            scores[i] = sees(attention, span, query, key) ? score : minus_infinity();
        }
        return scores;
    }
};

KERNEL(128) attention_tiles(Attention attention, float* out) {
    Span span = attention.spans[blockIdx.x];
    if (own_head() >= attention.heads || blockIdx.z * TILE >= span.queries) return;
    QueryTile tile(attention, span, blockIdx.z * TILE);

    OnlineSoftmax softmax[2];
    Mixtures mixtures;
    for (int first_key = 0; first_key < tile.visible_keys(); first_key += TILE) {
        Square weights = tile.scores(first_key);
#pragma unroll
        for (int side = 0; side < 2; side++) {
            mixtures.scale(side, softmax[side].raise_to(weights.row_max(side)));
        }
#pragma unroll
        for (int i = 0; i < Square::ENTRIES; i++) {
            weights[i] = softmax[Square::side(i)].weigh(weights[i]);
        }
        mixtures.add(weights, attention.values, key_window(attention, span, first_key));
    }
#pragma unroll
    for (int side = 0; side < 2; side++) mixtures.scale(side, softmax[side].normaliser<ROW_LANES>());
    mixtures.store(out, tile.window, 1.0f);
}

// With p the weights and dp = d_out·Vᵀ, the scores' gradient is ds = p·(dp − Σ p·dp).
KERNEL(128) attention_tiles_backward_queries(Attention attention, AttentionGradients gradients) {
    Span span = attention.spans[blockIdx.x];
    if (own_head() >= attention.heads || blockIdx.z * TILE >= span.queries) return;
    QueryTile tile(attention, span, blockIdx.z * TILE);
    Rows d_out(gradients.d_out, tile.window);
    auto slopes_at = [&](int first_key) {
        return d_out.times_transposed(Rows(attention.values, key_window(attention, span, first_key)));
    };

    OnlineSoftmax softmax[2];
    float weighted_slopes[2] = {};
    for (int first_key = 0; first_key < tile.visible_keys(); first_key += TILE) {
        Square scores = tile.scores(first_key), slopes = slopes_at(first_key);
#pragma unroll
        for (int side = 0; side < 2; side++) {
            weighted_slopes[side] *= softmax[side].raise_to(scores.row_max(side));
        }
#pragma unroll
        for (int i = 0; i < Square::ENTRIES; i++) {
            int side = Square::side(i);
            weighted_slopes[side] += softmax[side].weigh(scores[i]) * slopes[i];
        }
    }

    SoftmaxSummary summaries[2];
#pragma unroll
    for (int side = 0; side < 2; side++) {
        summaries[side] = softmax[side].summarise<ROW_LANES>(weighted_slopes[side]);
        int query = tile.first + Square::row(2 * side), row = span.first_query + query;
        if (query < span.queries && lane_index() % ROW_LANES == 0) {
            gradients.summaries[row * attention.heads + own_head()] = summaries[side];
        }
    }

    Mixtures d_queries;
    for (int first_key = 0; first_key < tile.visible_keys(); first_key += TILE) {
        Square scores = tile.scores(first_key), d_scores = slopes_at(first_key);
#pragma unroll
        for (int i = 0; i < Square::ENTRIES; i++) {
            SoftmaxSummary row = summaries[Square::side(i)];
            d_scores[i] = fast_exp(scores[i] - row.log_normaliser) * (d_scores[i] - row.mean_slope);
        }
        d_queries.add(d_scores, attention.keys, key_window(attention, span, first_key));
    }
    d_queries.store(gradients.queries, tile.window, attention.scale);
}

// A warp for each 16 keys. It computes the transposed scores, K·Qᵀ, which come out in the layout
// that dV = pᵀ·d_out and dK = dsᵀ·Q need.
KERNEL(128) attention_tiles_backward_keys(Attention attention, AttentionGradients gradients) {
    Span span = attention.spans[blockIdx.x];
    int first_key = blockIdx.z * TILE;
    if (own_head() >= attention.heads || first_key >= span.keys) return;
    Window own = key_window(attention, span, first_key);
    Rows keys(attention.keys, own), values(attention.values, own);

    Mixtures d_keys, d_values;
    int earliest = attention.causal ? max(first_key - (span.keys - span.queries), 0) : 0;
    for (int first = earliest; first < span.queries; first += TILE) {
        Window window = query_window(attention, span, first);
        Square weights = keys.times_transposed(Rows(attention.queries, window));
        Square d_scores = values.times_transposed(Rows(gradients.d_out, window));
#pragma unroll
        for (int i = 0; i < Square::ENTRIES; i++) {
            int query = first + Square::column(i), key = first_key + Square::row(i);
            int row = span.first_query + min(query, span.queries - 1);
            SoftmaxSummary summary = gradients.summaries[row * attention.heads + own_head()];
            float score = attention.score(span, query, key, weights[i]);
            float weight = fast_exp(score - summary.log_normaliser);
            weights[i] = sees(attention, span, query, key) ? weight : 0.0f;
            d_scores[i] = weights[i] * (d_scores[i] - summary.mean_slope);
        }
        d_values.add(weights, gradients.d_out, window);
        d_keys.add(d_scores, attention.queries, window);
    }
    d_keys.store(gradients.keys, own, attention.scale);
    d_values.store(gradients.values, own, 1.0f);
}
