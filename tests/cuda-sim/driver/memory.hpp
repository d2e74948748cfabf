// Memory that shows its misuse: poisoned when fresh, fenced by guards, and never reused.
#pragma once

#include <cstddef>
#include <map>
#include <string>

namespace sim {

// Fills with a NaN, whether read as f32 or bf16, that is also far too large for an index.
void poison(void* start, size_t bytes);

// The buffer ends within 16 bytes of an unmapped page, so that reading past it faults. What is left
// of its pages on either side holds a pattern that a write would disturb.
struct Buffer {
    char* start;
    size_t bytes;
    int device;

    bool guards_are_intact() const;
};

// A stretch of address space that is handed out once, so that a stale pointer always faults.
class Arena {
public:
    explicit Arena(size_t capacity);

    const Buffer& allocate(size_t bytes, int device = 0);
    void release(const Buffer& buffer);
    void release_all(int device);
    size_t bytes_in_use(int device) { return in_use[device]; }

    bool contains(const void* address) const {
        return size_t(static_cast<const char*>(address) - base) < capacity;
    }
    // The live buffer that holds the whole range, if any. An empty range may be at its end.
    const Buffer* find(const void* address, size_t bytes) const;
    // Says where a bad address is, for a message.
    std::string locate(const void* address) const;

private:
    char* base;
    size_t capacity, used;
    std::map<const char*, Buffer> live;
    std::map<int, size_t> in_use;
};

Arena& global_memory();
Arena& shared_memory();

}  // namespace sim
