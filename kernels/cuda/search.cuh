// A search whose whole state is on the device.
//
// Every sentence has the same number of decoder rows in every step, so a step's launches never
// change and can be replayed as a graph. The last kernel of a step reads the decoder's choices and
// writes the next step's inputs. A sentence that is over keeps its inputs, and is ignored.
#pragma once

#include "logits.cuh"
#include "span.cuh"

// A token of a hypothesis. Node n belongs to row n of the key/value cache.
struct Node {
    Candidate choice;
    int parent;
};

struct Sentence {
    // The source from the prompt's last token on, without </s>.
    int first_source, source_length;
    // The most tokens that the decoder reads.
    int limit;
    // Tokens in a hypothesis, the prompt included, and how many of them the cache holds.
    int length, cached;
    // Where the source would go on if the last tokens were copies.
    int place;
    // Hypotheses still growing, and ones that have ended.
    int live, ended;
};

// A sentence starts with the prompt's own length, which may be less.
constexpr int LONGEST_PROMPT = 2;

struct Search {
    Sentence* sentences;
    const int* sources;
    Node* nodes;
    // The last node of each hypothesis that has ended: room for 2 × width in each sentence.
    Node* endings;
    // Each beam's log-probability.
    float* totals;

    // The decoder's inputs.
    int *tokens, *positions, *new_rows, *key_rows;
    Span* spans;

    // Decoder rows for each sentence: its beams, or its last token and the draft.
    int width;
    // Cache rows for each hypothesis.
    int capacity;
    int prompt[LONGEST_PROMPT], end_token;
    // The model's number for the first position.
    int first_position;
};
