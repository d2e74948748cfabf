// One sentence's queries, and the keys that they attend to.
#pragma once

struct Span {
    int first_query, queries, first_key, keys;
};
