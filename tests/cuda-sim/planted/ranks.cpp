// The NCCL stand-in, with a process for each of three devices.

#include <sys/wait.h>
#include <unistd.h>

#include "host.hpp"

struct UniqueId {
    char bytes[128];
};

extern "C" {
int ncclGetUniqueId(UniqueId*);
int ncclCommInitRank(Handle*, int, UniqueId, int);
int ncclAllReduce(const void*, void*, size_t, int, int, Handle, Handle);
int ncclGroupStart();
int ncclGroupEnd();
int ncclCommGetAsyncError(Handle, int*);
int ncclCommAbort(Handle);
int ncclCommDestroy(Handle);
}

constexpr int RANKS = 3, FLOAT32 = 7, FLOAT64 = 8, SUM = 0, NOT_READY = 600;

static void check_nccl(int result) { require(result == 0, "NCCL failed"); }

template <class Body> void on_every_rank(Body body) {
    UniqueId id;
    check_nccl(ncclGetUniqueId(&id));
    setenv("CUDA_SIM_DEVICES", std::to_string(RANKS).c_str(), true);
    for (int rank = 0; rank < RANKS; rank++) {
        if (fork() != 0) continue;
        alarm(60);
        Device device(rank);
        Handle communicator;
        check_nccl(ncclCommInitRank(&communicator, RANKS, id, rank));
        body(rank, device, communicator);
        exit(0);
    }
    for (int status; wait(&status) > 0;) require(status == 0, "a rank failed");
}

CASE(all_reduce) {
    on_every_rank([](int rank, Device& device, Handle communicator) {
        // These sum to 1 only if the last is added last.
        const float terms[RANKS] = {1e8, -1e8, 1};
        float* singles = device.upload(Values(64, terms[rank]));
        float* wide = device.upload(Values(2));
        double value = 0.1 * rank;
        Handle copy = device.kernel("copy"), stream = device.stream;
        check(cuMemcpyHtoDAsync_v2(wide, &value, sizeof value, stream));

        check_nccl(ncclGroupStart());
        check_nccl(ncclAllReduce(singles, singles, 64, FLOAT32, SUM, communicator, stream));
        check_nccl(ncclAllReduce(wide, wide, 1, FLOAT64, SUM, communicator, stream));
        check_nccl(ncclGroupEnd());
        // The kernel has to wait its turn behind the sums.
        device.job.in = singles;
        device.launch(copy);
        device.expect(Values(64, 1));
        check(cuMemcpyDtoHAsync_v2(&value, wide, sizeof value, stream));
        require(value == 0.1 + 0.2, "wrong result");
        check_nccl(ncclCommDestroy(communicator));
    });
}

CASE(dead_peer) {
    on_every_rank([](int rank, Device& device, Handle communicator) {
        if (rank == 2) _exit(0);
        float* out = device.job.out;
        check_nccl(ncclAllReduce(out, out, 64, FLOAT32, SUM, communicator, device.stream));
        usleep(300'000);
        int error;
        check_nccl(ncclCommGetAsyncError(communicator, &error));
        require(cuStreamQuery(device.stream) == NOT_READY && error == 0, "the sum did not hang");
        check_nccl(ncclCommAbort(communicator));
        check(cuStreamSynchronize(device.stream));
    });
}
