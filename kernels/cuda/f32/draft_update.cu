// One step of greedy search with the source as its draft, with a warp for each sentence.
//
// The decoder has read the last chosen token and a guess at those after it. Its choices stand for
// as long as the guess was right, so the output is exactly greedy search's.

#include "../search.cuh"

// Output tokens compared when finding the place in the source again.
constexpr int CONTEXT = 3;

// Keeps the choices up to the first that departs from the draft, that one included.
DEVICE void accept(const Search& search, Sentence& sentence, const Candidate* choices) {
    int first_row = blockIdx.x * search.width, first_node = blockIdx.x * search.capacity;
    int unread = sentence.length - sentence.cached;
    if (unread > search.width) {
        sentence.cached += search.width;
        return;
    }
    for (int row = unread - 1; row < search.width; row++) {
        int at = first_node + sentence.length++;
        Node node = {choices[first_row + row], at - 1};
        if (lane_index() == 0) search.nodes[at] = node;
        sentence.place++;
        if (node.choice.token == search.end_token || sentence.length > sentence.limit) {
            if (lane_index() == 0) search.endings[2 * first_row] = node;
            sentence.live = 0;
            sentence.ended = 1;
            break;
        }
        if (row + 1 < search.width && search.tokens[first_row + row + 1] != node.choice.token) break;
    }
    sentence.cached = sentence.length - 1;
}

// The place in the source that best matches the end of the output. A match has to be longer the
// farther it is, since common words recur by chance.
DEVICE int find_place(const Sentence& sentence, const int* source, const Node* output) {
    Best best = Best::none();
    for (int place = 1 + lane_index(); place <= sentence.source_length; place += WARP) {
        int matching = 0, most = min(CONTEXT, min(place, sentence.length));
        while (matching < most &&
               source[place - 1 - matching] == output[sentence.length - 1 - matching].choice.token) {
            matching++;
        }
        int distance = max(place - sentence.place, sentence.place - place);
        if (matching > 0) best = best.with({float(4 * matching - distance), place});
    }
    best = warp_reduce(best);
    return best.value >= 0.0f ? best.index : sentence.place;
}

// With no `choices`, it prepares the first step.
KERNEL(32) draft_update(Search search, const Candidate* choices) {
    Sentence sentence = search.sentences[blockIdx.x];
    if (!sentence.live) return;
    int first_row = blockIdx.x * search.width, first_node = blockIdx.x * search.capacity;
    Node* output = search.nodes + first_node;
    if (choices) {
        accept(search, sentence, choices);
    } else {
        if (lane_index() == 0) {
            output[0] = {{search.prompt[0], 0.0f}, -1};
            if (sentence.length > 1) output[1] = {{search.prompt[1], 0.0f}, first_node};
        }
        for (int i = lane_index(); i < search.capacity; i += WARP) {
            search.key_rows[first_node + i] = first_node + i;
        }
    }
    // The new nodes are visible, and everyone has read the old draft and state.
    __syncwarp();

    if (sentence.live) {
        const int* source = search.sources + sentence.first_source;
        sentence.place = find_place(sentence, source, output);
        for (int row = lane_index(); row < search.width; row += WARP) {
            int position = sentence.cached + row;
            // Rows past the source's end or the limit are filler, which need only be valid.
            int guessed = min(sentence.place + position - sentence.length, sentence.source_length - 1);
            search.tokens[first_row + row] =
                position < sentence.length ? output[position].choice.token : source[guessed];
            search.positions[first_row + row] =
                search.first_position + min(position, sentence.limit - 1);
            search.new_rows[first_row + row] = first_node + position;
        }
        if (lane_index() == 0) {
            int keys = sentence.cached + search.width;
            search.spans[blockIdx.x] = {first_row, search.width, first_node, keys};
        }
    }
    if (lane_index() == 0) search.sentences[blockIdx.x] = sentence;
}
