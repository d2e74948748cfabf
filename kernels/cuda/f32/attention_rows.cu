// Attention in f32, with a warp for each query. It also reads the decoder's cache at every
// precision: a beam has one query, too few for a tensor-core tile, and its own list of cache rows,
// so that nothing moves when beams reorder.
//
// The warp takes 32 keys at a time. To score them, each lane has a key; to mix their values, each
// lane has every 32nd column. A query's result does not depend on the other queries.

#include "../attention.cuh"

// Heads are at most 128 wide.
constexpr int COLUMNS_PER_LANE = 4;

// One head's columns of a matrix.
struct Head {
    size_t first_column;
    int stride, width;

    DEVICE Head(const Attention& attention)
        : first_column(own_head() * attention.head_width),
          stride(attention.width()),
          width(attention.head_width) {}

    DEVICE size_t start(int row) const { return size_t(row) * stride + first_column; }

    DEVICE float dot(const float* left, int left_row, const float* right, int right_row) const {
        const float *a = left + start(left_row), *b = right + start(right_row);
        float sum = 0.0f;
        if (width % 4) {
            for (int i = 0; i < width; i++) sum = fmaf(a[i], b[i], sum);
            return sum;
        }
#pragma unroll 4
        for (int i = 0; i < width; i += 4) {
            float4 x = load_vector<float4>(a + i), y = load_vector<float4>(b + i);
            sum = fmaf(x.x, y.x, fmaf(x.y, y.y, fmaf(x.z, y.z, fmaf(x.w, y.w, sum))));
        }
        return sum;
    }
};

// A weighted sum of rows, spread over the warp.
struct Mixture {
    float sums[COLUMNS_PER_LANE] = {};

    DEVICE void scale(float factor) {
#pragma unroll
        for (float& sum : sums) sum *= factor;
    }

    // Each of the first `count` lanes names a row and its weight.
    DEVICE void add(const Head& head, const float* matrix, int row, float weight, int count) {
#pragma unroll 4
        for (int lane = 0; lane < min(count, WARP); lane++) {
            const float* values = matrix + head.start(shuffle(row, lane));
            float factor = shuffle(weight, lane);
#pragma unroll
            for (int i = 0; i < COLUMNS_PER_LANE; i++) {
                int column = lane_index() + i * WARP;
                if (column < head.width) sums[i] = fmaf(factor, values[column], sums[i]);
            }
        }
    }

    DEVICE void store(const Head& head, float* matrix, int row, float factor) const {
#pragma unroll
        for (int i = 0; i < COLUMNS_PER_LANE; i++) {
            int column = lane_index() + i * WARP;
            if (column < head.width) matrix[head.start(row) + column] = factor * sums[i];
        }
    }
};

KERNEL(128) attention_rows(Attention attention, float* out) {
    Span span = attention.spans[blockIdx.x];
    int query = blockIdx.z, query_row = span.first_query + query;
    if (own_head() >= attention.heads || query >= span.queries) return;
    Head head(attention);
    int visible = attention.visible_keys(span, query);

    OnlineSoftmax softmax;
    Mixture mixture;
    for (int first = 0; first < visible; first += WARP) {
        int key = first + lane_index(), row = span.first_key + key;
        float own_score = minus_infinity();
        if (key < visible) {
            if (attention.key_rows) row = attention.key_rows[row];
            float product = head.dot(attention.queries, query_row, attention.keys, row);
            own_score = attention.score(span, query, key, product);
        }
        mixture.scale(softmax.raise_to(warp_max(own_score)));
        mixture.add(head, attention.values, row, softmax.weigh(own_score), visible - first);
    }
    mixture.store(head, out, query_row, softmax.normaliser<WARP>());
}

// One query and one key: the score, and the loss's slope dp against the key's weight.
struct Pair {
    float score = minus_infinity(), slope = 0.0f;

