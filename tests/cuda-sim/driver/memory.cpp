#include "memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <cwchar>

#include "error.hpp"

namespace sim {

constexpr size_t PAGE = 4096;
// Wide enough that an overrun by a whole row of a vocabulary-sized matrix still lands in it.
constexpr size_t GAP = 256 << 10;
// Signalling NaNs: even `x += 0` changes them.
constexpr wchar_t POISON = 0x7fa57fa5, GUARD = 0x7f9b7f9b;

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static char* first_page(const Buffer& buffer) {
    return buffer.start - reinterpret_cast<uintptr_t>(buffer.start) % PAGE;
}

static void* reserve(void* at, size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at ? MAP_FIXED : 0);
    return mmap(at, bytes, PROT_NONE, flags, -1, 0);
}

static const char* page_of_guards() {
    static wchar_t page[PAGE / sizeof(wchar_t)];
    if (!page[0]) wmemset(page, GUARD, PAGE / sizeof(wchar_t));
    return reinterpret_cast<const char*>(page);
}

void poison(void* start, size_t bytes) {
    wmemset(static_cast<wchar_t*>(start), POISON, bytes / sizeof POISON);
    memcpy(static_cast<char*>(start) + bytes - bytes % 4, &POISON, bytes % 4);
}

bool Buffer::guards_are_intact() const {
    char* page = first_page(*this);
    return memcmp(page, page_of_guards(), start - page) == 0 &&
           memcmp(start + bytes, page_of_guards() + bytes % 16, round_up(bytes, 16) - bytes) == 0;
}

// The first sixteenth stays empty, for negative indices to land in.
Arena::Arena(size_t capacity) : capacity(capacity), used(capacity / 16) {
    base = static_cast<char*>(reserve(nullptr, capacity));
    if (base == MAP_FAILED) throw Error{OUT_OF_MEMORY, "cannot reserve address space"};
}

const Buffer& Arena::allocate(size_t bytes, int device) {
    size_t mapped = round_up(bytes, PAGE), padded = round_up(bytes, 16);
    char* page = base + used;
    if (mapped + GAP > capacity - used || mprotect(page, mapped, PROT_READ | PROT_WRITE) != 0) {
        throw Error{OUT_OF_MEMORY, text("the host cannot map %zu more bytes", bytes)};
    }
    used += mapped + GAP;
    in_use[device] += bytes;
    char* start = page + mapped - padded;
    memcpy(page, page_of_guards(), start - page);
    poison(start, bytes);
    memcpy(start + bytes, page_of_guards() + bytes % 16, padded - bytes);
    return live[start] = Buffer{start, bytes, device};
}

void Arena::release(const Buffer& buffer) {
    reserve(first_page(buffer), round_up(buffer.bytes, PAGE));
    in_use[buffer.device] -= buffer.bytes;
    live.erase(buffer.start);
}

void Arena::release_all(int device) {
    for (auto next = live.begin(); next != live.end();) {
        const Buffer& buffer = (next++)->second;
        if (buffer.device == device) release(buffer);
    }
}

const Buffer* Arena::find(const void* address, size_t bytes) const {
    auto after = live.upper_bound(static_cast<const char*>(address));
    if (after == live.begin()) return nullptr;
    const Buffer& buffer = std::prev(after)->second;
    size_t offset = static_cast<const char*>(address) - buffer.start;
    return offset <= buffer.bytes && bytes <= buffer.bytes - offset ? &buffer : nullptr;
}

std::string Arena::locate(const void* address) const {
    if (!contains(address)) return text("%p, which is not device memory", address);
    for (auto& [start, buffer] : live) {
        ptrdiff_t offset = static_cast<const char*>(address) - start;
        if (offset >= -ptrdiff_t(GAP / 2) && offset < ptrdiff_t(buffer.bytes + GAP / 2)) {
            return text("byte %td of a %zu-byte buffer", offset, buffer.bytes);
        }
    }
    return text("%p, which was freed or is far out of bounds", address);
}

// Like all the driver's state these are never destroyed: other threads may outlive main.

Arena& global_memory() {
    static Arena& arena = *new Arena(size_t(1) << 42);
    return arena;
}

Arena& shared_memory() {
    static Arena& arena = *new Arena(size_t(1) << 36);
    return arena;
}

}  // namespace sim
