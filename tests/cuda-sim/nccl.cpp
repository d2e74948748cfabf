// A stand-in libnccl for processes on one machine. Every rank has a Unix socket to rank 0, which
// adds in rank order and sends the sum back.
//
// When a peer dies, the real library's kernels spin for ever and no error need be reported. So
// here too: the stream never finishes, until ncclCommAbort.

#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "driver/collectives.hpp"

namespace {

enum Result : int { OK, CUDA_ERROR, SYSTEM_ERROR, INTERNAL_ERROR, INVALID_ARGUMENT, INVALID_USAGE };
constexpr int FLOAT32 = 7, FLOAT64 = 8, SUM = 0;

struct UniqueId {
    char name[128];
};

Result complain(Result result, const char* cause) {
    fprintf(stderr, "cuda-sim: NCCL: %s\n", cause);
    return result;
}

void pause_briefly() { usleep(2000); }

template <class Transfer> bool transfer_all(size_t bytes, Transfer transfer) {
    for (size_t done = 0; done < bytes;) {
        ssize_t moved = transfer(done, bytes - done);
        if (moved > 0) done += moved;
        else if (moved == 0 || errno != EINTR) return false;
    }
    return true;
}

bool send_all(int socket, const void* from, size_t bytes) {
    return transfer_all(bytes, [&](size_t done, size_t left) {
        return send(socket, static_cast<const char*>(from) + done, left, MSG_NOSIGNAL);
    });
}

bool receive_all(int socket, void* to, size_t bytes) {
    return transfer_all(bytes, [&](size_t done, size_t left) {
        return recv(socket, static_cast<char*>(to) + done, left, 0);
    });
}

template <class Number> void add_to(std::vector<char>& sums, const std::vector<char>& terms) {
    for (size_t i = 0; i < sums.size() / sizeof(Number); i++) {
        reinterpret_cast<Number*>(sums.data())[i] += reinterpret_cast<const Number*>(&terms[0])[i];
    }
}

struct Communicator {
    int rank;
    // Rank 0's to ranks 1, 2 and so on; any other rank's one to rank 0.
    std::vector<int> sockets;
    std::mutex one_at_a_time;
    std::atomic<bool> aborted = false;
    std::atomic<Result> error = OK;

    ~Communicator() {
        for (int socket : sockets) close(socket);
    }

    bool all_reduce(std::vector<char>& bytes, int type) {
        std::lock_guard locked(one_at_a_time);
        if (!aborted && try_all_reduce(bytes, type)) return true;
        while (!aborted) pause_briefly();
        return false;
    }

    bool try_all_reduce(std::vector<char>& bytes, int type) {
        size_t shape[2] = {bytes.size(), size_t(type)}, their_shape[2];
        if (rank != 0) {
            return send_all(sockets[0], shape, sizeof shape) &&
                   send_all(sockets[0], bytes.data(), bytes.size()) &&
                   receive_all(sockets[0], bytes.data(), bytes.size());
        }
        std::vector<char> terms(bytes.size());
        for (int socket : sockets) {
            if (!receive_all(socket, their_shape, sizeof their_shape)) return false;
            if (memcmp(shape, their_shape, sizeof shape) != 0) {
                error = complain(INVALID_USAGE, "the ranks disagree on a count or a type");
                return false;
            }
            if (!receive_all(socket, terms.data(), terms.size())) return false;
            type == FLOAT32 ? add_to<float>(bytes, terms) : add_to<double>(bytes, terms);
        }
        for (int socket : sockets) {
            if (!send_all(socket, bytes.data(), bytes.size())) return false;
        }
        return true;
    }
};

// Unfinished work keeps the communicator alive after the caller has let go of it.
using Handle = std::shared_ptr<Communicator>*;

struct Greeting {
    int rank, ranks, device;
};

// In the abstract namespace, which leaves no file behind when a process is killed.
sockaddr_un address_of(const UniqueId& id) {
    sockaddr_un address = {AF_UNIX, {}};
    memcpy(address.sun_path + 1, id.name, sizeof address.sun_path - 1);
    return address;
}

int new_socket() { return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0); }