    DEVICE Pair(const Attention& attention, const float* d_out, const Span& span, int query, int key) {
        if (query >= span.queries || key >= attention.visible_keys(span, query)) return;
        Head head(attention);
        int query_row = span.first_query + query, key_row = span.first_key + key;
        float product = head.dot(attention.queries, query_row, attention.keys, key_row);
        score = attention.score(span, query, key, product);
        slope = head.dot(d_out, query_row, attention.values, key_row);
    }

    DEVICE float weight(SoftmaxSummary row) const { return fast_exp(score - row.log_normaliser); }
    DEVICE float d_score(SoftmaxSummary row) const { return weight(row) * (slope - row.mean_slope); }
};

KERNEL(128) attention_rows_backward_queries(Attention attention, AttentionGradients gradients) {
    Span span = attention.spans[blockIdx.x];
    int query = blockIdx.z, query_row = span.first_query + query;
    if (own_head() >= attention.heads || query >= span.queries) return;
    Head head(attention);
    int visible = attention.visible_keys(span, query);

    OnlineSoftmax softmax;
    float weighted_slopes = 0.0f;
    for (int first = 0; first < visible; first += WARP) {
        Pair pair(attention, gradients.d_out, span, query, first + lane_index());
        weighted_slopes *= softmax.raise_to(warp_max(pair.score));
        weighted_slopes += softmax.weigh(pair.score) * pair.slope;
    }
    SoftmaxSummary summary = softmax.summarise<WARP>(weighted_slopes);
    if (lane_index() == 0) gradients.summaries[query_row * attention.heads + own_head()] = summary;

    Mixture d_query;
    for (int first = 0; first < visible; first += WARP) {
        int key = first + lane_index();
        Pair pair(attention, gradients.d_out, span, query, key);
        d_query.add(head, attention.keys, span.first_key + key, pair.d_score(summary), visible - first);
    }
    d_query.store(head, gradients.queries, query_row, attention.scale);
}

// The roles turn around: a warp for each key, and a lane for each query.
KERNEL(128) attention_rows_backward_keys(Attention attention, AttentionGradients gradients) {
    Span span = attention.spans[blockIdx.x];
    int key = blockIdx.z;
    if (own_head() >= attention.heads || key >= span.keys) return;
    Head head(attention);

    Mixture d_key, d_value;
    for (int first = 0; first < span.queries; first += WARP) {
        int query = first + lane_index(), row = span.first_query + min(query, span.queries - 1);
        SoftmaxSummary summary = gradients.summaries[row * attention.heads + own_head()];
        Pair pair(attention, gradients.d_out, span, query, key);
        d_key.add(head, attention.queries, row, pair.d_score(summary), span.queries - first);
        d_value.add(head, gradients.d_out, row, pair.weight(summary), span.queries - first);
    }
    d_key.store(head, gradients.keys, span.first_key + key, attention.scale);
    d_value.store(head, gradients.values, span.first_key + key, 1.0f);
}

// A warp for each row of the bias, and a lane for each query. The scores that share a value of the
// bias lie on one diagonal, or for its first and last rows in one corner. `terms` gets a whole bias
// for each span, and their sum is its gradient.
KERNEL(128) attention_rows_backward_bias(Attention attention, AttentionGradients gradients,
                                         float* terms) {
    Span span = attention.spans[blockIdx.x];
    if (own_head() >= attention.heads) return;
    int offset = int(blockIdx.z) - attention.reach;

    float sum = 0.0f;
    for (int query = lane_index(); query < span.queries; query += WARP) {
        int diagonal = span.keys - span.queries + query + offset;
        int first = offset == -attention.reach ? 0 : max(diagonal, 0);
        int end = offset == attention.reach ? span.keys : min(diagonal + 1, span.keys);
        int row = span.first_query + query;
        SoftmaxSummary summary = gradients.summaries[row * attention.heads + own_head()];
        for (int key = first; key < end; key++) {
            sum += Pair(attention, gradients.d_out, span, query, key).d_score(summary);
        }
    }
    sum = warp_sum(sum);
    size_t row = size_t(blockIdx.x) * (2 * attention.reach + 1) + blockIdx.z;
    if (lane_index() == 0) terms[row * attention.heads + own_head()] = sum;
}
