// The API for streams, events and graphs.

#include <chrono>

#include "context.hpp"

namespace sim {

enum { CAPTURE_GLOBAL, CAPTURE_THREAD_LOCAL, CAPTURE_RELAXED };
constexpr unsigned EVENT_DISABLE_TIMING = 2;

void Stream::submit(Operation operation) {
    if (capture) {
        if (capture->invalidated) throw Error{STREAM_CAPTURE_INVALIDATED};
        capture->graph.push_back(std::move(operation));
        return;
    }
    queue.push_back(std::move(operation));
    advance();
}

// As on a GPU, a fault is returned by the calls after the one that submitted the work.
void Stream::advance() {
    while (!queue.empty() && !waiting_for_peers) {
        Operation operation = std::move(queue.front());
        queue.pop_front();
        try {
            if (!context.sticky_error) operation.run(*this);
        } catch (const Error& error) {
            report(operation.name, error);
            context.sticky_error = error.status == INVALID_VALUE ? ILLEGAL_ADDRESS : error.status;
        }
    }
    driver.stream_advanced.notify_all();
}

void Stream::wait() {
    driver.stream_advanced.wait(driver.lock, [&] { return !waiting_for_peers; });
    context.throw_sticky_error();
}

[[noreturn]] static void spoil(Capture& capture) {
    capture.invalidated = true;
    throw Error{STREAM_CAPTURE_UNSUPPORTED, "this call is forbidden during stream capture"};
}

void Context::forbid_in_capture() {
    for (auto& [handle, stream] : streams) {
        auto& capture = stream->capture;
        if (!capture || capture->mode == CAPTURE_RELAXED) continue;
        if (capture->mode == CAPTURE_GLOBAL || capture->thread == std::this_thread::get_id()) {
            spoil(*capture);
        }
    }
}

static std::shared_ptr<Stream> uncaptured_stream(Context& context, Handle handle) {
    auto stream = context.stream(handle);
    if (stream->capture) spoil(*stream->capture);
    return stream;
}

static std::shared_ptr<Event> uncaptured_event(Context& context, Handle handle) {
    auto event = context.events.at(handle);
    if (event->captured) throw Error{CAPTURED_EVENT, "the event was recorded in a capture"};
    return event;
}

static double milliseconds_now() {
    auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration<double, std::milli>(now).count();
}

extern "C" {

Status cuStreamCreate(Handle* stream, unsigned) {
    return context_call(__func__, [&](Context& context) {
        *stream = context.streams.add(Stream(context));
    });
}

Status cuStreamDestroy_v2(Handle stream) {
    return context_call(__func__, [&](Context& context) { context.streams.remove(stream); });
}

Status cuStreamSynchronize(Handle stream) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        uncaptured_stream(context, stream)->wait();
    });
}

Status cuStreamQuery(Handle stream) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        if (uncaptured_stream(context, stream)->waiting_for_peers) throw Error{NOT_READY};
    });
}

Status cuStreamBeginCapture_v2(Handle handle, int mode) {
    return context_call(__func__, [&](Context& context) {
        if (!handle) throw Error{STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot capture"};
        auto stream = context.stream(handle);
        if (stream->capture) throw Error{ILLEGAL_STATE, "the stream is already capturing"};
        stream->capture = Capture{std::this_thread::get_id(), mode};
    });
}

Status cuStreamEndCapture(Handle handle, Handle* graph) {
    return context_call(__func__, [&](Context& context) {
        *graph = 0;
        auto stream = context.stream(handle);
        if (!stream->capture) throw Error{ILLEGAL_STATE, "the stream is not capturing"};
        Capture capture = std::move(*stream->capture);
        stream->capture.reset();
        if (capture.mode != CAPTURE_RELAXED && capture.thread != std::this_thread::get_id()) {
            throw Error{STREAM_CAPTURE_WRONG_THREAD, "another thread began this capture"};
        }
        if (capture.invalidated) throw Error{STREAM_CAPTURE_INVALIDATED};
        *graph = context.graphs.add(std::move(capture.graph));
    });
}

Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, unsigned long long) {
    return context_call(__func__, [&](Context& context) {
        *executable = context.executable_graphs.add(*context.graphs.at(graph));
    });
}

Status cuGraphLaunch(Handle executable, Handle handle) {
    return context_call(__func__, [&](Context& context) {
        auto stream = uncaptured_stream(context, handle);
        for (auto& operation : *context.executable_graphs.at(executable)) stream->submit(operation);
    });
}

Status cuGraphDestroy(Handle graph) {
    return context_call(__func__, [&](Context& context) { context.graphs.remove(graph); });
}

Status cuGraphExecDestroy(Handle executable) {
    return context_call(__func__, [&](Context& context) {
        context.executable_graphs.remove(executable);
    });
}

Status cuEventCreate(Handle* event, unsigned flags) {
    return context_call(__func__, [&](Context& context) {
        *event = context.events.add({.timed = !(flags & EVENT_DISABLE_TIMING)});
    });
}

Status cuEventDestroy_v2(Handle event) {
    return context_call(__func__, [&](Context& context) { context.events.remove(event); });
}

Status cuEventRecord(Handle event_handle, Handle stream_handle) {
    return context_call(__func__, [&](Context& context) {
        auto event = context.events.at(event_handle);
        auto stream = context.stream(stream_handle);
        event->captured = stream->capture.has_value();
        if (event->captured) return;
        event->unfinished_records++;
        stream->submit({"event", [event](Stream&) {
            event->milliseconds = milliseconds_now();
            event->unfinished_records--;
        }});
    });
}

Status cuEventSynchronize(Handle handle) {
    return context_call(__func__, [&](Context& context) {
        context.forbid_in_capture();
        auto event = uncaptured_event(context, handle);
        driver.stream_advanced.wait(driver.lock, [&] {
            return event->unfinished_records == 0 || context.sticky_error;
        });
        context.throw_sticky_error();
    });
}

Status cuEventElapsedTime(float* milliseconds, Handle start_handle, Handle end_handle) {
    return context_call(__func__, [&](Context& context) {
        auto start = uncaptured_event(context, start_handle);
        auto end = uncaptured_event(context, end_handle);
        if (start->unfinished_records || end->unfinished_records) throw Error{NOT_READY};
        if (!start->timed || !end->timed || !start->milliseconds || !end->milliseconds) {
            throw Error{INVALID_HANDLE, "an event was never recorded, or keeps no time"};
        }
        *milliseconds = *end->milliseconds - *start->milliseconds;
    });
}

}  // extern "C"

}  // namespace sim
