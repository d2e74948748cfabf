// cuLaunchKernel: checks a launch against the hardware's limits and the kernel's declaration.

#include <cstring>

#include "context.hpp"
#include "grid.hpp"
#include "modules.hpp"
#include "settings.hpp"

namespace sim {

namespace {

enum : size_t { EXTRA_END, EXTRA_BUFFER_POINTER, EXTRA_BUFFER_SIZE };

void check_geometry(const Function& function, Dim3 grid, Dim3 block) {
    auto within = [](Dim3 size, Dim3 limit) {
        return size.x && size.y && size.z && size.x <= limit.x && size.y <= limit.y &&
               size.z <= limit.z;
    };
    if (!within(grid, {0x7fffffff, 65535, 65535})) {
        throw Error{INVALID_VALUE, text("a grid of %u × %u × %u blocks", grid.x, grid.y, grid.z)};
    }
    size_t limit = std::min(MAX_THREADS, function.declared.max_threads);
    if (!within(block, {1024, 1024, 64}) || block.count() > limit) {
        throw Error{INVALID_VALUE, text("a block of %u × %u × %u threads, where the limit is %zu",
                                        block.x, block.y, block.z, limit)};
    }
}

void check_dynamic_shared(const Function& function, size_t bytes) {
    size_t limit = function.max_dynamic_shared.value_or(DEFAULT_SHARED_LIMIT);
    if (bytes > limit) {
        throw Error{INVALID_VALUE,
                    text("too much shared memory: %zu bytes, with a limit of %zu", bytes, limit)};
    }
    size_t declared = declared_shared_bytes(*function.entry);
    if (bytes < declared) {
        throw Error{INVALID_VALUE,
                    text("%zu bytes of shared memory, but it declares %zu", bytes, declared)};
    }
}

// The arguments in the PTX's layout, by either of the API's two routes. They are copied, since a
// graph outlives the caller's buffer.
std::vector<char> gather_arguments(const PtxEntry& declared, void** each, void** extra) {
    std::vector<char> arguments(declared.argument_bytes);
    if (each && extra) throw Error{INVALID_VALUE, "arguments were given by both routes"};
    if (each) {
        for (auto& parameter : declared.parameters) {
            memcpy(&arguments[parameter.offset], *each++, parameter.size);
        }
        return arguments;
    }
    const char* buffer = nullptr;
    size_t size = 0;
    for (; extra && size_t(extra[0]) != EXTRA_END; extra += 2) {
        if (size_t(extra[0]) == EXTRA_BUFFER_POINTER) buffer = static_cast<char*>(extra[1]);
        else if (size_t(extra[0]) == EXTRA_BUFFER_SIZE) size = *static_cast<size_t*>(extra[1]);
        else throw Error{INVALID_VALUE, "an unknown key in `extra`"};
    }
    if (!buffer) size = 0;
    if (size != arguments.size()) {
        throw Error{INVALID_VALUE, text("wrong argument list: %zu bytes, but the PTX declares %zu",
                                        size, arguments.size())};
    }
    return {buffer, buffer + size};
}

// Follows every pointer among the arguments, inside structs too, to its live buffer.
std::vector<const Buffer*> buffers_of(const Context& context, const EntryPoint& entry,
                                      const std::vector<const void*>& arguments) {
    std::vector<const Buffer*> buffers;
    for (size_t i = 0; i < entry.parameter_count; i++) {
        const Parameter& parameter = entry.parameters[i];
        for (size_t word = 0; word < parameter.size / sizeof(void*); word++) {
            if (!parameter.is_pointer_at(word * sizeof(void*))) continue;
            void* pointer = static_cast<void* const*>(arguments[i])[word];
            try {
                if (pointer) buffers.push_back(&context.buffer_at(pointer, 0));
            } catch (const Error& error) {
                throw Error{ILLEGAL_ADDRESS, text("argument %zu: ", i) + error.cause};
            }
        }
    }
    return buffers;
}

// Everything is looked up afresh, because a graph may be replayed after it has gone.
void execute(Context& context, Handle function, const Grid& grid, const std::vector<char>& bytes) {
    std::vector<const void*> arguments;
    for (auto& parameter : context.functions.at(function)->declared.parameters) {
        arguments.push_back(&bytes[parameter.offset]);
    }
    auto buffers = buffers_of(context, *grid.entry, arguments);
    run_grid(grid, arguments.data());
    for (const Buffer* buffer : buffers) {
        if (buffer->guards_are_intact()) continue;
        throw Error{ILLEGAL_ADDRESS,
                    text("write out of bounds next to a %zu-byte buffer", buffer->bytes)};
    }
}

}  // namespace

extern "C" Status cuLaunchKernel(Handle handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z,
                                 unsigned shared_bytes, Handle stream_handle, void** each_argument,
                                 void** extra) {
    return context_call(__func__, [&](Context& context) {
        auto function = context.functions.at(handle);
        auto stream = context.stream(stream_handle);
        const EntryPoint* entry = function->entry;
        size_t shared_limit =
            function->max_dynamic_shared ? settings().raised_shared_limit() : DEFAULT_SHARED_LIMIT;
        Grid grid = {entry, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z},
                     shared_bytes, shared_limit};
        std::vector<char> arguments;
        try {
            check_geometry(*function, grid.size, grid.block_size);
            check_dynamic_shared(*function, shared_bytes);
            arguments = gather_arguments(function->declared, each_argument, extra);
        } catch (const Error& error) {
            if (stream->capture) stream->capture->invalidated = true;
            throw Error{error.status, entry->name + (": " + error.cause)};
        }
        stream->submit({entry->name, [=](Stream& stream) {
            execute(stream.context, handle, grid, arguments);
        }});
    });
}

}  // namespace sim
