// The graph convolution of DepGCN, y_i = Σ_j A_ij · φ(U_j + T[L_ij]), in one or both directions.
//
// Nearly every pair has label 0, and for those φ(U_j + T_0) does not depend on i. So with B for the
// weights of those pairs, and a list of the others as edges (i, j, label l, weight a):
//
//   y_i  = Σ_j B_ij · φ(U_j + T_0)             + Σ_edges a · φ(U_j + T_l)
//   dU_j = (Σ_i B_ij · dy_i) ⊙ φ'(U_j + T_0)   + Σ_edges a · dy_i ⊙ φ'(U_j + T_l)
//
// dT_0 is the first term of dU summed over all rows, and dT_l the second summed over l's edges.
// In the other direction i and j change places in A and L. Nothing is n × n × width.
//
// `nodes` (U) is rows × width and `labels` (T) is labels × width. `soft` holds each sentence's B,
// where pruning has left zeros for mix.cuh to skip. A block takes a strip of a sentence and 128
// columns. Edges are listed by dependent, by head and by label, so every sum is a gather: f32, in a
// fixed order, without atomics. A row's result does not depend on the other sentences.

#include "../activation.cuh"
#include "../mix.cuh"

enum Direction : unsigned { FROM_HEADS, FROM_DEPENDENTS };

struct alignas(16) Edge {
    int dependent, head, label;
    float weight;

    DEVICE int receiver(Direction way) const { return way == FROM_HEADS ? dependent : head; }
    DEVICE int sender(Direction way) const { return way == FROM_HEADS ? head : dependent; }
};

// What both directions share.
struct Gcn {
    const Strip* strips;
    const float* soft;
    // Group g is edges[starts[g]..starts[g + 1]]. There is a group for each row as a dependent,
    // then for each row as a head, then for each label.
    const Edge* edges;
    const int* starts;
    int rows, width;
    Activation activation;

    DEVICE Columns columns() const { return {width, int(blockIdx.y)}; }
};

// What one direction sends along its arcs.
struct Messages {
    const float* nodes;
    const float* labels;
    Direction way;
    Activation activation;
    Columns columns;

    DEVICE Quad value(Quad node, const Quad& label) const {
#pragma unroll
        for (int k = 0; k < QUAD; k++) node.at[k] = activate(activation, node.at[k] + label.at[k]);
        return node;
    }

    DEVICE Quad times_slope(Quad gradient, const Quad& node, const Quad& label) const {
#pragma unroll
        for (int k = 0; k < QUAD; k++) {
            gradient.at[k] *= slope(activation, node.at[k] + label.at[k]);
        }
        return gradient;
    }

    DEVICE Quad along(Edge edge) const {
        return value(columns.load(nodes, edge.sender(way)), columns.load(labels, edge.label));
    }

    DEVICE Quad gradient_along(Edge edge, const float* d_out) const {
        return times_slope(columns.load(d_out, edge.receiver(way)),
                           columns.load(nodes, edge.sender(way)), columns.load(labels, edge.label));
    }
};

// Adds a · term(edge) to each of the warp's rows for the edges that it receives going this way.
template <class Term>
DEVICE void gather_edges(Gcn graph, Strip strip, Direction way, RowSums& sums, Term term) {
    int first = strip.first_row + first_row_of_warp(strip);
    int end = min(first + ROWS_PER_WARP, strip.first_row + strip.rows);
    if (first >= end) return;
    // The rows' groups are neighbours, so one loop serves them all.
    const int* starts = graph.starts + way * graph.rows;
    for (int index = starts[first], stop = starts[end]; index < stop; index++) {
        Edge edge = graph.edges[index];
        Quad value = term(edge);
        // Indexing `sums` by a variable would move it from registers to memory.
#pragma unroll
        for (int r = 0; r < ROWS_PER_WARP; r++) {
            sums[r].add_scaled(edge.receiver(way) == first + r ? edge.weight : 0.0f, value);
        }
    }
}

DEVICE float soft_weight(Gcn graph, Strip strip, Direction way, int receiver, int sender) {
    bool from_heads = way == FROM_HEADS;
    return graph.soft[from_heads ? strip.pair(receiver, sender) : strip.pair(sender, receiver)];
}

