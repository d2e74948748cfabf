// A collective waits on a thread of its own, so that the host stays free to notice a dead peer.

#include "collectives.hpp"

#include <cstring>

#include "context.hpp"
#include "settings.hpp"

namespace sim {

Status physical_device(int* device) {
    return context_call("NCCL", [&](Context& context) {
        *device = settings().visible_devices[context.device];
    });
}

static void exchange_and_resume(std::shared_ptr<Stream> stream, std::vector<char> bytes, void* to,
                                Exchange exchange) {
    bool completed = exchange(bytes);
    std::lock_guard locked(driver.lock);
    // The buffer is gone if the context was released meanwhile.
    if (global_memory().find(to, bytes.size())) {
        if (completed) memcpy(to, bytes.data(), bytes.size());
        else poison(to, bytes.size());
    }
    stream->waiting_for_peers = false;
    stream->advance();
}

Status submit_exchange(size_t handle, const void* from, void* to, size_t bytes, Exchange exchange) {
    return context_call("NCCL", [&](Context& context) {
        context.stream(handle)->submit({"NCCL", [=](Stream& stream) {
            stream.context.buffer_at(from, bytes);
            stream.context.buffer_at(to, bytes);
            stream.waiting_for_peers = true;
            auto first = static_cast<const char*>(from);
            std::thread(exchange_and_resume, stream.shared_from_this(),
                        std::vector<char>(first, first + bytes), to, exchange).detach();
        }});
    });
}

}  // namespace sim
