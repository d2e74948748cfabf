// The API for modules. A PTX entry is run by the host-compiled kernel of the same name.

#include "modules.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>

#include "context.hpp"
#include "settings.hpp"

namespace sim {

namespace {

constexpr int MAX_DYNAMIC_SHARED_SIZE_BYTES = 8, PREFERRED_SHARED_MEMORY_CARVEOUT = 9;

auto& entry_points = *new std::multimap<std::string, EntryPoint>;
auto& shared_bytes_of_kernel = *new std::map<std::string, size_t>;

// Each shared object registers its kernels as it loads.
bool load_compiled_kernels() {
    const char* paths = getenv("CUDA_SIM_MODULES") ?: "";
    while (size_t length = strcspn(paths, ":")) {
        std::string path(paths, length);
        if (!dlopen(path.c_str(), RTLD_NOW)) throw Error{NOT_FOUND, dlerror()};
        paths += length + strspn(paths + length, ":");
    }
    return true;
}

const EntryPoint& compiled_kernel(const std::string& name) {
    [[maybe_unused]] static bool loaded = load_compiled_kernels();
    size_t count = entry_points.count(name);
    if (count == 1) return entry_points.find(name)->second;
    throw Error{NOT_FOUND, text("the sources have %zu kernels named %s", count, name.c_str())};
}

void require_same_signature(const PtxEntry& declared, const EntryPoint& compiled) {
    auto stale = [&](std::string difference) {
        return Error{INVALID_PTX, text("the PTX of %s is stale: ", compiled.name) + difference};
    };
    if (declared.parameters.size() != compiled.parameter_count) {
        throw stale(text("it has %zu parameters, and the source %zu", declared.parameters.size(),
                         compiled.parameter_count));
    }
    for (size_t i = 0; i < compiled.parameter_count; i++) {
        const PtxParameter& in_ptx = declared.parameters[i];
        const Parameter& in_source = compiled.parameters[i];
        if (in_ptx.size != in_source.size || in_ptx.alignment != in_source.alignment ||
            in_ptx.kind != in_source.kind) {
            throw stale(text("parameter %zu has another type in the source", i));
        }
    }
    if (declared.max_threads != compiled.max_threads) {
        throw stale(text("it allows %zu threads, and the source %zu", declared.max_threads,
                         compiled.max_threads));
    }
}

}  // namespace

bool register_entry_point(EntryPoint entry) {
    entry_points.emplace(entry.name, entry);
    return true;
}

bool register_shared_bytes(const char* kernel, size_t bytes) {
    shared_bytes_of_kernel[kernel] = bytes;
    return true;
}

size_t declared_shared_bytes(const EntryPoint& entry) { return shared_bytes_of_kernel[entry.name]; }

extern "C" {

Status cuModuleLoadData(Handle* module, const char* source) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        Ptx ptx = parse_ptx(source);
        if (ptx.oldest_driver > settings().driver_version) {
            throw Error{UNSUPPORTED_PTX_VERSION, text("it needs driver %d", ptx.oldest_driver)};
        }
        if (ptx.target > settings().capability) {
            throw Error{INVALID_PTX, text("the PTX is for sm_%d, and the device is sm_%d",
                                          ptx.target, settings().capability)};
        }
        *module = context.modules.add({std::move(ptx)});
    });
}

Status cuModuleUnload(Handle module) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        for (auto& [name, function] : context.modules.at(module)->functions) {
            context.functions.remove(function);
        }
        context.modules.remove(module);
    });
}

Status cuModuleGetFunction(Handle* function, Handle handle, const char* name) {
    return context_call(__func__, [&](Context& context) {
        auto module = context.modules.at(handle);
        if (!module->functions.contains(name)) {
            auto declared = module->ptx.entries.find(name);
            if (declared == module->ptx.entries.end()) throw Error{NOT_FOUND};
            const EntryPoint& compiled = compiled_kernel(name);
            require_same_signature(declared->second, compiled);
            module->functions[name] = context.functions.add({&compiled, declared->second});
        }
        *function = module->functions[name];
    });
}

Status cuFuncSetAttribute(Handle handle, int attribute, int value) {
    return context_call(__func__, [&](Context& context) {
        auto function = context.functions.at(handle);
        if (attribute == PREFERRED_SHARED_MEMORY_CARVEOUT) return;
        if (attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES) {
            throw Error{NOT_SUPPORTED, text("attribute %d is not simulated", attribute)};
        }
        size_t limit = settings().raised_shared_limit();
        if (size_t(value) > limit) {
            throw Error{INVALID_VALUE,
                        text("%s: too much shared memory: %d bytes of the device's %zu",
                             function->entry->name, value, limit)};
        }
        function->max_dynamic_shared = value;
    });
}

// By threads and dynamic shared memory alone: registers are not simulated.
Status cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Handle function, int threads,
                                                   size_t shared_bytes) {
    return context_call(__func__, [&](Context& context) {
        context.functions.at(function);
        if (threads <= 0) throw Error{INVALID_VALUE, "a block needs a thread"};
        int by_memory = settings().raised_shared_limit() / std::max<size_t>(shared_bytes, 1);
        *blocks = std::min({32, 2048 / threads, by_memory});
    });
}

}  // extern "C"

}  // namespace sim
