// A device's primary context, what it owns, and the frame around every call of the API.
//
// One lock covers the whole driver. Only a call that waits for a stream lets go of it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "../runtime.hpp"
#include "error.hpp"
#include "memory.hpp"
#include "ptx.hpp"

namespace sim {

// Handles are serial numbers, so that one that was destroyed, or is another kind's or another
// context's, is recognised.
using Handle = size_t;
Handle new_handle();

template <class Object> class Handles {
    std::map<Handle, std::shared_ptr<Object>> objects;

public:
    Handle add(Object object) {
        Handle handle = new_handle();
        objects[handle] = std::make_shared<Object>(std::move(object));
        return handle;
    }

    std::shared_ptr<Object> at(Handle handle) const {
        auto found = objects.find(handle);
        if (found != objects.end()) return found->second;
        throw Error{INVALID_HANDLE, "the handle was destroyed, or is not this context's"};
    }

    void remove(Handle handle) {
        at(handle);
        objects.erase(handle);
    }

    auto begin() const { return objects.begin(); }
    auto end() const { return objects.end(); }
};

struct Context;
struct Stream;

// One piece of work on a stream. An Error that it throws is a fault, and sticks to the context.
struct Operation {
    const char* name;
    std::function<void(Stream&)> run;
};

using Graph = std::vector<Operation>;

struct Capture {
    std::thread::id thread;
    int mode;
    Graph graph = {};
    bool invalidated = false;
};

// Work runs as soon as it is given, unless the stream is waiting for other processes.
struct Stream : std::enable_shared_from_this<Stream> {
    Context& context;
    std::deque<Operation> queue;
    bool waiting_for_peers = false;
    std::optional<Capture> capture;

    explicit Stream(Context& context) : context(context) {}
    void submit(Operation operation);
    void advance();
    void wait();
};

struct Event {
    bool timed;
    bool captured = false;
    int unfinished_records = 0;
    std::optional<double> milliseconds = {};
};

struct Module {
    Ptx ptx;
    std::map<std::string, Handle> functions = {};
};

struct Function {
    const EntryPoint* entry;
    PtxEntry declared;
    std::optional<size_t> max_dynamic_shared = {};
};

struct Resources {
    Handles<Stream> streams;
    Handles<Event> events;
    Handles<Module> modules;
    Handles<Function> functions;
    Handles<Graph> graphs, executable_graphs;
    Handle default_stream = 0;
    Status sticky_error = SUCCESS;
};

struct Context : Resources {
    int device = 0;
    int references = 0;

    // The null handle is the default stream.
    std::shared_ptr<Stream> stream(Handle handle) { return streams.at(handle ?: default_stream); }
    void throw_sticky_error() const;
    // Throws unless the range is inside one live buffer of this device.
    const Buffer& buffer_at(const void* address, size_t bytes) const;
    // For calls that a capture forbids: spoils the captures concerned, and throws if there are any.
    void forbid_in_capture();
};

struct Driver {
    std::mutex lock;
    std::condition_variable_any stream_advanced;
    bool initialised = false;
    std::map<int, Context> contexts;
};
extern Driver& driver;

Context& current_context();

template <class Body> Status api_call(const char* name, Body body) {
    std::lock_guard locked(driver.lock);
    try {
        body();
        return SUCCESS;
    } catch (const Error& error) {
        report(name, error);
        return error.status;
    }
}

// For the calls that need a current context, and fail once it has had a fault.
template <class Body> Status context_call(const char* name, Body body) {
    return api_call(name, [&] { body(current_context()); });
}

}  // namespace sim
