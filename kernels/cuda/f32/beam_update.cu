// One step of beam search, with a warp for each sentence.
//
// Each beam's 2 × width choices are sorted, so the best extensions come from merging those lists.
// One that ends the sentence finishes if it is among the first `width`, and the best `width` others
// go on. A beam names its keys by following its parents, so the cache is never reordered.

#include "../search.cuh"

constexpr int MAX_WIDTH = 64;

DEVICE int node_at(const Search& search, int position, int beam) {
    return (blockIdx.x * search.capacity + position) * search.width + beam;
}

DEVICE void extend(const Search& search, Sentence& sentence, const Candidate* choices) {
    struct Parent {
        float total;
        int choices_used;
    };
    using Parents = Parent[MAX_WIDTH];
    SHARED(Parents, parents);
    int width = search.width, first_row = blockIdx.x * width, parent_count = sentence.live;
    for (int beam = lane_index(); beam < parent_count; beam += WARP) {
        parents[beam] = {search.totals[first_row + beam], 0};
    }
    auto next_choice = [&](int beam) {
        return choices[(first_row + beam) * 2 * width + parents[beam].choices_used];
    };

    sentence.live = 0;
    for (int rank = 0; rank < 2 * width && sentence.live < width; rank++) {
        __syncwarp();
        Best best = Best::none();
        for (int beam = lane_index(); beam < parent_count; beam += WARP) {
            best = best.with({parents[beam].total + next_choice(beam).log_prob, beam});
        }
        best = warp_reduce(best);
        // Only NaN is left.
        if (best.index >= parent_count) break;
        Node node = {next_choice(best.index), node_at(search, sentence.length - 1, best.index)};
        __syncwarp();

        bool writes = lane_index() == 0;
        if (writes) parents[best.index].choices_used++;
        if (node.choice.token != search.end_token && sentence.length < sentence.limit) {
            if (writes) search.nodes[node_at(search, sentence.length, sentence.live)] = node;
            if (writes) search.totals[first_row + sentence.live] = best.value;
            sentence.live++;
        } else if (rank < width) {
            if (writes) search.endings[2 * first_row + sentence.ended] = node;
            sentence.ended++;
        }
    }
    if (sentence.ended >= width) sentence.live = 0;
    sentence.length++;
}

// With no `choices`, it prepares the first step.
KERNEL(32) beam_update(Search search, const Candidate* choices) {
    Sentence sentence = search.sentences[blockIdx.x];
    if (!sentence.live) return;
    int first_row = blockIdx.x * search.width;
    if (choices) {
        if (++sentence.cached == sentence.length) extend(search, sentence, choices);
    } else if (lane_index() == 0) {
        search.nodes[node_at(search, 0, 0)] = {{search.prompt[0], 0.0f}, -1};
        Node opening = {{search.prompt[1], 0.0f}, node_at(search, 0, 0)};
        if (sentence.length > 1) search.nodes[node_at(search, 1, 0)] = opening;
        search.totals[first_row] = 0.0f;
    }
    // The new nodes are visible, and everyone has read the old state.
    __syncwarp();
    if (lane_index() == 0) search.sentences[blockIdx.x] = sentence;
    if (!sentence.live) return;

    int position = sentence.cached;
    for (int beam = lane_index(); beam < search.width; beam += WARP) {
        int row = first_row + beam, first_key = row * search.capacity;
        // A row without a beam repeats the first beam's work, in a cache row of its own.
        int node = node_at(search, position, beam < sentence.live ? beam : 0);
        search.tokens[row] = search.nodes[node].choice.token;
        search.positions[row] = search.first_position + position;
        search.new_rows[row] = node_at(search, position, beam);
        search.spans[row] = {row, 1, first_key, position + 1};
        for (int key = position; key >= 0; key--) {
            search.key_rows[first_key + key] = node;
            node = search.nodes[node].parent;
        }
    }
}