DEVICE void receive(MixTile& tile, Gcn graph, Strip strip, Messages messages, RowSums& sums) {
    Quad unlabelled = messages.columns.load(messages.labels, 0);
    mix(tile, strip, messages.columns, messages.nodes, sums,
        [&](int i, int j) { return soft_weight(graph, strip, messages.way, i, j); },
        [&](const Quad& node) { return messages.value(node, unlabelled); });
    gather_edges(graph, strip, messages.way, sums, [&](Edge edge) { return messages.along(edge); });
}

// Both directions add to the same registers. With only one, the dependents' pointers are null.
KERNEL(STRIP_THREADS)
gcn(Gcn graph, const float* head_nodes, const float* head_labels, const float* dependent_nodes,
    const float* dependent_labels, float* out) {
    SHARED(MixTile, tile);
    Strip strip = graph.strips[blockIdx.x];
    Columns columns = graph.columns();
    Activation activation = graph.activation;
    RowSums sums = {};
    receive(tile, graph, strip, {head_nodes, head_labels, FROM_HEADS, activation, columns}, sums);
    if (dependent_nodes) {
        receive(tile, graph, strip,
                {dependent_nodes, dependent_labels, FROM_DEPENDENTS, activation, columns}, sums);
    }
    store_rows(strip, columns, sums, out);
}

// Adds up one quad from each warp, in order, and stores the total in a row of `out`.
template <int Warps>
DEVICE void store_block_sum(Quad own, Columns columns, float* out, size_t row) {
    using OneForEachThread = Quad[Warps][WARP];
    SHARED(OneForEachThread, parts);
    parts[warp_index()][lane_index()] = own;
    __syncthreads();
    if (warp_index() != 0) return;
    for (int warp = 1; warp < Warps; warp++) own.add_scaled(1.0f, parts[warp][lane_index()]);
    columns.store(out, row, own);
}

// One direction's dU, and each strip's share of dT_0 in a row of `strip_sums`.
KERNEL(STRIP_THREADS)
gcn_backward(Gcn graph, Direction way, const float* nodes, const float* labels, const float* d_out,
             float* d_nodes, float* strip_sums) {
    SHARED(MixTile, tile);
    Strip strip = graph.strips[blockIdx.x];
    Columns columns = graph.columns();
    Messages messages = {nodes, labels, way, graph.activation, columns};
    // Gradients travel against the messages.
    Direction back = way == FROM_HEADS ? FROM_DEPENDENTS : FROM_HEADS;

    RowSums sums = {};
    mix(tile, strip, columns, d_out, sums,
        [&](int i, int j) { return soft_weight(graph, strip, back, i, j); });
    Quad unlabelled = columns.load(labels, 0), d_unlabelled = {};
#pragma unroll
    for (int r = 0; r < ROWS_PER_WARP; r++) {
        int row = first_row_of_warp(strip) + r;
        Quad node = columns.load(nodes, strip.first_row + row, row < strip.rows);
        sums[r] = messages.times_slope(sums[r], node, unlabelled);
        d_unlabelled.add_scaled(1.0f, sums[r]);
    }
    gather_edges(graph, strip, back, sums,
                 [&](Edge edge) { return messages.gradient_along(edge, d_out); });
    store_rows(strip, columns, sums, d_nodes);
    store_block_sum<STRIP_WARPS>(d_unlabelled, columns, strip_sums, blockIdx.x);
}

// The commonest label's edges set the time, so a block has as many warps as it may.
constexpr int TABLE_WARPS = 32;

// One direction's dT, with a block for each label (grid x) and 128 columns (grid y). Each edge's
// term is computed again, which costs less than storing it.
KERNEL(TABLE_WARPS * WARP)
gcn_table_backward(Gcn graph, Direction way, const float* nodes, const float* labels,
                   const float* d_out, const float* strip_sums, int strips, float* d_labels) {
    int label = blockIdx.x;
    Columns columns = graph.columns();
    Messages messages = {nodes, labels, way, graph.activation, columns};
    Quad sum = {};
    for (int strip = warp_index(); label == 0 && strip < strips; strip += TABLE_WARPS) {
        sum.add_scaled(1.0f, columns.load(strip_sums, strip));
    }
    const int* group = graph.starts + 2 * graph.rows + label;
    for (int index = group[0] + warp_index(); index < group[1]; index += TABLE_WARPS) {
        Edge edge = graph.edges[index];
        sum.add_scaled(edge.weight, messages.gradient_along(edge, d_out));
    }
    store_block_sum<TABLE_WARPS>(sum, columns, d_labels, label);
}