Result welcome_peers(Communicator& communicator, sockaddr_un address, Greeting own) {
    int listener = new_socket();
    if (bind(listener, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
        listen(listener, own.ranks) != 0) {
        close(listener);
        return complain(SYSTEM_ERROR, "rank 0 cannot listen");
    }
    Result result = OK;
    std::set<int> devices = {own.device};
    std::vector<int>& sockets = communicator.sockets;
    sockets.assign(own.ranks - 1, -1);
    for (int missing = own.ranks - 1; missing > 0;) {
        int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
        Greeting peer;
        if (!receive_all(socket, &peer, sizeof peer)) {
            close(socket);
            continue;
        }
        if (peer.ranks != own.ranks || sockets[peer.rank - 1] != -1) {
            result = complain(INVALID_USAGE, "a rank is taken twice, or the ranks' counts differ");
            close(socket);
            break;
        }
        if (!devices.insert(peer.device).second) {
            result = complain(INVALID_USAGE, "two ranks use the same device");
        }
        sockets[peer.rank - 1] = socket;
        missing--;
    }
    close(listener);
    for (int socket : sockets) send_all(socket, &result, sizeof result);
    return result;
}

Result greet_rank_zero(Communicator& communicator, sockaddr_un address, Greeting own) {
    int socket = new_socket();
    communicator.sockets = {socket};
    while (connect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
        pause_briefly();
    }
    Result result;
    send_all(socket, &own, sizeof own);
    return receive_all(socket, &result, sizeof result) ? result : SYSTEM_ERROR;
}

// Calls in a group reach their streams only when it ends.
thread_local int group_depth = 0;
thread_local std::vector<std::function<sim::Status()>> grouped_calls;

Result submit_unless_grouped() {
    if (group_depth > 0) return OK;
    Result result = OK;
    for (auto& call : grouped_calls) {
        if (call() != sim::SUCCESS) result = CUDA_ERROR;
    }
    grouped_calls.clear();
    return result;
}

}  // namespace

extern "C" {

Result ncclGetVersion(int* version) {
    *version = 22105;
    return OK;
}

const char* ncclGetErrorString(Result result) {
    static const char* meanings[] = {
        "no error",       "unhandled cuda error", "unhandled system error",
        "internal error", "invalid argument",     "invalid usage",
    };
    return unsigned(result) <= INVALID_USAGE ? meanings[result] : "unknown result code";
}

Result ncclGetUniqueId(void* id) {
    unsigned long long random;
    if (getrandom(&random, sizeof random, 0) != sizeof random) return SYSTEM_ERROR;
    *static_cast<UniqueId*>(id) = {};
    snprintf(static_cast<char*>(id), sizeof(UniqueId), "cuda-sim-nccl-%016llx", random);
    return OK;
}

// Blocks until every rank has called it.
Result ncclCommInitRank(Handle* handle, int ranks, UniqueId id, int rank) {
    if (rank < 0 || rank >= ranks) return complain(INVALID_ARGUMENT, "the rank is out of range");
    if (strncmp(id.name, "cuda-sim-nccl-", 14) != 0) {
        return complain(INVALID_ARGUMENT, "the id did not come from ncclGetUniqueId");
    }
    Greeting own = {rank, ranks, 0};
    if (sim::physical_device(&own.device) != sim::SUCCESS) return CUDA_ERROR;
    auto communicator = std::make_shared<Communicator>();
    communicator->rank = rank;
    auto join = rank == 0 ? welcome_peers : greet_rank_zero;
    Result result = join(*communicator, address_of(id), own);
    *handle = result == OK ? new std::shared_ptr(communicator) : nullptr;
    return result;
}

Result ncclAllReduce(const void* from, void* to, size_t count, int type, int operation,
                     Handle handle, size_t stream) {
    if (!handle || operation != SUM || (type != FLOAT32 && type != FLOAT64)) {
        return complain(INVALID_ARGUMENT, "expected a communicator, and a float32 or float64 sum");
    }
    if (count == 0) return OK;
    size_t size = count * (type == FLOAT32 ? sizeof(float) : sizeof(double));
    auto exchange = [communicator = *handle, type](std::vector<char>& bytes) {
        return communicator->all_reduce(bytes, type);
    };
    grouped_calls.push_back([=] { return sim::submit_exchange(stream, from, to, size, exchange); });
    return submit_unless_grouped();
}

Result ncclGroupStart() {
    group_depth++;
    return OK;
}

Result ncclGroupEnd() {
    if (group_depth == 0) return complain(INVALID_USAGE, "no group was started");
    group_depth--;
    return submit_unless_grouped();
}

Result ncclCommGetAsyncError(Handle handle, Result* error) {
    if (!handle) return INVALID_ARGUMENT;
    *error = (*handle)->error;
    return OK;
}

Result ncclCommAbort(Handle handle) {
    if (!handle) return OK;
    (*handle)->aborted = true;
    for (int socket : (*handle)->sockets) shutdown(socket, SHUT_RDWR);
    delete handle;
    return OK;
}

// Waits for unfinished work, and so hangs after a peer has died.
Result ncclCommDestroy(Handle handle) {
    while (handle && handle->use_count() > 1) pause_briefly();
    delete handle;
    return OK;
}

}  // extern "C"
