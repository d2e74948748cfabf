// The API for device memory. The host's side of a copy is always ordinary, pageable memory.

#include <cstring>

#include "context.hpp"
#include "settings.hpp"

namespace sim {

const Buffer& Context::buffer_at(const void* address, size_t bytes) const {
    const Buffer* buffer = global_memory().find(address, bytes);
    if (!buffer) {
        std::string what = bytes ? text("%zu bytes do not fit at ", bytes) : "a pointer to ";
        throw Error{INVALID_VALUE, what + global_memory().locate(address)};
    }
    if (buffer->device == device) return *buffer;
    throw Error{INVALID_VALUE, text("the buffer belongs to device %d", buffer->device)};
}

static size_t free_bytes(const Context& context) {
    return settings().memory - global_memory().bytes_in_use(context.device);
}

// A graph would keep the host's address and use it at every replay, long after the call's borrow.
static void refuse_captured_copy(Stream& stream) {
    if (!stream.capture) return;
    stream.capture->invalidated = true;
    throw Error{STREAM_CAPTURE_UNSUPPORTED, "a copy with pageable memory during stream capture"};
}

extern "C" {

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    return context_call(__func__, [&](Context& context) {
        *free = free_bytes(context);
        *total = settings().memory;
    });
}

Status cuMemAlloc_v2(void** address, size_t bytes) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        if (bytes == 0) throw Error{INVALID_VALUE, "an allocation of no bytes"};
        if (bytes > free_bytes(context)) throw Error{OUT_OF_MEMORY};
        *address = global_memory().allocate(bytes, context.device).start;
    });
}

Status cuMemFree_v2(void* address) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        if (!address) return;
        // Like the real call, this waits for the device, and so hangs behind a stuck collective.
        for (auto& [handle, stream] : Handles(context.streams)) stream->wait();
        const Buffer& buffer = context.buffer_at(address, 0);
        if (buffer.start != address) throw Error{INVALID_VALUE, "not the start of a buffer"};
        global_memory().release(buffer);
    });
}

// The source has been read by the time this returns.
Status cuMemcpyHtoDAsync_v2(void* to, const char* from, size_t bytes, Handle handle) {
    const char* name = __func__;
    return context_call(name, [&](Context& context) {
        auto stream = context.stream(handle);
        refuse_captured_copy(*stream);
        if (bytes == 0) return;
        context.buffer_at(to, bytes);
        if (!stream->waiting_for_peers) {
            memcpy(to, from, bytes);
            return;
        }
        stream->submit({name, [to, staged = std::string(from, bytes)](Stream& stream) {
            stream.context.buffer_at(to, staged.size());
            memcpy(to, staged.data(), staged.size());
        }});
    });
}

// Into pageable memory the real copy is not asynchronous either: it waits for the stream.
Status cuMemcpyDtoHAsync_v2(void* to, const void* from, size_t bytes, Handle handle) {
    return context_call(__func__, [&](Context& context) {
        auto stream = context.stream(handle);
        refuse_captured_copy(*stream);
        if (bytes == 0) return;
        stream->wait();
        context.buffer_at(from, bytes);
        memcpy(to, from, bytes);
    });
}

}  // extern "C"

}  // namespace sim
