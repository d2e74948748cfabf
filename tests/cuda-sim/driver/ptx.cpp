#include "ptx.hpp"

#include <cstring>
#include <string_view>

#include "error.hpp"

namespace sim {

namespace {

// Splits at spaces, commas and square brackets, and skips comments.
class Words {
    const char* rest;

public:
    explicit Words(const char* source) : rest(source) {}

    // Empty at the end.
    std::string_view next() {
        for (;;) {
            rest += strspn(rest, " \t\r\n,[]");
            if (strncmp(rest, "//", 2) != 0) break;
            rest += strcspn(rest, "\n");
        }
        size_t length = strcspn(rest, " \t\r\n,[](){");
        if (length == 0 && *rest) length = 1;
        rest += length;
        return {rest - length, length};
    }

    std::string_view peek() const { return Words(*this).next(); }
    bool at_number() const { return isdigit(*peek().data()); }
    size_t number() { return atol(next().data()); }
};

// `.u64 name`, `.u64 .ptr .align 4 name` or `.align 8 .b8 name[24]`.
PtxParameter parse_parameter(Words& words, size_t first_free_byte) {
    size_t alignment = 0;
    if (words.peek() == ".align") {
        words.next();
        alignment = words.number();
    }
    std::string type(words.next());
    size_t size = type.size() > 2 ? atol(&type[2]) / 8 : 0;
    if (size == 0) throw Error{INVALID_PTX, "unknown parameter type " + type};
    if (alignment == 0) alignment = size;
    // Up to and including the name.
    while (words.at_number() || words.peek().starts_with('.')) words.next();
    words.next();

    char kind = type[1] == 'f' ? 'f' : 'i';
    if (words.at_number()) {
        size *= words.number();
        kind = 's';
    }
    return {(first_free_byte + alignment - 1) / alignment * alignment, size, alignment, kind};
}

// From after the name to the start of the body.
PtxEntry parse_entry(Words& words) {
    PtxEntry entry;
    for (auto word = words.next(); word != "{"; word = words.next()) {
        if (word.empty()) throw Error{INVALID_PTX, "an entry has no body"};
        if (word == ".param") {
            PtxParameter parameter = parse_parameter(words, entry.argument_bytes);
            entry.parameters.push_back(parameter);
            entry.argument_bytes = parameter.offset + parameter.size;
        } else if (word == ".maxntid") {
            entry.max_threads = 1;
            while (words.at_number()) entry.max_threads *= words.number();
        }
    }
    return entry;
}

}  // namespace

Ptx parse_ptx(const char* source) {
    Ptx ptx;
    Words words(source);
    for (auto word = words.next(); !word.empty(); word = words.next()) {
        if (word == ".version") {
            // PTX 7.0 came with CUDA 11.0, and 8.4 with 12.4.
            int major = 0, minor = 0;
            sscanf(std::string(words.next()).c_str(), "%d.%d", &major, &minor);
            ptx.oldest_driver = (major + 4) * 1000 + minor * 10;
        } else if (word == ".target") {
            sscanf(std::string(words.next()).c_str(), "sm_%d", &ptx.target);
        } else if (word == ".entry") {
            std::string name(words.next());
            ptx.entries[name] = parse_entry(words);
        }
    }
    if (!ptx.oldest_driver || !ptx.target) throw Error{INVALID_PTX, "no .version or no .target"};
    return ptx;
}

}  // namespace sim
